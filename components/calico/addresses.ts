// Which of a node's addresses Calico uses for traffic between nodes, and what each IP family needs.
import { type Family, familyOf } from "../../cluster/cidr";
import { namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { stayingNodes, type PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import type { InterfaceChoice } from "../core/config/interface";

/** Calico's own default takes the first interface that it finds, which on many machines is the wrong one. */
const nodeAddressMethod = "kubernetes-internal-ip";

function methodFor(family: Family, choice: InterfaceChoice | undefined): string {
  if (typeof choice === "string") {
    return `interface=^${choice.replace(/\W/g, (sign) => (sign === "," ? "\\x2c" : `\\${sign}`))}$`;
  }
  if (choice?.regex) return `interface=${choice.regex}`;
  if (choice?.cidr && familyOf(choice.cidr) === family) return `cidr=${choice.cidr}`;
  if (choice?.canReach && familyOf(choice.canReach) === family) return `can-reach=${choice.canReach}`;
  return nodeAddressMethod;
}

const variableNames = { 4: "IP", 6: "IP6" } as const;

function detection(family: Family, choice: InterfaceChoice | undefined): Record<string, string> {
  const name = variableNames[family];
  return { [name]: "autodetect", [`${name}_AUTODETECTION_METHOD`]: methodFor(family, choice) };
}

export function addressVariables(
  families: readonly Family[],
  choice: InterfaceChoice | undefined,
): Record<string, string> {
  const detect = (family: Family): Record<string, string> =>
    families.includes(family) ? detection(family, choice) : { [variableNames[family]]: "none" };
  // A BGP router's ID is otherwise its IPv4 address.
  return { ...detect(4), ...detect(6), ...(!families.includes(4) && { CALICO_ROUTER_ID: "hash" }) };
}

/** The variables for only the families that the choice applies to. */
export function chosenAddressVariables(families: readonly Family[], choice: InterfaceChoice): Record<string, string> {
  const covered = families.filter((family) => methodFor(family, choice) !== nodeAddressMethod);
  return Object.fromEntries(covered.flatMap((family) => Object.entries(detection(family, choice))));
}

function lacks(addresses: readonly string[], family: Family): boolean {
  return !addresses.some((each) => familyOf(each) === family);
}

export function checkAddresses(
  families: readonly Family[],
  choice: InterfaceChoice | undefined,
  context: PlanContext,
): void {
  const path = settingPath("network", "interface");
  if (typeof choice === "object" && choice.regex?.includes(",")) {
    const reason = "Calico takes a comma to separate two expressions.";
    context.diagnostics.refuse({ path: `${path}.regex`, value: choice.regex, reason, remedy: "Write it without one." });
  }
  const needed = families.filter((each) => methodFor(each, choice) === nodeAddressMethod);
  for (const family of needed) {
    const lacking = stayingNodes(context).filter(({ addresses }) => lacks(addresses, family));
    if (lacking.length === 0) continue;
    context.diagnostics.refuse({
      path,
      reason: `Calico needs an IPv${family} address of each node, and these Nodes show none: ${listOf(namesOf(lacking))}.`,
      remedy: "Give their kubelets one with --node-ip, or name the interface here.",
    });
  }
  checkJoiningHosts(needed, families.length > 1, context);
}

/** Left to itself a kubelet registers one address, and prefers IPv4. */
function checkJoiningHosts(needed: readonly Family[], isDualStack: boolean, context: PlanContext): void {
  const { machines, joining, diagnostics } = context;
  for (const { key, nodeName, nodeIp } of machines?.hosts ?? []) {
    const isLacking = (family: Family): boolean =>
      nodeIp.length > 0 ? lacks(nodeIp, family) : isDualStack && family === 6;
    const family = needed.find(isLacking);
    if (!family || !joining.includes(nodeName)) continue;
    diagnostics.refuse({
      path: settingPath("hosts", key, "nodeIp"),
      reason: `Calico needs an IPv${family} address of each node, and this one would register none.`,
      remedy: `List one of each IP version that pods use, or set ${settingPath("network", "interface")}.`,
    });
  }
}

const leastIpv6Mtu = 1280;

export function checkMtu(families: readonly Family[], mtu: number | undefined, { diagnostics }: PlanContext): void {
  if (!families.includes(6) || (mtu ?? leastIpv6Mtu) >= leastIpv6Mtu) return;
  diagnostics.refuse({
    path: settingPath("network", "mtu"),
    reason: "IPv6 cannot run with it.",
    remedy: `Give at least ${leastIpv6Mtu}.`,
  });
}
