// Faults that are visible on one node. Each function returns what it has seen, or nothing.
import { migrationAgent } from "../names";
import { listOf } from "../wording";
import { type Attempt, crosses } from "../probe/attempts";
import { type Evidence, interfaceWith, nodeAddress, podTrafficAddress } from "./evidence";
import type { HostState } from "./host";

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
  if (!first || !own || isOwn(first) || first.name.includes(migrationAgent)) return undefined;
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

/** Only where kube-proxy has rules for Services that the host can list, and so not in IPVS or in a plugin's BPF maps. */
export function missingServiceRules(
  { hosts, servesPods }: Evidence,
  node: string,
  { address }: Attempt,
): string | undefined {
  const host = hosts.get(node);
  const isLocal = host?.routes.get(address)?.text.startsWith("local ");
  const isReadable = host && host.unreadTables.length === 0 && host.clusterRules.legacy + host.clusterRules.nft > 0;
  if (servesPods || !isReadable || isLocal !== false || host.ruled.includes(address)) return undefined;
  return "neither iptables nor nftables has a rule for the Service's address";
}

export function noDnsPod({ dnsPods }: Evidence): string | undefined {
  if (!dnsPods || dnsPods.some(({ ready }) => ready)) return undefined;
  const waiting = dnsPods.filter(({ node }) => node === undefined).length;
  return `no DNS pod is Ready${waiting > 0 ? `, and ${waiting} of ${dnsPods.length} have no node` : ""}`;
}

export function rulesInBothBackends({ hosts }: Evidence, node: string): string | undefined {
  const { clusterRules: { legacy = 0, nft = 0 } = {}, unreadTables = [] } = hosts.get(node) ?? {};
  if (nft > 0 && legacy > 0) return `iptables-nft holds ${nft} of the cluster's rules, and iptables-legacy ${legacy}`;
  if (nft === 0 || unreadTables.length === 0) return undefined;
  return `the host uses iptables-nft, and something has made legacy tables that it cannot read: ${unreadTables.join(", ")}`;
}
