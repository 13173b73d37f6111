// Networks that Contiv would turn down, or that would do harm.
import { contains, isCidr, overlaps } from "../../cluster/cidr";
import { liveAgent } from "../../cluster/state/agents";
import { count, listOf } from "../../cluster/wording";
import { stayingNodes } from "../core/plan/context";
import { liveStateIn, type ContivContext, type LiveNetwork } from "./inspect";
import { pluginName } from "./names";
import { allOf, capacityWith, inEffect, keyOf, liveOf, type Network, type Networks, wholeSubnet } from "./networks";

/** Addresses that are in use, and by what. */
type UsedRange = readonly [what: string, range: string | undefined];

/** Where netplugin puts its interface `contivh0`, unless someone has told Contiv otherwise. */
const usualPrivateSubnet = "172.19.0.0/16";
const privateSpace = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];

function describe({ nwType = "data", encap = "", pktTag, subnet = "", gateway = "none" }: LiveNetwork): string {
  return `${nwType}, ${encap}${encap === "vlan" ? ` ${pktTag ?? 0}` : ""}, subnet ${subnet}, gateway ${gateway}`;
}

function checkUnchanged(network: Network, { inspected, diagnostics }: ContivContext): void {
  const live = liveOf(network, liveStateIn(inspected));
  if (!live || describe(live) === describe(network) || (network.yields && live.nwType === network.nwType)) return;
  diagnostics.refuse({
    path: network.path,
    reason:
      `Contiv has ${keyOf(network)} with other settings, and cannot change a network.\n` +
      `  in Contiv:    ${describe(live)}\n  in the stack: ${describe(network)}`,
    remedy: `Give the stack those settings. Or, if nothing uses it: netctl net rm -t ${network.tenantName} ${network.networkName}`,
  });
}

function machineAddresses({ facts, machines }: ContivContext): UsedRange[] {
  const all = [
    ...facts.nodes,
    ...(machines?.hosts ?? []).map(({ nodeName, address, nodeIp }) => ({
      name: nodeName,
      addresses: [address, ...nodeIp],
    })),
  ];
  return all.flatMap(({ name, addresses }) => addresses.map((address): UsedRange => [name, `${address}/32`]));
}

function clashesOf(subnet: string, used: readonly UsedRange[]): string {
  const clashes = used
    .filter(([, range = ""]) => isCidr(range) && overlaps(range, subnet))
    .map(([what, range = ""]) => `${what} (${range.replace(/\/32$/, "")})`);
  return listOf([...new Set(clashes)]);
}

function requireClear(
  network: Network,
  used: readonly UsedRange[],
  remedy: string,
  { diagnostics }: ContivContext,
): void {
  const clashes = clashesOf(network.subnet, used);
  const reason = `The subnet of ${keyOf(network)}, ${network.subnet}, overlaps ${clashes}.`;
  if (clashes) diagnostics.refuse({ path: network.path, reason, remedy });
}

/**
 * Tenants may overlap each other. But a node routes to the networks of all of them, so none may hide what it must reach.
 * Of two that clash the later is blamed, and so the pod range, which cannot give way, comes first.
 */
function checkOverlaps(networks: Networks, others: readonly Network[], context: ContivContext): void {
  const { facts, inspected, ranges, diagnostics } = context;
  const { pods } = networks;
  const liveState = liveStateIn(inspected);
  const listed = allOf(networks).map(keyOf);
  const earlier: LiveNetwork[] = liveState?.networks.filter((live) => !listed.includes(keyOf(live))) ?? [];
  const neighboursOf = ({ tenantName }: Network): UsedRange[] =>
    earlier
      .filter((each) => each.tenantName === tenantName || each.nwType === "infra")
      .map((each) => [`network ${keyOf(each)}`, wholeSubnet(each)]);
  requireClear(pods, neighboursOf(pods), "Remove that with `netctl net rm`.", context);
  earlier.push(pods);

  // netmaster reports the default private subnet after every restart, so a clash with it refuses only a new network.
  const privateSubnet = liveState?.privateSubnet ?? usualPrivateSubnet;
  const machines = machineAddresses(context);
  const hidden = isCidr(privateSubnet) && clashesOf(privateSubnet, [["the pod range", pods.subnet], ...machines]);
  if (hidden) {
    diagnostics.warn(`contiv: unless it has been moved, Contiv's private subnet ${privateSubnet} hides ${hidden}.`);
  }

  for (const network of others) {
    const isNew = liveState ? !liveOf(network, liveState) : !liveAgent(facts, pluginName);
    const used = [
      ...neighboursOf(network),
      ...(isNew ? [["Contiv's private subnet", privateSubnet] as const] : []),
      ...ranges.services.map((range): UsedRange => ["the Service range", range]),
      ...machines,
    ];
    requireClear(network, used, "Give it a range that nothing else uses.", context);
    earlier.push(network);
  }
}

function checkInfra(networks: Networks, context: ContivContext): void {
  const { inspected, diagnostics, joining } = context;
  const liveState = liveStateIn(inspected);
  const { subnet, path } = inEffect(networks.infra, liveState);
  const { nodes, nodesLeft } = capacityWith(networks, stayingNodes(context).length + joining.length, liveState);
  if (nodesLeft < 0) {
    diagnostics.refuse({
      path,
      reason: `${subnet} has room for ${count(nodes + nodesLeft, "node")}, and there are ${nodes}.`,
      remedy: liveOf(networks.infra, liveState)
        ? "List fewer hosts: Contiv cannot widen a network."
        : "Give a wider range.",
    });
  }
  if (!privateSpace.some((range) => contains(range, subnet))) {
    diagnostics.warn(
      `contiv: contivh1 has ${subnet}, which is public. The nodes cannot reach those addresses' owners.`,
    );
  }
}

export function checkNetworks(networks: Networks, context: ContivContext): void {
  const { facts, inspected, diagnostics } = context;
  const { infra, pods, further } = networks;
  const liveState = liveStateIn(inspected);
  for (const network of further.filter((each) => [pods, infra].some((builtIn) => keyOf(builtIn) === keyOf(each)))) {
    diagnostics.refuse({ path: network.path, reason: "Weft makes that one itself.", remedy: "Leave it out." });
  }
  for (const network of allOf(networks)) checkUnchanged(network, context);
  // Only netmaster can say which subnet an earlier run has kept.
  const knowsInfra = !infra.yields || liveState !== undefined || !liveAgent(facts, pluginName);
  checkOverlaps(networks, knowsInfra ? [inEffect(infra, liveState), ...further] : further, context);
  if (knowsInfra) checkInfra(networks, context);
}
