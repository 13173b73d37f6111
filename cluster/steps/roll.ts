import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentOf } from "../agents";
import { paths } from "../api/paths";
import { deleteConfigMaps } from "../config-maps";
import { pathOf, wasEdited, writeDaemonSet } from "../daemon-set";
import { unrecordedLaggards } from "../drift/lost";
import { Failure } from "../failure";
import { labels } from "../marks";
import type { Change } from "../rollout/change";
import { forget } from "../rollout/closing";
import { prepare, runWave, takeBack } from "../rollout/course";
import { listJournals, readJournal, type Rollout } from "../rollout/journal";
import { type Footing, openSite, openTools, type Tools } from "../rollout/live-site";
import { describeRetreat, isWhole, withOtherChanges } from "../rollout/messages";
import { openRollout } from "../rollout/opening";
import type { Policy } from "../rollout/policy";
import type { StepContext } from "./context";
import { type Sharing, withHold } from "./hold";

export interface Wave {
  readonly change: Change;
  readonly policy: Policy;
  /** From 1. With 0 the nodes are checked, and none is moved. */
  readonly number: number;
  /** It is the first of its run, and so prepares the nodes and writes the change. */
  readonly opens: boolean;
  /** It is the last of its run, and so checks every changed node again and removes the probe's pods. */
  readonly closes: boolean;
}

export interface Undo {
  readonly agent: string;
  /** The revision from before the rollout. A handover may have none. */
  readonly origin?: string | undefined;
  readonly policy: Policy;
}

function withFooting(
  outer: StepContext,
  { agent, policy }: Undo,
  sharing: Sharing,
  work: (footing: Footing) => Promise<void>,
): Promise<void> {
  return withHold(
    outer,
    async (hold) => work({ ...hold, policy, journal: await readJournal(outer.api, agent) }),
    sharing,
  );
}

async function withTools(
  footing: Footing,
  rollout: Rollout,
  daemonSet: V1DaemonSet,
  work: (tools: Tools) => Promise<void>,
): Promise<void> {
  const tools = await openTools(footing, rollout, daemonSet);
  try {
    await work(tools);
  } finally {
    // After a failure the pods go with the lock.
    tools.traffic.pods.disconnect();
  }
}

async function firstWave(footing: Footing, { change, number, closes }: Wave): Promise<void> {
  const opening = await openRollout(footing, change);
  await withTools(footing, opening.rollout, change.daemonSet, async (tools) => {
    const site = await prepare(tools, change, opening, number);
    await (site ? runWave(site, number, closes) : tools.traffic.pods.close());
  });
}

async function hasUnrecordedLaggards({ context, nodes }: Footing, agent: string, live: V1DaemonSet): Promise<boolean> {
  const progress = { nodes: nodes.all, daemonSets: [live], configMaps: await listJournals(context.api) };
  return unrecordedLaggards(progress, agent).length > 0;
}

async function laterWave(footing: Footing, { change, number, closes }: Wave): Promise<void> {
  const { rollout } = footing.journal;
  const live = await footing.context.api.find<V1DaemonSet>(pathOf(change.daemonSet));
  // An earlier wave may have had nothing left for this one.
  if (!live && !rollout && change.move.removes) return;
  if (!live || wasEdited(live) || agentOf(live)?.revision !== agentOf(change.daemonSet)?.revision) {
    throw new Failure(`Someone has changed ${change.agent} during this run. Run \`pulumi up\` again.`);
  }
  if (!rollout && (await hasUnrecordedLaggards(footing, change.agent, live))) {
    throw new Failure(`Someone has deleted the journal of ${change.agent} during this run. Run \`pulumi up\` again.`);
  }
  if (!rollout || rollout.isDone) return;
  await withTools(footing, rollout, live, async (tools) => runWave(await openSite(tools, live), number, closes));
}

/** One wave of a rollout. If it fails, the whole rollout is taken back. The waves of a run share the probe's pods. */
export async function wave(outer: StepContext, input: Wave): Promise<void> {
  const { change, policy, opens, closes } = input;
  const inherits = opens ? undefined : (await readJournal(outer.api, change.agent)).rollout?.id;
  await withOtherChanges(outer.api, change.agent, () =>
    withFooting(outer, { agent: change.agent, policy }, { inherits, passesOn: !closes }, (footing) =>
      opens ? firstWave(footing, input) : laterWave(footing, input),
    ),
  );
}

/** Takes back a rollout that is under way, because the stack has returned to where it began. */
export function undo(context: StepContext, input: Undo): Promise<void> {
  return withOtherChanges(context.api, input.agent, () => rollBack(context, input));
}

function rollBack(outer: StepContext, input: Undo): Promise<void> {
  const { agent } = input;
  return withFooting(outer, input, {}, async (footing) => {
    const { api } = footing.context;
    const { rollout } = footing.journal;
    const { items } = await api.list<V1DaemonSet>(paths.daemonSets(), { labelSelector: `${labels.agent}=${agent}` });
    // A step can outlive its Pulumi, and may have ended the very rollout that this one is to take back.
    if (!rollout && agentOf(items[0])?.revision === input.origin) return;
    if (!rollout) throw new Failure(`Another run has just ended the rollout of ${agent}. Run \`pulumi up\` again.`);
    const live = items[0] ?? (rollout.origin && (await writeDaemonSet(api, rollout.origin)));
    if (!live) {
      if (rollout.moved.length > 0) {
        throw new Failure(
          `The DaemonSet of ${agent} was deleted during its handover. Put the handover back in the stack.`,
        );
      }
      await deleteConfigMaps(api, agent);
      return forget(footing, agent, rollout);
    }
    await withTools(footing, rollout, live, async (tools) => {
      const retreat = await takeBack(await openSite(tools, live), []);
      const outcome = describeRetreat(agent, retreat, rollout);
      if (!isWhole(retreat)) throw new Failure(outcome);
      footing.context.report(outcome);
    });
  });
}
