// Which of a host's firewall rules has dropped the packets of a failed path.
import { contains, isAddress, isCidr } from "../cidr";
import { type Attempt, crosses } from "../probe/attempts";
import type { Path } from "../probe/checks";
import { count } from "../wording";
import { type Evidence, isNoise, podTrafficAddress, tunnelTo } from "./evidence";
import type { Drop, Tunnel } from "./host";
import { carrierOf, portOf } from "./tunnels";

type Hook = "input" | "forward" | "output";

/** What may be true of a path's packets. */
interface Packets {
  readonly protocols: RegExp;
  readonly ports: readonly (readonly [number, number])[];
  readonly addresses: readonly string[];
}

const bgpPort = 179;
const probePorts = [8080, 8087] as const;
const hostPorts = [61_000, 65_499] as const;
const nodePorts = [30_000, 32_767] as const;

/** Where a path differs from that between two pods, which is forwarded to the probe's own ports. */
const ways: Partial<Record<Path, { readonly hooks?: Hook[]; readonly ports?: Packets["ports"] }>> = {
  nodePort: { hooks: ["input", "forward"], ports: [nodePorts, probePorts] },
  localNodePort: { hooks: ["input", "forward"], ports: [nodePorts, probePorts] },
  hostPort: { ports: [hostPorts, probePorts] },
  hostToPod: { hooks: ["output", "input"] },
  hostToService: { hooks: ["output", "input"] },
  podToNode: { hooks: ["input", "output"], ports: [hostPorts] },
  egress: { hooks: ["forward", "input"], ports: [hostPorts] },
  dns: { ports: [[53, 53]] },
  api: {
    hooks: ["forward", "input"],
    ports: [
      [443, 443],
      [6443, 6443],
    ],
  },
};

/** A firewall's chains are named after the hook that leads to them. Unset for one that any packet may pass. */
function hookOf({ rule }: Drop): Hook | undefined {
  const [chain = ""] = /^-[AP] \S+|^.*?:/.exec(rule) ?? [];
  if (/forward|fwd|docker/i.test(chain)) return "forward";
  return /input|(\b|_)IN_/i.test(chain) ? "input" : /output/i.test(chain) ? "output" : undefined;
}

function portsIn({ rule }: Drop): [number, number][] {
  const listed = /(?<!! --)\bdports? (\{[^}]*\}|[\d,:-]+)/.exec(rule)?.[1] ?? "";
  return [...listed.matchAll(/(\d+)(?:[:-](\d+))?/g)].map(([, low, high = low]) => [Number(low), Number(high)]);
}

/** False only if the rule names a protocol, a port or an address that these packets do not have. */
function mayMatch(drop: Drop, { protocols, ports, addresses }: Packets): boolean {
  const protocol = /(?<!! )-p (\S+)|\b(tcp|udp) [ds]port|(?:protocol|l4proto) (\w+)/
    .exec(drop.rule)
    ?.slice(1)
    .find(Boolean);
  const named = portsIn(drop);
  const ranges = [...drop.rule.matchAll(/(?:(?<!! )-[sd]|[sd]addr) ([\da-f.:/]+)(?= )/g)].map(
    ([, range = ""]) => range,
  );
  const holds = (range: string): boolean =>
    addresses.some((address) => (isCidr(range) ? contains(range, address) : range === address));
  return (
    (protocol === undefined || protocols.test(protocol)) &&
    (named.length === 0 || named.some(([low, high]) => ports.some(([from, to]) => low <= to && from <= high))) &&
    ranges.every(holds)
  );
}

function addressesOn(evidence: Evidence, { from, to, address }: Attempt): string[] {
  const { nodes, podAddresses, endpointNodes, dnsPods = [] } = evidence;
  const ends = to === undefined ? [from, ...endpointNodes] : [from, to];
  const own = (node: string): string[] => [
    ...(nodes.get(node)?.addresses ?? []),
    ...(podAddresses.get(node) ?? []),
    podTrafficAddress(evidence, node, address) ?? "",
  ];
  return [address, ...ends.flatMap(own), ...dnsPods.flatMap((pod) => pod.addresses ?? [])].filter(isAddress);
}

function onPath(evidence: Evidence, node: string, failure: Attempt): Drop[] {
  const { hooks = ["forward"], ports = [probePorts] } = ways[failure.layer] ?? {};
  const packets = { protocols: /^(tcp|udp)$/, ports, addresses: addressesOn(evidence, failure) };
  return (evidence.hosts.get(node)?.drops ?? []).filter((drop) => {
    const hook = hookOf(drop);
    return (hook === undefined || hooks.includes(hook)) && mayMatch(drop, packets);
  });
}

