// The ways in which a rollout ends. Each is idempotent, and writes the journal last.
import { setTimeout as sleep } from "node:timers/promises";
import type { V1DaemonSet } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { labels } from "../names";
import type { LockedContext } from "../nodes/node-work";
import type { LiveAgent } from "../state/agents";
import { pruneConfigMaps } from "../state/config-maps";
import { asWritten, daemonSetPath, recordGeneration, wasEdited, writeDaemonSet } from "../state/daemon-set";
import { installedRecords } from "../state/installed";
import { type Journal, type Rollout, saveJournal } from "../state/journal";
import { cordonedFor, uncordon } from "./drain";
import type { LiveRun } from "./live-run";
import type { RolloutStart } from "./start";
import { strategyOf } from "./strategies";

/** The controller hears of a deleted DaemonSet and of a changed Node on separate watches. */
const controllerLagMs = 1000;

type NodesContext = Pick<LockedContext, "context" | "nodes">;

async function deleteDaemonSet(api: Api, daemonSet: V1DaemonSet): Promise<void> {
  await api.delete(daemonSetPath(daemonSet));
  await sleep(controllerLagMs);
  await pruneConfigMaps(api, daemonSet, []);
}

/** Ends a rollout that has reached every node that it can. */
export async function completeRollout(
  { context, nodes }: NodesContext,
  { name, daemonSet }: LiveAgent,
  journal: Journal,
): Promise<void> {
  const behind = journal.behind.filter(({ node }) => nodes.get(node));
  await uncordon(context.api, cordonedFor(name, nodes));
  if (journal.rollout && !strategyOf(journal.rollout.move).keepsAgent && behind.length === 0) {
    await installedRecords.delete(context.api, name);
    await deleteDaemonSet(context.api, daemonSet);
    const label = labels.removed(name);
    for (const node of nodes.all) {
      if (label in node.labels) await nodes.patchMetadata(node.name, { labels: { [label]: null } });
    }
  } else {
    await pruneConfigMaps(context.api, daemonSet, [daemonSet.spec?.template ?? {}]);
  }
  await saveJournal(context.api, name, { behind });
}

async function restore(api: Api, daemonSet: V1DaemonSet, edited: boolean): Promise<void> {
  const written = await writeDaemonSet(api, daemonSet);
  if (!edited) await recordGeneration(api, written);
}

/** Undoes what this run has written, and leaves the rollout as an earlier run left it. */
export async function withdrawChange(api: Api, agent: string, start: RolloutStart): Promise<void> {
  const { daemonSet, journal, rollout } = start;
  if (daemonSet) {
    await restore(api, asWritten(daemonSet), wasEdited(daemonSet));
    await pruneConfigMaps(api, daemonSet, [daemonSet.spec?.template ?? {}, ...Object.values(rollout.templates)]);
  }
  await saveJournal(api, agent, journal);
}

/** Ends a rollout that has been rolled back: removes its labels from the Nodes, and resets the journal. */
export async function endRolledBack({ context, nodes }: NodesContext, agent: string, rollout: Rollout): Promise<void> {
  const label = strategyOf(rollout.move).turnLabel;
  if (label) for (const node of rollout.labelled) await nodes.patchMetadata(node, { labels: { [label]: null } });
  await saveJournal(context.api, agent, { behind: rollout.behindBefore });
}

/** Puts the DaemonSet back as it was. The rollout ends only if all its nodes are back too. */
export async function restoreOrigin(parts: LiveRun["parts"]): Promise<void> {
  const { context, rollout, pods } = parts;
  const { api } = context;
  const { origin } = rollout;
  if (origin) await restore(api, origin, rollout.originWasEdited);
  if (rollout.moved.length > 0) return;

  if (origin) await pruneConfigMaps(api, origin, [origin.spec?.template ?? {}]);
  else await deleteDaemonSet(api, pods.agent.daemonSet);
  await endRolledBack(parts, pods.agent.name, rollout);
}
