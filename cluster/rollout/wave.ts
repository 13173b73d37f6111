// One wave of a rollout: its preparation, and the pause or rollback after a failure.
import { describeByNode, Failure, failuresDetailed } from "../failure";
import { AgentPods } from "../nodes/agent-pods";
import { agentOf } from "../state/agents";
import type { Change } from "../state/change";
import { nodesOf, saveJournal } from "../state/journal";
import { count, firstLine, listOf } from "../wording";
import { cordonedFor } from "./drain";
import { completeRollout, restoreOrigin, withdrawChange } from "./finish";
import { type LiveRun, openRun, type RolloutTools } from "./live-run";
import { describeRollback } from "./messages";
import { preflight } from "./preflight";
import { hasFailedOn, rollBack, type RollbackResult } from "./roll-back";
import { Halted, progressOf, recheck, rollForward, skipUnchecked } from "./roll-forward";
import { findOutdatedNodes, isHeldBack, type RolloutStart, writeChange } from "./start";
import { strategyOf } from "./strategies";

interface RolloutFailure {
  readonly cause: string;
  readonly nodes: readonly string[];
  /** The nodes that have been changed have not failed. */
  readonly isHalt?: boolean;
}

/** Turns an error that is no node's fault into a `RolloutFailure` too. An interruption is thrown. */
async function failureOf(
  signal: AbortSignal,
  work: () => Promise<RolloutFailure | undefined>,
): Promise<RolloutFailure | undefined> {
  try {
    return await work();
  } catch (error) {
    if (signal.aborted || !(error instanceof Failure)) throw error;
    return { cause: error.message, nodes: [], isHalt: error instanceof Halted };
  }
}

export async function rollBackAll(run: LiveRun, failed: readonly string[]): Promise<RollbackResult> {
  const { rollout, pods } = run.parts;
  // A pod that started for any other reason during the rollout, as on a new node, has the change too.
  const touched = new Set(nodesOf(rollout.moved));
  const mode = agentOf(rollout.origin)?.settings.mode ?? "";
  const isStray = (node: string): boolean => !touched.has(node) && !((pods.hashOn(node) ?? "") in rollout.templates);
  const strays = rollout.origin ? pods.nodes.filter(isStray) : [];
  rollout.moved = [...rollout.moved, ...strays.map((node) => run.updater.describe({ node, mode }))];

  const rollback = await rollBack(run, failed);
  const failure = await failureOf(run.signal, async () => {
    // Workloads must not return to a node that the rollback has not mended.
    const cordoned = cordonedFor(pods.agent.name, run.parts.nodes);
    const kept = cordoned.filter((node) => hasFailedOn(rollback, node));
    await run.updater.uncordon(cordoned.filter((node) => !kept.includes(node)));
    if (kept.length > 0) run.report(`still cordoned, since the rollback has failed there: ${listOf(kept)}`);
    await run.parts.traffic.pods.close();
    await restoreOrigin(run.parts);
    return undefined;
  });
  return { ...rollback, obstacle: rollback.obstacle ?? failure?.cause };
}

/** A node that fails after it has passed is put back in flight, or the next run would count it as done. */
async function pause(run: LiveRun, failed: readonly string[]): Promise<string> {
  const { journal } = run;
  const { rollout } = journal;
  const again = rollout.moved.filter(({ node }) => failed.includes(node) && !rollout.inFlight.includes(node));
  journal.behind = [...journal.behind, ...again.map(({ node }) => ({ node, mode: rollout.move.mode }))];
  rollout.inFlight = [...rollout.inFlight, ...nodesOf(again)];
  rollout.ending = "paused";
  await run.save();
  return (
    `The rollout is paused, as weft:rollout.onFailure asks. On the change: ${nodesOf(rollout.moved).sort().join(", ")}.\n` +
    "`pulumi up` tries to go on; with the earlier settings, it rolls these nodes back."
  );
}

async function fail(run: LiveRun, { cause, nodes }: RolloutFailure): Promise<never> {
  const { policy, rollout, pods } = run.parts;
  const outcome =
    policy.onFailure === "pause" && rollout.moved.length > 0
      ? await pause(run, nodes)
      : describeRollback(pods.agent.name, await rollBackAll(run, nodes), rollout);
  throw new Failure(`${cause}\n${outcome}`);
}

function hasPassedAnywhere({ journal: { behind, rollout } }: LiveRun): boolean {
  const waiting = new Set([...nodesOf(behind), ...rollout.soaking]);
  return rollout.moved.some(({ node }) => !waiting.has(node));
}

/** An interrupted step rolls back a change that no node has passed. Any other is left for the next run to decide on. */
async function unlessInterrupted<T>(run: LiveRun, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    const { parts } = run;
    const { rollout, pods, lockLost } = parts;
    if (!run.signal.aborted || lockLost.aborted || hasPassedAnywhere(run)) throw error;
    run.report("interrupted before any node has passed; rolling the change back");
    const rollback = await rollBackAll(await openRun({ ...parts, interrupted: lockLost }, pods.agent.daemonSet), []);
    throw new Failure(`The step was interrupted.\n${describeRollback(pods.agent.name, rollback, rollout)}`);
  }
}