function onTunnel(evidence: Evidence, node: string, failure: Attempt, tunnel: Tunnel): Drop[] {
  const host = evidence.hosts.get(node);
  const port = portOf(evidence, tunnel);
  const packets: Packets = {
    protocols: tunnel.kind === "ipip" ? /^(4|ipencap|ipv4)$/ : /^udp$/,
    ports: port ? [[port, port]] : [],
    addresses: addressesOn(evidence, failure),
  };
  // A rule that ends INPUT drops strangers' packets all day. It is not the cause where the tunnel's get past it.
  const isSilent = (host?.packets.get(tunnel.device)?.received ?? 0) === 0;
  return (host?.drops ?? []).filter((drop) => {
    const [hook, isAimed] = [hookOf(drop), portsIn(drop).length > 0];
    return hook !== "forward" && mayMatch(drop, packets) && (isAimed || hook === "output" || isSilent);
  });
}

/** nftables counts only where a rule asks for it. Without a count, a rejection still shows in what the host answers. */
function evidenceAgainst({ hosts }: Evidence, node: string, drop: Drop): string | undefined {
  const { backend, packets, rule } = drop;
  const firewall = backend === "nftables" ? backend : `iptables-${backend}`;
  const isAimed = portsIn(drop).length > 0;
  if (packets !== undefined) {
    const isDoubtful = !isAimed && hookOf(drop) !== "forward" && isNoise(packets);
    return isDoubtful ? undefined : `${firewall} has dropped ${count(packets, "packet")} during the check: ${rule}`;
  }
  if (isAimed) return `${firewall} has this rule: ${rule}`;
  const rejected = hosts.get(node)?.counters.get("Icmp:OutDestUnreachs") ?? 0;
  const rejectsAll = /: reject\b/.test(rule) && hookOf(drop) !== undefined && !isNoise(rejected);
  return rejectsAll
    ? `the host has rejected ${count(rejected, "packet")} during the check, and ${firewall} has this rule: ${rule}`
    : undefined;
}

function firstProven(evidence: Evidence, node: string, drops: readonly Drop[]): string | undefined {
  return drops.map((drop) => evidenceAgainst(evidence, node, drop)).find(Boolean);
}

export function droppedTunnel(evidence: Evidence, node: string, failure: Attempt): string | undefined {
  const tunnel = crosses(failure) ? tunnelTo(evidence, failure.from, failure.address) : undefined;
  const seen = tunnel && firstProven(evidence, node, onTunnel(evidence, node, failure, tunnel));
  return seen && `${tunnel.device} needs ${carrierOf(evidence, tunnel)}, and ${seen}`;
}

export function droppedBgp(evidence: Evidence, node: string, failure: Attempt): string | undefined {
  const packets: Packets = {
    protocols: /^tcp$/,
    ports: [[bgpPort, bgpPort]],
    addresses: addressesOn(evidence, failure),
  };
  const aimed = evidence.hosts.get(node)?.drops.filter((drop) => portsIn(drop).length > 0 && mayMatch(drop, packets));
  const seen = evidence.network.routesComeBy && firstProven(evidence, node, aimed ?? []);
  return seen && `BGP needs TCP port ${bgpPort}, and ${seen}`;
}

export function droppedOnPath(evidence: Evidence, node: string, failure: Attempt): string | undefined {
  return firstProven(evidence, node, onPath(evidence, node, failure));
}

/** A packet must get through both back ends, so what the cluster accepts in one, the other can still drop. */
export function droppedByOtherBackend(evidence: Evidence, node: string, failure: Attempt): string | undefined {
  const { legacy = 0, nft = 0 } = evidence.hosts.get(node)?.clusterRules ?? {};
  const [own, other] = nft > legacy ? ["nft", "legacy"] : ["legacy", "nft"];
  const drops = onPath(evidence, node, failure).filter(({ backend }) => backend === other);
  const seen = legacy + nft > 0 ? firstProven(evidence, node, drops) : undefined;
  return seen && `iptables-${own} holds ${Math.max(legacy, nft)} of the cluster's rules, and ${seen}`;
}

/** The rules that could drop the path's packets, and of which no counter can tell. */
export function uncountedRules(evidence: Evidence, node: string, failure: Attempt): string[] {
  const tunnel = crosses(failure) ? tunnelTo(evidence, failure.from, failure.address) : undefined;
  const drops = [...(tunnel ? onTunnel(evidence, node, failure, tunnel) : []), ...onPath(evidence, node, failure)];
  return [...new Set(drops.filter(({ packets }) => packets === undefined).map(({ rule }) => rule))];
}
