// Whether a DaemonSet places a pod on a node, by selectors and tolerations, and whether a pod is Ready.
import type {
  V1LabelSelector,
  V1NodeSelectorRequirement,
  V1NodeSelectorTerm,
  V1Pod,
  V1PodSpec,
  V1Taint,
} from "@kubernetes/client-node";
import type { NodeFacts } from "./nodes";

function isMet({ operator, values = [] }: V1NodeSelectorRequirement, value: string | undefined): boolean {
  switch (operator) {
    case "In":
      return value !== undefined && values.includes(value);
    case "NotIn":
      return value === undefined || !values.includes(value);
    case "Exists":
      return value !== undefined;
    case "DoesNotExist":
      return value === undefined;
    case "Gt":
      return Number(value) > Number(values[0]);
    case "Lt":
      return Number(value) < Number(values[0]);
    default:
      return false;
  }
}

/** Whether labels meet every requirement of a selector. */
export function selects(requirements: readonly V1NodeSelectorRequirement[], labels: NodeFacts["labels"]): boolean {
  return requirements.every((requirement) => isMet(requirement, labels[requirement.key]));
}

export function matchesSelector(selector: V1LabelSelector | undefined, labels: NodeFacts["labels"]): boolean {
  const { matchLabels = {}, matchExpressions = [] } = selector ?? {};
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) && selects(matchExpressions, labels)
  );
}

function matchesTerm({ matchExpressions = [], matchFields = [] }: V1NodeSelectorTerm, node: NodeFacts): boolean {
  return (
    matchExpressions.length + matchFields.length > 0 &&
    selects(matchExpressions, node.labels) &&
    matchFields.every((requirement) => isMet(requirement, node.name))
  );
}

export function tolerates(pod: V1PodSpec, taint: V1Taint): boolean {
  return (pod.tolerations ?? []).some(
    ({ key, operator, value = "", effect }) =>
      (!effect || effect === taint.effect) &&
      (!key || key === taint.key) &&
      (operator === "Exists" || value === (taint.value ?? "")),
  );
}

/** The DaemonSet controller adds tolerations of its own for the taints that report a node's condition. */
function repelsDaemonPods({ key, effect }: V1Taint): boolean {
  return (
    effect !== "PreferNoSchedule" &&
    !/^node\.kubernetes\.io\/(not-ready|unreachable|unschedulable|network-unavailable|\w+-pressure)$/.test(key)
  );
}

/** Whether a DaemonSet with this pod template starts a pod on the node. */
export function isPlacedOn(pod: V1PodSpec, node: NodeFacts): boolean {
  const terms = pod.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  return (
    Object.entries(pod.nodeSelector ?? {}).every(([key, value]) => node.labels[key] === value) &&
    (terms?.some((term) => matchesTerm(term, node)) ?? true) &&
    node.taints.filter(repelsDaemonPods).every((taint) => tolerates(pod, taint))
  );
}

export function isReady(pod: V1Pod): boolean {
  return pod.status?.conditions?.some(({ type, status }) => type === "Ready" && status === "True") ?? false;
}
