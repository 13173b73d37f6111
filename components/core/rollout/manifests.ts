// From an agent as its folder describes it to the objects that are written.
import type { V1NodeSelectorRequirement, V1PodSpec } from "@kubernetes/client-node";
import { annotations, labels, managedByWeft } from "../../../cluster/names";
import { contentHash, stableJson } from "../kube/encoding";
import { type ObjectOf, withMetadata } from "../kube/objects";
import { type Agent, isRemoved } from "../plan/agent";

/** Adds a condition for running on a node. Terms are alternatives, so each of them gets it. */
function requireOfNodes(pod: V1PodSpec, requirement: V1NodeSelectorRequirement): void {
  const nodeAffinity = ((pod.affinity ??= {}).nodeAffinity ??= {});
  const required = (nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution ??= { nodeSelectorTerms: [{}] });
  for (const term of required.nodeSelectorTerms) {
    term.matchExpressions = [
      ...(term.matchExpressions ?? []).filter(({ key }) => key !== requirement.key),
      requirement,
    ];
  }
  if (pod.nodeSelector) Reflect.deleteProperty(pod.nodeSelector, requirement.key);
}

/** Both labels keep the agent off a node, so a node that joins later needs neither. */
function placementLabels(agent: Agent): V1NodeSelectorRequirement[] {
  const { name, settings } = agent;
  return [
    ...(settings.handoverLabel ? [{ key: settings.handoverLabel, operator: "NotIn", values: ["false"] }] : []),
    ...(isRemoved(agent) ? [{ key: labels.removed(name), operator: "DoesNotExist" }] : []),
  ];
}

export function withWeftMetadata(agent: Agent): Agent {
  const weftLabels = { ...managedByWeft, [labels.agent]: agent.name };
  const daemonSet: ObjectOf<"DaemonSet"> = structuredClone(agent.daemonSet);
  const template = daemonSet.spec?.template ?? {};
  const requirements = placementLabels(agent);
  for (const requirement of requirements) if (template.spec) requireOfNodes(template.spec, requirement);

  const revision = { [annotations.revision]: contentHash(template) };
  if (!agent.isTemplateUnchanged || requirements.length > 0) {
    template.metadata = { ...template.metadata, annotations: { ...template.metadata?.annotations, ...revision } };
  }
  // Kubernetes must never restart an agent by itself.
  if (daemonSet.spec) daemonSet.spec.updateStrategy = { type: "OnDelete" };
  return {
    ...agent,
    daemonSet: withMetadata(daemonSet, weftLabels, { ...revision, [annotations.settings]: stableJson(agent.settings) }),
    objects: Object.fromEntries(
      Object.entries(agent.objects).map(([key, object]) => [key, withMetadata(object, weftLabels, {})]),
    ),
  };
}
