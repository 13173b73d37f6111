// Networks that Contiv would turn down, or that would do harm.
import { contains, isCidr, overlaps } from "../../cluster/cidr";
import { liveAgent } from "../../cluster/state/agents";
import { count, listOf } from "../../cluster/wording";
import { stayingNodes } from "../core/plan/context";
import { answersIn, type ContivContext, type LiveNetwork } from "./inspect";
import { pluginName } from "./names";
import { allOf, capacityWith, inEffect, keyOf, liveOf, type Network, type Networks, wholeSubnet } from "./networks";

/** Addresses that are in use, and by what. */
type Claim = readonly [what: string, range: string | undefined];

/** Where netplugin puts its interface `contivh0`, unless someone has told Contiv otherwise. */
const usualPrivateSubnet = "172.19.0.0/16";
const privateSpace = ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"];

function describe({ nwType = "data", encap = "", pktTag, subnet = "", gateway = "none" }: LiveNetwork): string {
  return `${nwType}, ${encap}${encap === "vlan" ? ` ${pktTag ?? 0}` : ""}, subnet ${subnet}, gateway ${gateway}`;
}

function checkUnchanged(network: Network, { inspected, diagnostics }: ContivContext): void {
  const live = liveOf(network, answersIn(inspected));
  if (!live || describe(live) === describe(network) || (network.yields && live.nwType === network.nwType)) return;
  diagnostics.refuse({
    path: network.path,
    reason:
      `Contiv has ${keyOf(network)} with other settings, and cannot change a network.\n` +
      `  in Contiv:    ${describe(live)}\n  in the stack: ${describe(network)}`,
    remedy: `Give the stack those settings. Or, if nothing uses it: netctl net rm -t ${network.tenantName} ${network.networkName}`,
  });
}

function machineClaims({ facts, machines }: ContivContext): Claim[] {
  const all = [
    ...facts.nodes,
    ...(machines?.hosts ?? []).map(({ nodeName, address, nodeIp }) => ({
      name: nodeName,
      addresses: [address, ...nodeIp],
    })),
  ];
  return all.flatMap(({ name, addresses }) => addresses.map((address): Claim => [name, `${address}/32`]));
}

function clashesOf(subnet: string, claims: readonly Claim[]): string {
  const clashes = claims
    .filter(([, range = ""]) => isCidr(range) && overlaps(range, subnet))
    .map(([what, range = ""]) => `${what} (${range.replace(/\/32$/, "")})`);
  return listOf([...new Set(clashes)]);
}

function requireClear(
  network: Network,
  claims: readonly Claim[],
  remedy: string,
  { diagnostics }: ContivContext,
): void {
  const clashes = clashesOf(network.subnet, claims);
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
  const answers = answersIn(inspected);
  const listed = allOf(networks).map(keyOf);
  const earlier: LiveNetwork[] = answers?.networks.filter((live) => !listed.includes(keyOf(live))) ?? [];
  const neighboursOf = ({ tenantName }: Network): Claim[] =>
    earlier
      .filter((each) => each.tenantName === tenantName || each.nwType === "infra")
      .map((each) => [`network ${keyOf(each)}`, wholeSubnet(each)]);
  requireClear(pods, neighboursOf(pods), "Remove that with `netctl net rm`.", context);
  earlier.push(pods);

  // netmaster reports the usual one after every restart, so what it reports cannot condemn what is already there.
  const privateSubnet = answers?.privateSubnet ?? usualPrivateSubnet;
  const machines = machineClaims(context);
  const hidden = isCidr(privateSubnet) && clashesOf(privateSubnet, [["the pod range", pods.subnet], ...machines]);
  if (hidden) {
    diagnostics.warn(`contiv: unless it has been moved, Contiv's private subnet ${privateSubnet} hides ${hidden}.`);
  }

  for (const network of others) {
    const isNew = answers ? !liveOf(network, answers) : !liveAgent(facts, pluginName);
    const claims = [
      ...neighboursOf(network),
      ...(isNew ? [["Contiv's private subnet", privateSubnet] as const] : []),
      ...ranges.services.map((range): Claim => ["the Service range", range]),
      ...machines,
    ];
    requireClear(network, claims, "Give it a range that nothing else uses.", context);
    earlier.push(network);
  }
}

function checkInfra(networks: Networks, context: ContivContext): void {
  const { inspected, diagnostics, joining } = context;
  const answers = answersIn(inspected);
  const { subnet, path } = inEffect(networks.infra, answers);
  const { nodes, nodesLeft } = capacityWith(networks, stayingNodes(context).length + joining.length, answers);
  if (nodesLeft < 0) {
    diagnostics.refuse({
      path,
      reason: `${subnet} has room for ${count(nodes + nodesLeft, "node")}, and there are ${nodes}.`,
      remedy: liveOf(networks.infra, answers)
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
  const answers = answersIn(inspected);
  for (const network of further.filter((each) => [pods, infra].some((immutable) => keyOf(immutable) === keyOf(each)))) {
    diagnostics.refuse({ path: network.path, reason: "Weft makes that one itself.", remedy: "Leave it out." });
  }
  for (const network of allOf(networks)) checkUnchanged(network, context);
  // Only netmaster can say which subnet an earlier run has kept.
  const knowsInfra = !infra.yields || answers !== undefined || !liveAgent(facts, pluginName);
  checkOverlaps(networks, knowsInfra ? [inEffect(infra, answers), ...further] : further, context);
  if (knowsInfra) checkInfra(networks, context);
}
