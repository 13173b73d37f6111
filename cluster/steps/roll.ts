import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentOf } from "../agents";
import { paths } from "../api/paths";
import { pathOf, wasEdited, writeDaemonSet } from "../daemon-set";
import { Failure } from "../failure";
import { removeLeftovers } from "../leftovers";
import { LiveNodes } from "../live-nodes";
import { withLock } from "../lock";
import { labels } from "../marks";
import { describeByNode, type Failures, failuresDetailed } from "../probe/verdict";
import type { Change } from "../rollout/change";
import { abandon, complete, forget } from "../rollout/closing";
import { nodesOf, readJournal } from "../rollout/journal";
import { type Footing, type LiveSite, openSite } from "../rollout/live-site";
import { describePause, describeRetreat, isWhole } from "../rollout/messages";
import { withoutCurrent, writeChange } from "../rollout/opening";
import type { Policy } from "../rollout/policy";
import { preflight } from "../rollout/preflight";
import { progressOf, walk } from "../rollout/walk";
import { type Retreat, walkBack } from "../rollout/walk-back";
import { scoped } from "../waiting";
import { count } from "../wording";
import type { StepContext } from "./context";

export interface Wave {
  readonly change: Change;
  readonly policy: Policy;
  /** From 1. With 0 the change is written and checked, and no node is moved. */
  readonly number: number;
  /** It is the first of its run, and so writes the change and prepares the nodes. */
  readonly opens: boolean;
}

export interface Undo {
  readonly agent: string;
  readonly policy: Policy;
}

function withFooting(
  outer: StepContext,
  agent: string,
  policy: Policy,
  work: (footing: Footing) => Promise<void>,
): Promise<void> {
  return withLock(outer, ({ signal: interrupted }) =>
    scoped([], async (signal) => {
      const context = { ...outer, signal };
      const { api } = context;
      const [nodes, journal] = await Promise.all([
        LiveNodes.follow(context),
        readJournal(api, agent),
        removeLeftovers(api),
      ]);
      interrupted.throwIfAborted();
      await work({ context, interrupted, policy, nodes, journal });
    }),
  );
}

async function withLogs({ parts: { pods } }: LiveSite, failures: Failures): Promise<Failures> {
  const detailed = new Map(failures);
  for (const [node, reason] of [...failures].slice(0, failuresDetailed)) {
    const log = await pods.logOn(node);
    if (log !== undefined) detailed.set(node, `${reason}\nThe last lines of ${pods.agent.name} there:\n${log}`);
  }
  return detailed;
}

async function takeBack(site: LiveSite, failed: readonly string[]): Promise<Retreat> {
  const { rollout, pods } = site.parts;
  // A pod that started for any other reason during the rollout, as on a new node, has the change too.
  const touched = new Set(nodesOf(rollout.moved));
  const mode = agentOf(rollout.origin)?.settings.mode ?? "";
  const strays = pods.nodes.filter(
    (node) => rollout.origin && !touched.has(node) && !((pods.hashOn(node) ?? "") in rollout.templates),
  );
  rollout.moved = [...rollout.moved, ...strays.map((node) => site.mover.describe({ node, mode }))];

  const retreat = await walkBack(site, failed);
  try {
    await site.traffic.close();
    await abandon(site.parts);
    return retreat;
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { ...retreat, obstacle: retreat.obstacle ?? error.message };
  }
}

/** Returns what went wrong, if anything did, and the nodes on which it did. */
async function advance(
  site: LiveSite,
  { change, number, opens }: Wave,
): Promise<{ cause: string; nodes: string[] } | undefined> {
  try {
    const unfit = opens ? await preflight(site.parts, change, site.journal, site.traffic) : new Map<string, string>();
    if (unfit.size > 0) return { cause: `${change.agent} cannot be changed.\n${describeByNode(unfit)}`, nodes: [] };
    if (opens) await site.save();
    const failures = await walk(site, number);
    if (failures.size === 0) return undefined;
    const heading = `The change to ${change.agent} failed on ${count(failures.size, "node")}.`;
    return { cause: `${heading}\n${describeByNode(await withLogs(site, failures))}`, nodes: [...failures.keys()] };
  } catch (error) {
    if (site.signal.aborted || !(error instanceof Failure)) throw error;
    return { cause: error.message, nodes: [] };
  }
}

async function runWave(site: LiveSite, input: Wave): Promise<void> {
  const { change, policy, number } = input;
  const { rollout } = site.journal;
  const failure = await advance(site, input);
  if (!failure) {
    await site.traffic.close();
    const { pending } = progressOf(site);
    if (pending.length + rollout.soaking.length === 0) await complete(site.parts, site.journal);
    else site.report(`${count(pending.length, "node")} to go after wave ${number}`);
    return;
  }

  if (policy.onFailure === "pause" && rollout.moved.length > 0) {
    throw new Failure(`${failure.cause}\n${describePause(nodesOf(rollout.moved))}`);
  }
  const retreat = await takeBack(site, failure.nodes);
  throw new Failure(`${failure.cause}\n${describeRetreat(change.agent, retreat, rollout.move.files.length > 0)}`);
}

async function onSite(site: LiveSite, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } finally {
    // If this fails the next step sweeps up, and the outcome of the work matters more.
    await site.traffic.close().catch(() => undefined);
  }
}

/** One wave of a rollout. If it fails, the whole rollout is taken back. */
export function wave(outer: StepContext, input: Wave): Promise<void> {
  const { change, policy, opens } = input;
  return withFooting(outer, change.agent, policy, async (footing) => {
    const { context, journal, nodes } = footing;
    const presumed = opens ? await writeChange(context, change, journal, nodes) : [];
    const live = await context.api.find<V1DaemonSet>(pathOf(change.daemonSet));
    // An earlier wave may have had nothing left for this one.
    if (!live && !journal.rollout && change.move.removes) return;
    if (!live || wasEdited(live) || agentOf(live)?.revision !== agentOf(change.daemonSet)?.revision) {
      throw new Failure(`Someone has changed ${change.agent} during this run. Run \`pulumi up\` again.`);
    }
    if (!journal.rollout) return;

    const site = await openSite(footing, journal.rollout, live);
    journal.behind = withoutCurrent(journal, presumed, site.parts.pods, site.hash);
    await onSite(site, () => runWave(site, input));
  });
}

/** Takes back a rollout that is under way, because the stack has returned to where it began. */
export function undo(outer: StepContext, { agent, policy }: Undo): Promise<void> {
  return withFooting(outer, agent, policy, async (footing) => {
    const { api } = footing.context;
    const { rollout } = footing.journal;
    if (!rollout) return;
    const { items } = await api.list<V1DaemonSet>(paths.daemonSets(), { labelSelector: `${labels.agent}=${agent}` });
    const live = items[0] ?? (rollout.origin && (await writeDaemonSet(api, rollout.origin)));
    if (!live) {
      if (rollout.moved.length === 0) return forget(footing, agent, rollout);
      throw new Failure(
        `The DaemonSet of ${agent} was deleted during its handover. Put the handover back in the stack.`,
      );
    }
    const site = await openSite(footing, rollout, live);
    await onSite(site, async () => {
      const retreat = await takeBack(site, []);
      const outcome = describeRetreat(agent, retreat, rollout.move.files.length > 0);
      if (!isWhole(retreat)) throw new Failure(outcome);
      site.report(outcome);
    });
  });
}
