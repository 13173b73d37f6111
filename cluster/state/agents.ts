import type { V1ConfigMap, V1DaemonSet } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import type { Facts } from "./facts";
import { annotations, labels } from "../names";
import { isLinux, isUnverified, type NodeFacts } from "./nodes";
import { isPlacedOn } from "./placement";
import { journalAmong, listJournals } from "./journal";

/** What a node needs to pass the gate: real traffic, or only Ready agents. */
export type GateKind = "traffic" | "readiness";

/** An agent as the cluster has it: a DaemonSet with Weft's label and annotations. */
export interface LiveAgent {
  readonly name: string;
  readonly revision: string;
  readonly settings: Readonly<Record<string, string>>;
  readonly daemonSet: V1DaemonSet;
  /** The nodes that a rollout has yet to bring to this revision. */
  readonly behind: ReadonlySet<string>;
}

export function agentOf(
  daemonSet: V1DaemonSet | undefined,
  journals: readonly V1ConfigMap[] = [],
): LiveAgent | undefined {
  const name = daemonSet?.metadata?.labels?.[labels.agent];
  const { [annotations.revision]: revision, [annotations.settings]: settings } = daemonSet?.metadata?.annotations ?? {};
  if (!daemonSet || !name || !revision || !settings) return undefined;
  const behind = new Set(journalAmong(journals, name).behind.map(({ node }) => node));
  return { name, revision, settings: JSON.parse(settings) as Record<string, string>, daemonSet, behind };
}

export function agentsAmong(daemonSets: readonly V1DaemonSet[], journals: readonly V1ConfigMap[]): LiveAgent[] {
  return daemonSets.flatMap((daemonSet) => agentOf(daemonSet, journals) ?? []);
}

export async function readAgents(api: Api): Promise<LiveAgent[]> {
  const [daemonSets, journals] = await Promise.all([
    api.list<V1DaemonSet>(paths.daemonSets(), { labelSelector: labels.agent }),
    listJournals(api),
  ]);
  return agentsAmong(daemonSets.items, journals);
}

export function liveAgent(
  { daemonSets, configMaps }: Pick<Facts, "daemonSets" | "configMaps">,
  name: string,
): LiveAgent | undefined {
  return agentsAmong(daemonSets, configMaps).find((agent) => agent.name === name);
}

export function runsOn({ daemonSet }: { readonly daemonSet: V1DaemonSet }, node: NodeFacts): boolean {
  return daemonSet.spec?.template.spec !== undefined && isPlacedOn(daemonSet.spec.template.spec, node);
}

/** The value of a node's `probed` annotation. It includes the UID, since a recreated DaemonSet has new pods. */
export function probeRecord({ revision, daemonSet }: LiveAgent, passed: GateKind): string {
  return `${revision}/${daemonSet.metadata?.uid ?? ""}${passed === "traffic" ? "" : "/ready"}`;
}

function recordOn(node: NodeFacts, agentName: string): string | undefined {
  return node.annotations[annotations.probed(agentName)];
}

/** The revision with which a node last passed a gate, even if that DaemonSet is gone. */
export function probedRevision(agentName: string, node: NodeFacts): string | undefined {
  return recordOn(node, agentName)?.split("/")[0];
}

/** Whether any node has passed a gate with the agent, under whatever DaemonSet. */
export function hasPassedAnywhere(agentName: string, nodes: readonly NodeFacts[]): boolean {
  return nodes.some((node) => recordOn(node, agentName) !== undefined);
}

/** What a node is probed with. */
export interface ProbedWith {
  readonly agents: readonly LiveAgent[];
  /** The name of a network that another tool installs. A node must pass with it once. */
  readonly foreign?: string | undefined;
}

/** The `probed` annotations for a node that has passed a gate, by agent. */
export function probeRecords(node: NodeFacts, { agents, foreign }: ProbedWith, passed: GateKind): Map<string, string> {
  const current = agents.filter((agent) => runsOn(agent, node) && !agent.behind.has(node.name));
  const records = new Map(current.map((agent) => [agent.name, probeRecord(agent, passed)]));
  return foreign === undefined ? records : records.set(foreign, passed);
}

export function needsProbe(node: NodeFacts, subjects: ProbedWith, gate: GateKind): boolean {
  const enough = probeRecords(node, subjects, gate);
  const hasPassed = ([name, best]: [string, string]): boolean =>
    [best, enough.get(name)].includes(recordOn(node, name) ?? "");
  return isLinux(node) && (isUnverified(node) || ![...probeRecords(node, subjects, "traffic")].every(hasPassed));
}