/**
 * Runs the preflight, and only then writes a new template, since any pod that is replaced from then on starts from it.
 * Returns nothing if the template is held back.
 */
export async function prepareRun(
  tools: RolloutTools,
  change: Change,
  start: RolloutStart,
  lastWave: number,
): Promise<LiveRun | undefined> {
  const { context, journal, rollout, interrupted } = tools;
  const live = agentOf(start.daemonSet);
  const isDue = (name: string): boolean => journal.behind.some(({ node }) => node === name);
  const write = async (): Promise<LiveRun> => {
    try {
      const written = await openRun(tools, await writeChange(tools, change, start));
      journal.behind = findOutdatedNodes(journal, start, written.parts.pods, written.hash);
      await written.save();
      return written;
    } catch (error) {
      // If this fails too, a later run can roll back from the journal.
      if (live) await withdrawChange(context.api, change.agent, start).catch(() => undefined);
      throw error;
    }
  };
  // Writing the template that the DaemonSet has anyway only undoes an edit, and shows which pods are due.
  const early = live?.revision === rollout.target ? await write() : undefined;
  const check = (): Promise<RolloutFailure | undefined> =>
    failureOf(interrupted, async () => {
      const pods = early?.parts.pods ?? (live && (await AgentPods.follow(context, live)));
      const unchecked = await preflight(tools, change, pods);
      const canTest = rollout.baselines.some(({ node }) => !unchecked.has(node) && isDue(node));
      if (!early && unchecked.size > 0 && !canTest) {
        return { cause: `${change.agent} cannot be checked on any node.\n${describeByNode(unchecked)}`, nodes: [] };
      }
      skipUnchecked({ journal: { ...journal, rollout }, report: context.report }, unchecked);
      return undefined;
    });
  const failure = await (early ? unlessInterrupted(early, check) : check());

  if (!failure) {
    interrupted.throwIfAborted();
    if (!early && !isHeldBack(change, lastWave, live !== undefined)) return write();
    if (!early) rollout.ending = "staged";
    await saveJournal(context.api, change.agent, journal);
    return early;
  }
  if (live && rollout.inFlight.length > 0) return fail(early ?? (await openRun(tools, live.daemonSet)), failure);
  if (early && rollout.moved.length === 0) return fail(early, failure);
  // The nodes that an earlier run has changed have not failed, so they keep the change.
  if (early) await withdrawChange(context.api, change.agent, start);
  const state = rollout.moved.length > 0 ? "the rollout has not advanced" : "the change was not written";
  throw new Failure(`${failure.cause}\nNo pod was stopped, and ${state}.`);
}

async function rollToEndOfWave(run: LiveRun, number: number, isLast: boolean): Promise<RolloutFailure | undefined> {
  const { rollout, pods } = run.parts;
  let failures = await rollForward(run, number);
  if (failures.size === 0 && number > 0 && (isLast || progressOf(run).pending.length === 0)) {
    const { done } = progressOf(run);
    if (
      !hasPassedAnywhere(run) &&
      run.journal.behind.length > 0 &&
      agentOf(rollout.origin)?.revision !== rollout.target
    ) {
      return { cause: `No node could take the change to ${pods.agent.name}, so nothing has tested it.`, nodes: [] };
    }
    if (done.length > 0 && run.policy.gate === "traffic") run.report(`checking ${count(done.length, "node")} again`);
    failures = await recheck(run);
  }
  if (failures.size === 0) return undefined;
  await run.recordEvents(
    "AgentChangeFailed",
    [...failures].map(([node, reason]) => [node, `revision ${rollout.target} has failed: ${firstLine(reason)}`]),
  );
  const heading = `The change to ${pods.agent.name} failed on ${count(failures.size, "node")}.`;
  const detailed = new Map(failures);
  for (const [node, reason] of [...failures].slice(0, failuresDetailed)) {
    detailed.set(node, await pods.withLog(node, reason));
  }
  return { cause: `${heading}\n${describeByNode(detailed)}`, nodes: [...failures.keys()] };
}

/** @param isLast No other wave follows in this run. */
export async function runWave(run: LiveRun, number: number, isLast: boolean): Promise<void> {
  const { rollout, pods, traffic } = run.parts;
  await unlessInterrupted(run, async () => {
    const failure = await failureOf(run.signal, () => rollToEndOfWave(run, number, isLast));
    if (failure?.isHalt && hasPassedAnywhere(run)) {
      rollout.ending = "blocked";
      await run.save();
      throw new Failure(`${failure.cause}\nThe rollout has stopped here, and the next \`pulumi up\` resumes it.`);
    }
    if (failure) await fail(run, failure);
  });

  const { pending } = progressOf(run);
  const isDone = pending.length + rollout.soaking.length === 0 && (number > 0 || rollout.moved.length === 0);
  if (isLast || isDone) await traffic.pods.close();
  if (!isDone) {
    run.report(`${count(pending.length, "node")} to go after wave ${number}`);
    if (isLast) {
      rollout.ending = "staged";
      await run.save();
    }
  } else if (!strategyOf(rollout.move).keepsAgent || rollout.moved.length === 0) {
    await completeRollout(run.parts, pods.agent, run.journal);
  } else {
    rollout.isDone = true;
    await run.save();
  }
}
