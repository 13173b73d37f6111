import type { V1NetworkPolicy, V1NetworkPolicyPeer, V1NetworkPolicyPort } from "@kubernetes/client-node";

/** The client's type calls a rule's `from` by another name than the API does. */
interface Rule {
  readonly from?: V1NetworkPolicyPeer[];
  readonly to?: V1NetworkPolicyPeer[];
  readonly ports?: V1NetworkPolicyPort[];
}

/** The rules in force that admit pods by their labels or their namespace's. */
export function rulesWithPods({ spec }: V1NetworkPolicy): Record<"ingress" | "egress", Rule[]> {
  const admitsPods = ({ from, to }: Rule): boolean =>
    (from ?? to ?? []).some(({ podSelector, namespaceSelector }) => podSelector ?? namespaceSelector);
  const among = (type: string, rules: Rule[] = []): Rule[] =>
    spec?.policyTypes?.includes(type) ? rules.filter(admitsPods) : [];
  return { ingress: among("Ingress", spec?.ingress), egress: among("Egress", spec?.egress) };
}
