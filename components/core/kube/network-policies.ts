import type { V1NetworkPolicy, V1NetworkPolicyPeer, V1NetworkPolicyPort } from "@kubernetes/client-node";
import { contains, isCidr, overlaps } from "../../../cluster/cidr";

/** The client's type calls a rule's `from` by another name than the API does. */
interface Rule {
  readonly from?: V1NetworkPolicyPeer[];
  readonly to?: V1NetworkPolicyPeer[];
  readonly ports?: V1NetworkPolicyPort[];
}

type Rules = Record<"ingress" | "egress", Rule[]>;

/** The rules in force that have such a peer. */
function rulesWith({ spec }: V1NetworkPolicy, matches: (peer: V1NetworkPolicyPeer) => boolean): Rules {
  const among = (type: string, rules: Rule[] = []): Rule[] =>
    spec?.policyTypes?.includes(type) ? rules.filter(({ from, to }) => (from ?? to ?? []).some(matches)) : [];
  return { ingress: among("Ingress", spec?.ingress), egress: among("Egress", spec?.egress) };
}

/** The rules that admit pods by their labels or their namespace's. */
export function rulesWithPods(policy: V1NetworkPolicy): Rules {
  return rulesWith(policy, ({ podSelector, namespaceSelector }) => Boolean(podSelector ?? namespaceSelector));
}

/** The rules that admit addresses of these ranges. */
export function rulesWithRanges(policy: V1NetworkPolicy, ranges: readonly string[]): Rules {
  return rulesWith(policy, ({ ipBlock }) => {
    const { cidr = "", except = [] } = ipBlock ?? {};
    const isExcepted = (range: string): boolean => except.filter(isCidr).some((hole) => contains(hole, range));
    return isCidr(cidr) && ranges.some((range) => overlaps(cidr, range) && !isExcepted(range));
  });
}

export function hasAny({ ingress, egress }: Rules): boolean {
  return ingress.length + egress.length > 0;
}
