// Which of a node's addresses Calico uses for traffic between nodes.
import { type Family, familyOf } from "../../cluster/cidr";
import { namesOf } from "../../cluster/nodes";
import { listOf } from "../../cluster/wording";
import { stayingNodes, type Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import type { InterfaceChoice } from "../config/interface";

/** Calico's own default takes the first interface that it finds, which on many machines is the wrong one. */
const nodesOwn = "kubernetes-internal-ip";

function methodFor(family: Family, choice: InterfaceChoice | undefined): string {
  if (typeof choice === "string")
    return `interface=^${choice.replace(/\W/g, (sign) => (sign === "," ? "\\x2c" : `\\${sign}`))}$`;
  if (choice?.regex) return `interface=${choice.regex}`;
  if (choice?.cidr && familyOf(choice.cidr) === family) return `cidr=${choice.cidr}`;
  if (choice?.canReach && familyOf(choice.canReach) === family) return `can-reach=${choice.canReach}`;
  return nodesOwn;
}

export function addressVariables(
  families: readonly Family[],
  choice: InterfaceChoice | undefined,
): Record<string, string> {
  const detect = (family: Family, name: string): Record<string, string> =>
    families.includes(family)
      ? { [name]: "autodetect", [`${name}_AUTODETECTION_METHOD`]: methodFor(family, choice) }
      : { [name]: "none" };
  // A BGP router's ID is otherwise its IPv4 address.
  return { ...detect(4, "IP"), ...detect(6, "IP6"), ...(!families.includes(4) && { CALICO_ROUTER_ID: "hash" }) };
}

export function checkAddresses(families: readonly Family[], choice: InterfaceChoice | undefined, survey: Survey): void {
  const path = settingPath("network", "interface");
  if (typeof choice === "object" && choice.regex?.includes(",")) {
    const reason = "Calico takes a comma to part two expressions.";
    survey.findings.refuse({ path: `${path}.regex`, value: choice.regex, reason, remedy: "Write it without one." });
  }
  for (const family of families.filter((each) => methodFor(each, choice) === nodesOwn)) {
    const lacking = stayingNodes(survey).filter(
      ({ addresses }) => !addresses.some((each) => familyOf(each) === family),
    );
    if (lacking.length === 0) continue;
    survey.findings.refuse({
      path,
      reason: `Calico needs an IPv${family} address of each node, and these Nodes show none: ${listOf(namesOf(lacking))}.`,
      remedy: "Give their kubelets one with --node-ip, or name the interface here.",
    });
  }
}
