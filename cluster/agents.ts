import type { V1DaemonSet } from "@kubernetes/client-node";
import { annotations, labels } from "./marks";
import { isLinux, isUnverified, type NodeFacts } from "./nodes";
import { isPlacedOn } from "./placement";

/** An agent as the cluster has it: a DaemonSet that carries Weft's marks. */
export interface LiveAgent {
  readonly name: string;
  readonly revision: string;
  readonly settings: Readonly<Record<string, string>>;
  readonly daemonSet: V1DaemonSet;
}

export function agentsAmong(daemonSets: readonly V1DaemonSet[]): LiveAgent[] {
  return daemonSets.flatMap((daemonSet) => {
    const name = daemonSet.metadata?.labels?.[labels.agent];
    const { [annotations.revision]: revision, [annotations.settings]: settings } =
      daemonSet.metadata?.annotations ?? {};
    return name && revision && settings
      ? [{ name, revision, settings: JSON.parse(settings) as Record<string, string>, daemonSet }]
      : [];
  });
}

export function runsOn({ daemonSet }: LiveAgent, node: NodeFacts): boolean {
  return daemonSet.spec?.template.spec !== undefined && isPlacedOn(daemonSet.spec.template.spec, node);
}

/** A DaemonSet that was deleted and made again has new pods, so its identity is part of what a node was probed with. */
export function probeRecord({ revision, daemonSet }: LiveAgent): string {
  return `${revision}/${daemonSet.metadata?.uid ?? ""}`;
}

/** The revision with which a node last passed the probe, even if that DaemonSet is gone. */
export function probedRevision(agentName: string, node: NodeFacts): string | undefined {
  return node.annotations[annotations.probed(agentName)]?.split("/")[0];
}

export function wasProbedWith(agent: LiveAgent, node: NodeFacts): boolean {
  return node.annotations[annotations.probed(agent.name)] === probeRecord(agent);
}

export function needsProbe(node: NodeFacts, agents: readonly LiveAgent[]): boolean {
  return (
    isLinux(node) && (isUnverified(node) || agents.some((agent) => runsOn(agent, node) && !wasProbedWith(agent, node)))
  );
}
