// Parses the output of look.sh.

export interface Tunnel {
  readonly device: string;
  readonly kind: "vxlan" | "geneve" | "ipip" | "wireguard";
  readonly mtu: number;
  /** The destination UDP port, if the device reports one. */
  readonly port: number | undefined;
  /** The source address, if the tunnel is bound to one. */
  readonly local: string | undefined;
}

export interface HostAddress {
  readonly address: string;
  readonly device: string;
  readonly mtu: number;
}

export type Backend = "legacy" | "nft";

export interface HostState {
  /** In the order in which the runtime tries them, each with the plugins that it names. */
  readonly cniFiles: readonly { readonly name: string; readonly types: readonly string[] }[];
  readonly tunnels: readonly Tunnel[];
  readonly addresses: readonly HostAddress[];
  /** The routes to the pods that look.sh was given, by pod address. */
  readonly routes: ReadonlyMap<string, { readonly device: string | undefined; readonly via: string | undefined }>;
  /** How many rules of Kubernetes and the plugin each iptables back end holds. */
  readonly clusterRules: Readonly<Record<Backend, number>>;
  /** The back ends whose FORWARD policy is DROP. */
  readonly dropsForwarded: readonly Backend[];
  /** Others' rules that have dropped packets. */
  readonly drops: readonly { readonly backend: Backend | "nftables"; readonly rule: string }[];
  /** Legacy tables that exist, on a host that has no program to read them. */
  readonly unreadTables: readonly string[];
}

function wordAfter(word: string, line: string): string | undefined {
  return new RegExp(`\\b${word} (?:inet6? )?(\\S+)`).exec(line)?.[1];
}

function readTunnel(line: string): Tunnel {
  const local = wordAfter("local", line);
  return {
    device: /^\d+: ([^:@]+)/.exec(line)?.[1] ?? "",
    kind: /\\ +(vxlan|geneve|ipip|wireguard) /.exec(line)?.[1] as Tunnel["kind"],
    mtu: Number(wordAfter("mtu", line)),
    port: Number(wordAfter("dstport", line)) || undefined,
    local: local === "any" ? undefined : local,
  };
}

export function readHostState(report: string): HostState {
  const lines = report.split("\n").map((line) => line.trim().split(" "));
  const facts = (kind: string): string[][] => lines.filter(([first]) => first === kind).map((words) => words.slice(1));
  const rulesIn = (backend: Backend): number =>
    facts("rules").reduce((sum, [each, amount]) => sum + (each === backend ? Number(amount) : 0), 0);
  return {
    cniFiles: facts("cni").map(([types = "", ...name]) => ({
      name: name.join(" "),
      types: types.split(",").filter(Boolean),
    })),
    tunnels: facts("tunnel").map((words) => readTunnel(`${words.join(" ")} `)),
    addresses: facts("address").map(([device = "", address = "", mtu]) => ({ device, address, mtu: Number(mtu) })),
    routes: new Map(
      facts("route").map(([address = "", ...route]) => [
        address,
        { device: wordAfter("dev", route.join(" ")), via: wordAfter("via", route.join(" ")) },
      ]),
    ),
    clusterRules: { legacy: rulesIn("legacy"), nft: rulesIn("nft") },
    dropsForwarded: [...new Set(facts("policy").flat())] as Backend[],
    drops: facts("drop").map(([backend, ...rule]) => ({
      backend: backend as Backend | "nftables",
      rule: rule.join(" ").replace(/^\[\d+:\d+\] /, ""),
    })),
    unreadTables: [...new Set(facts("unread").flat())],
  };
}
