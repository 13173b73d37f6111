// Faults that are visible on one node. Each function returns what it has seen, or nothing.
import { listOf } from "../wording";
import { type Attempt, crosses } from "../probe/attempts";
import { type Evidence, interfaceWith, nodeAddress, podTrafficAddress, tunnelTo } from "./evidence";
import type { Backend, HostState, Tunnel } from "./host";

type CniFile = HostState["cniFiles"][number];

/** The file that most hosts use, which stands for the network's own where the plugin is unknown. */
function usualCniFile(hosts: Evidence["hosts"]): string | undefined {
  const firsts = [...hosts.values()].map(({ cniFiles }) => cniFiles[0]?.name);
  return [...new Set(firsts)].find((name) => firsts.filter((each) => each === name).length > firsts.length / 2);
}

export function strayCniFile({ hosts, network, cniConfDir, podAddresses }: Evidence, node: string): string | undefined {
  const [first, ...later] = hosts.get(node)?.cniFiles ?? [];
  const isOwn = ({ name, types }: CniFile): boolean =>
    network.cniTypes.length > 0 ? types.some((type) => network.cniTypes.includes(type)) : name === usualCniFile(hosts);
  const own = later.find(isOwn);
  if (!first || !own || isOwn(first)) return undefined;
  const given = podAddresses.get(node);
  const seen = `${cniConfDir}/${first.name} (${first.types.join(", ") || "no plugin"}) sorts before ${own.name}`;
  return given ? `${seen}, and a new pod got ${given.join(" and ")}` : seen;
}

/** A second network for pods is common, so an address that is not the Node's counts only with more against it. */
export function wrongInterface(evidence: Evidence, node: string, failure: Attempt): string | undefined {
  const { nodes, pings, attempts } = evidence;
  const usedBy = (name: string): string => podTrafficAddress(evidence, name, failure.address) ?? "";
  const usesOwn = (name: string): boolean => nodes.get(name)?.addresses.includes(usedBy(name)) ?? false;
  const [used, own] = [usedBy(node), nodeAddress(evidence, node, failure.address)];
  if (own === undefined || usesOwn(node)) return undefined;

  const named = (address: string): string => {
    const device = interfaceWith(evidence, node, address)?.device;
    return device ? `${address} (${device})` : address;
  };
  const seen = `its pod traffic uses ${named(used)}, and not the Node's ${named(own)}`;
  const duplicates = [...nodes.keys()].filter((other) => other !== node && usedBy(other) === used);
  if (duplicates.length > 0) return `${seen}; the same address is used by ${listOf(duplicates)}`;
  const tried = [...pings].filter(([, sizes]) => sizes.has(used));
  if (tried.some(([, sizes]) => sizes.get(used))) return undefined;
  const reachedFrom = tried.filter(([, sizes]) => sizes.get(own)).map(([peer]) => peer);
  if (reachedFrom.length > 0) return `${seen}; only the latter answers a ping from ${listOf(reachedFrom.sort())}`;
  const working = attempts.filter((each) => each.layer === "pod" && each.passed).filter(crosses);
  const isOddOneOut = working.length > 0 && working.every(({ to }) => usesOwn(to));
  return isOddOneOut ? `${seen}, as on every node that is reached` : undefined;
}

function portOf({ network }: Evidence, { port, device }: Tunnel): number | undefined {
  return port ?? network.wireguardPorts[device];
}

/** What a firewall must let through for this tunnel. */
export function carrierOf(evidence: Evidence, tunnel: Tunnel): string {
  if (tunnel.kind === "ipip") return "IP protocol 4";
  const port = portOf(evidence, tunnel);
  return port ? `UDP port ${port}` : `the UDP port of ${tunnel.device}`;
}

function namesPort(rule: string, port: number): boolean {
  const ports = /\bdports? (\{[^}]*\}|[\d,:-]+)/.exec(rule)?.[1] ?? "";
  const ranges = [...ports.matchAll(/(\d+)(?:[:-](\d+))?/g)];
  return /\budp\b/.test(rule) && ranges.some(([, low, high = low]) => Number(low) <= port && port <= Number(high));
}

/** A rule on the node that names the path's tunnel, and has dropped packets. */
export function droppedTunnel(evidence: Evidence, node: string, { from, address }: Attempt): string | undefined {
  const tunnel = tunnelTo(evidence, from, address);
  if (!tunnel) return undefined;
  const port = portOf(evidence, tunnel);
  const hits = (rule: string): boolean =>
    tunnel.kind === "ipip" ? /-p (4|ipencap|ipv4) /.test(rule) : port !== undefined && namesPort(rule, port);
  const drop = evidence.hosts.get(node)?.drops.find(({ rule }) => hits(rule));
  if (!drop) return undefined;
  const firewall = drop.backend === "nftables" ? "nftables" : `iptables-${drop.backend}`;
  return `${tunnel.device} needs ${carrierOf(evidence, tunnel)}, which ${firewall} drops: ${drop.rule}`;
}

/** A packet must get through both back ends, so what the cluster accepts in one, the other can still drop. */
export function droppedByOtherBackend({ hosts }: Evidence, node: string): string | undefined {
  const host = hosts.get(node);
  const against = (dropping: Backend, other: Backend): string | undefined => {
    const rule = host?.drops.find((drop) => drop.backend === dropping && drop.rule.startsWith("-A FORWARD "))?.rule;
    const how = host?.dropsForwarded.includes(dropping) ? "its FORWARD policy is DROP" : rule;
    if (!host?.clusterRules[other] || how === undefined) return undefined;
    return `iptables-${other} holds ${host.clusterRules[other]} of the cluster's rules, and iptables-${dropping} drops forwarded packets: ${how}`;
  };
  return against("legacy", "nft") ?? against("nft", "legacy");
}

export function rulesInBothBackends({ hosts }: Evidence, node: string): string | undefined {
  const { clusterRules: { legacy = 0, nft = 0 } = {}, unreadTables = [] } = hosts.get(node) ?? {};
  if (nft > 0 && legacy > 0) return `iptables-nft holds ${nft} of the cluster's rules, and iptables-legacy ${legacy}`;
  if (nft === 0 || unreadTables.length === 0) return undefined;
  return `the host uses iptables-nft, and something has made legacy tables that it cannot read: ${unreadTables.join(", ")}`;
}
