// Reconstructs a deleted DaemonSet or journal from the cluster's other records.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { annotations } from "../names";
import { agentOf, liveAgent, probedRevision, runsOn } from "../state/agents";
import { qualifiedName } from "../state/daemon-set";
import type { Progress } from "../state/facts";
import { type Declared, installedAmong } from "../state/installed";
import { type Journal, journalAmong, type OutdatedNode, nodesOf } from "../state/journal";
import type { NodeFacts } from "../state/nodes";
import { uninstallRecord } from "../state/uninstall-record";

/** The DaemonSet that an agent ran until someone deleted it. Of a rollout's two templates that is the proven one. */
export function lostDaemonSet({ agent, edition }: Declared, progress: Progress): V1DaemonSet | undefined {
  const { rollout } = journalAmong(progress.configMaps, agent);
  const last = rollout?.origin && !rollout.originWasEdited ? rollout.origin : edition?.daemonSet;
  if (!last || uninstallRecord.findIn(progress.configMaps) || rollout?.move.removes) return undefined;
  if (progress.daemonSets.some((each) => qualifiedName(each) === qualifiedName(last))) return undefined;
  // A run that failed may have left a record that is older than what the nodes run.
  const passed = progress.nodes.flatMap((node) => probedRevision(agent, node) ?? []);
  return rollout || passed.length === 0 || passed.includes(agentOf(last)?.revision ?? "") ? last : undefined;
}

/** The nodes that still run an earlier template, though no journal says so. */
export function unrecordedOutdatedNodes(progress: Progress, name: string): OutdatedNode[] {
  const [live, journal] = [liveAgent(progress, name), journalAmong(progress.configMaps, name)];
  if (!live || journal.rollout) return [];
  const { status, spec } = live.daemonSet;
  const hasOlderPods = (status?.updatedNumberScheduled ?? 0) < (status?.currentNumberScheduled ?? 0);
  // The older pods of an adopted DaemonSet stay until its first change.
  if (!hasOlderPods || !spec?.template.metadata?.annotations?.[annotations.revision]) return [];
  const listed = new Set(nodesOf(journal.behind));
  const recorded = installedAmong(progress.configMaps).find(({ declared }) => declared.agent === name);
  const earlier = agentOf(recorded?.declared.edition?.daemonSet);
  const modeOn = (node: NodeFacts): string =>
    (earlier && earlier.revision === probedRevision(name, node) ? earlier : live).settings.mode ?? "";
  return progress.nodes
    .filter(
      (node) =>
        runsOn(live, node) && !listed.has(node.name) && (probedRevision(name, node) ?? live.revision) !== live.revision,
    )
    .map((node) => ({ node: node.name, mode: modeOn(node) }));
}

/** The journal, with these nodes listed as outdated too. */
export function withOutdatedNodes(journal: Journal, outdated: readonly OutdatedNode[]): Journal {
  const listed = new Map(journal.behind.map((each) => [each.node, each]));
  for (const each of outdated) listed.set(each.node, { ...each, ...listed.get(each.node) });
  return { ...journal, behind: [...listed.values()] };
}
