// Parses the output of look.sh.

export interface Tunnel {
  readonly device: string;
  readonly kind: "vxlan" | "geneve" | "ipip" | "wireguard";
  readonly mtu: number;
  /** The destination UDP port, if the device reports one. */
  readonly port: number | undefined;
  readonly vni: number | undefined;
  readonly mac: string | undefined;
  /** The source address, if the tunnel is bound to one. */
  readonly local: string | undefined;
}

export interface HostAddress {
  readonly address: string;
  readonly device: string;
  readonly mtu: number;
}

export type Backend = "legacy" | "nft";

/** A rule or a chain's policy that has dropped packets while the host was watched, or that has no counter. */
export interface Drop {
  readonly backend: Backend | "nftables";
  readonly packets: number | undefined;
  readonly rule: string;
}

interface Route {
  readonly device: string | undefined;
  readonly via: string | undefined;
  readonly text: string;
}

export interface HostState {
  /** In the order in which the runtime tries them, each with the plugins that it names. */
  readonly cniFiles: readonly { readonly name: string; readonly types: readonly string[] }[];
  readonly tunnels: readonly Tunnel[];
  readonly addresses: readonly HostAddress[];
  readonly bridges: readonly string[];
  /** By each address that look.sh was given. */
  readonly routes: ReadonlyMap<string, Route>;
  /** By the same: the next hop's MAC address, and the host to which a tunnel sends for that. */
  readonly neighbours: ReadonlyMap<string, { readonly mac?: string | undefined; readonly host?: string | undefined }>;
  /** The addresses, among those that look.sh was given, that a firewall rule names. */
  readonly ruled: readonly string[];
  /** By the last part of their names. */
  readonly sysctls: ReadonlyMap<string, string>;
  /** How much the kernel's counters have grown while the host was watched, by names such as `Udp:InCsumErrors`. */
  readonly counters: ReadonlyMap<string, number>;
  /** The same for each device. */
  readonly packets: ReadonlyMap<string, { readonly received: number; readonly sent: number }>;
  /** How many rules of Kubernetes and the plugin each iptables back end holds. */
  readonly clusterRules: Readonly<Record<Backend, number>>;
  readonly drops: readonly Drop[];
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
    vni: Number(wordAfter("id", line)) || undefined,
    mac: /link\/ether ([\da-f:]{17})/.exec(line)?.[1],
    local: local === "any" ? undefined : local,
  };
}

function readRoute(line: string): Route {
  return { device: wordAfter("dev", line), via: wordAfter("via", line), text: line.replace(/ (uid \d|\\).*/, "") };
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
    bridges: facts("bridge").flat(),
    routes: new Map(facts("route").map(([address = "", ...words]) => [address, readRoute(words.join(" "))])),
    neighbours: new Map(facts("neighbour").map(([address = "", mac, host]) => [address, { mac, host }])),
    ruled: facts("ruled").flat(),
    sysctls: new Map(facts("sysctl").map(([name = "", value = ""]) => [name, value])),
    counters: new Map(facts("counter").map(([name = "", packets]) => [name, Number(packets)])),
    packets: new Map(
      facts("packets").map(([device = "", received, sent]) => [
        device,
        { received: Number(received), sent: Number(sent) },
      ]),
    ),
    clusterRules: { legacy: rulesIn("legacy"), nft: rulesIn("nft") },
    drops: facts("drop").map(([backend, packets, ...rule]) => ({
      backend: backend as Drop["backend"],
      packets: Number(packets) < 0 ? undefined : Number(packets),
      rule: rule.join(" "),
    })),
    unreadTables: [...new Set(facts("unread").flat())],
  };
}
