// Rolling forward: wave by wave, and within a wave, batch by batch.
import { describeProgress } from "../countdown";
import { describeByNode, Failure, type Failures } from "../failure";
import { onEachNode } from "../nodes/each-node";
import { nodesOf, type OutdatedNode } from "../state/journal";
import { isUnverified, namesOf } from "../state/nodes";
import { waitFor } from "../waiting";
import { count, listOf } from "../wording";
import { lackedTraffic } from "./baseline";
import { batchSize, inOrder, reasonToSkip, waveGoals } from "./policy";
import type { RolloutRun } from "./run";

/** The rollout cannot go on, but the nodes that it has changed have not failed. */
export class Halted extends Failure {}

interface Progress {
  readonly done: string[];
  /** In the order in which the nodes will be changed. */
  readonly pending: OutdatedNode[];
}

export function progressOf({ journal, policy, updater, nodes }: RolloutRun): Progress {
  const { moved, baselines, inFlight } = journal.rollout;
  const behind = new Map(journal.behind.map((outdated) => [outdated.node, outdated]));
  const touched = new Set(nodesOf(moved));
  const checked = new Map(baselines.filter(({ isSkipped }) => !isSkipped).map((each) => [each.node, each]));
  const reachable = nodes().filter((node) => !reasonToSkip(node, policy));
  const done = namesOf(reachable).filter((name) => touched.has(name) && !behind.has(name));
  const works = (name: string): boolean => !lackedTraffic(checked.get(name) ?? { node: name, failed: [] });
  const order = inOrder(
    reachable.filter(({ name }) => checked.has(name)),
    (name) => inFlight.includes(name),
    (name) => policy.canary.includes(name),
    // Only a node that works can show that a change keeps it working.
    (name) => done.length > 0 || works(name),
    // A node that is out of service already goes before one that would add to their number.
    (name) => !updater.isReady(name),
    works,
    (name) => !checked.get(name)?.hasWebhook,
  );
  return { done, pending: order.flatMap((name) => behind.get(name) ?? []) };
}

/** Takes these nodes out of this run. They stay outdated, and so are due in the next. */
export function skipUnchecked(
  { journal: { rollout }, report }: Pick<RolloutRun, "journal" | "report">,
  unchecked: Failures,
): void {
  const isSkipped = (node: string): boolean => unchecked.has(node) && !rollout.inFlight.includes(node);
  rollout.baselines = rollout.baselines.map((each) => (isSkipped(each.node) ? { ...each, isSkipped: true } : each));
  for (const [node, reason] of unchecked) {
    report(`${node}: skipped, since it cannot be checked (${reason}); it keeps its pod, and is due in the next run`);
  }
}

/** Changed nodes that are down. The change may be the cause, so skipping them could take down more in each batch. */
function changedAndDown({ journal, policy, nodes }: RolloutRun): Failures {
  const { moved, inFlight } = journal.rollout;
  const changed = new Set([...nodesOf(moved), ...inFlight]);
  const lost = nodes().filter((node) => changed.has(node.name) && reasonToSkip(node, policy) === "down");
  const when = (name: string): string => (inFlight.includes(name) ? "in the middle of" : "since");
  const remedy = "Bring it back, or name it in weft:rollout.exclude";
  return new Map(lost.map(({ name }) => [name, `it has gone down ${when(name)} its change. ${remedy}`]));
}

/** A drain that is blocked is no fault of the change, so it ends the run with these nodes unchanged and uncordoned. */
async function drainBatch({ journal, updater }: RolloutRun, names: readonly string[]): Promise<void> {
  let blocked: Failures | undefined;
  try {
    blocked = await updater.drain(names);
  } finally {
    if (blocked?.size !== 0) await updater.uncordon(names.filter((node) => !journal.rollout.inFlight.includes(node)));
  }
  if (blocked.size === 0) return;
  throw new Halted(
    `${count(blocked.size, "node")} could not be drained.\n${describeByNode(blocked)}\n` +
      "Make room for those pods, raise weft:rollout.drainTimeout, or name the node in weft:rollout.exclude.",
  );
}

/** For all waves that are left, with their soaks, if each batch takes this long. */
export function timeLeftMs(
  { policy }: Pick<RolloutRun, "policy">,
  all: string[],
  done: number,
  batchMs: number,
): number {
  const size = batchSize(policy, all.length);
  const goals = waveGoals(policy, all);
  const waves = goals.flatMap((goal, index) => {
    const start = goals[index - 1] ?? 0;
    return goal > start && goal >= done
      ? Math.ceil((goal - Math.max(start, done)) / size) * batchMs + policy.soakMs
      : [];
  });
  return waves.reduce((sum, ms) => sum + ms, 0);
}

async function moveBatch(
  run: RolloutRun,
  batch: readonly OutdatedNode[],
  { done, pending }: Progress,
): Promise<Failures> {
  const { journal, updater, gate, signal, report } = run;
  const { rollout } = journal;
  const [names, began] = [nodesOf(batch), Date.now()];
  const unchecked = await gate.prepare(names.filter((node) => !rollout.inFlight.includes(node)));
  const crashes = await gate.watch(done, 0);
  if (crashes.size > 0) return crashes;
  if (unchecked.size > 0) {
    skipUnchecked(run, unchecked);
    await run.save();
    return new Map();
  }
  signal.throwIfAborted();
  await drainBatch(run, names);

  // The journal is saved first, so that a later run knows these nodes' previous state whatever happens next.
  const known = new Map(rollout.moved.map((previous) => [previous.node, previous]));
  const moves = batch.map((from) => ({
    node: from.node,
    from,
    previous: known.get(from.node) ?? updater.describe(from),
  }));
  rollout.moved = [...rollout.moved, ...moves.filter(({ node }) => !known.has(node)).map(({ previous }) => previous)];
  rollout.inFlight = [...new Set([...rollout.inFlight, ...names])];
  await run.save();
  await run.recordEvents(
    "AgentChanging",
    names.map((node) => [node, `changing to revision ${rollout.target}`]),
  );

  const errors = await onEachNode(moves, signal, ({ previous, from }) => updater.forward(previous, from));
  if (errors.size > 0) return errors;
  const { passes, failures } = await gate.judge(names, [...done, ...names], done.length > 0 ? "later" : "canary");
  if (failures.size > 0) return failures;
  const passing = moves.filter(({ node }) => passes.has(node));
  const unfinished = await onEachNode(passing, signal, ({ previous }) => updater.conclude(previous));
  if (unfinished.size > 0) return unfinished;

  await Promise.all([...passes].map(([node, { passed }]) => updater.record(node, passed)));
  await updater.uncordon([...passes.keys()]);
  journal.behind = journal.behind.filter(({ node }) => !passes.has(node));
  rollout.inFlight = rollout.inFlight.filter((node) => !passes.has(node));
  if (run.policy.soakMs > 0 || run.policy.checks?.length) rollout.soaking = [...rollout.soaking, ...passes.keys()];
  await run.save();
  await run.recordEvents(
    "AgentChanged",
    [...passes].map(([node, { words }]) => [node, `at revision ${rollout.target}; ${words}`]),
  );
  const total = done.length + pending.length;
  const leftMs = timeLeftMs(run, [...done, ...nodesOf(pending)], done.length + passes.size, Date.now() - began);
  let position = done.length;
  for (const [node, { words }] of passes) {
    report(`${node}: ${words} ${describeProgress(++position, total, leftMs)}`);
  }
  return failures;
}

/** Checks nodes again that have passed, since a fault may show late. */
export async function recheck(run: RolloutRun, nodes = progressOf(run).done): Promise<Failures> {
  if (nodes.length === 0) return new Map();
  const { passes, failures } = await run.gate.judge(nodes, progressOf(run).done, "recheck");
  const missed = nodes.filter((node) => !passes.has(node));
  if (failures.size === 0 && missed.length > 0) {
    run.report(`${listOf(missed)} could not be checked again, and is left to the run's last probe`);
    await Promise.all(missed.map((node) => run.updater.record(node, "readiness")));
  }
  return failures.size > 0 ? failures : changedAndDown(run);
}

async function endWave(run: RolloutRun): Promise<Failures> {
  const { journal, policy, gate, report } = run;
  if (journal.rollout.soaking.length === 0) return new Map();
  const { done } = progressOf(run);
  const soaking = done.filter((node) => journal.rollout.soaking.includes(node));
  if (soaking.length > 0 && policy.soakMs > 0) {
    report(`watching ${listOf(soaking)} for ${policy.soakMs / 1000} s`);
    const crashes = await gate.watch(done, policy.soakMs);
    const failures = crashes.size > 0 ? crashes : await recheck(run, soaking);
    if (failures.size > 0) return failures;
  }
  await gate.requireUserChecks();
  journal.rollout.soaking = [];
  await run.save();
  return new Map();
}

/** The nodes that take workloads, and whose agent is down while they are up. */
function agentsDown({ policy, updater, nodes }: RolloutRun): string[] {
  return namesOf(
    nodes().filter((node) => !reasonToSkip(node, policy) && !isUnverified(node) && updater.isAgentDown(node.name)),
  );
}

/**
 * The next nodes to change, so that at most `maxUnavailable` are out of service in all. Nodes that are down never
 * shrink a batch below one node: they may never return, and must not hold up an urgent change.
 */
function nextBatch(run: RolloutRun, { done, pending }: Progress, limit: number): OutdatedNode[] {
  const { policy, journal } = run;
  const lost = run.nodes().filter((node) => reasonToSkip(node, policy) === "down").length;
  const size = Math.max(1, batchSize(policy, done.length + pending.length) - lost);
  const unavailable = new Set(agentsDown(run));
  let room = size - unavailable.size;
  const fits = ({ node }: OutdatedNode): boolean => unavailable.has(node) || room-- > 0;
  // The nodes that an earlier run left in flight go first, whichever wave they belonged to.
  const inFlight = pending.filter(({ node }) => journal.rollout.inFlight.includes(node));
  return inFlight.length > 0
    ? inFlight.slice(0, size)
    : pending.filter(fits).slice(0, Math.max(0, Math.min(size, limit)));
}

/** Waits until enough agents are Ready for a batch. A changed one that stays down counts as a failure. */
async function awaitRoom(run: RolloutRun, limit: number): Promise<Failures> {
  const { policy, signal, report } = run;
  const { done } = progressOf(run);
  // Before the canary has passed, waiting would leave an untested template in the DaemonSet.
  const timeoutMs = done.length > 0 ? policy.probe.timeoutSeconds * 1000 : 0;
  if (timeoutMs > 0) {
    report(`waiting for the agent on ${listOf(agentsDown(run))}, which counts against maxUnavailable`);
  }
  if (await waitFor(() => nextBatch(run, progressOf(run), limit).length > 0, { timeoutMs, signal })) return new Map();
  const down = agentsDown(run);
  const changed = down.filter((node) => done.includes(node));
  if (changed.length > 0) return new Map(changed.map((node) => [node, "its agent has passed, but is no longer Ready"]));
  throw new Halted(
    `The agent is not Ready on ${listOf(down)}, and ${count(down.length, "node")} out of service leaves no room within ` +
      "weft:rollout.maxUnavailable.\nFix the agent there, name the node in weft:rollout.exclude, or raise maxUnavailable.",
  );
}

async function rollWave(run: RolloutRun, index: number): Promise<Failures> {
  const { policy } = run;
  for (;;) {
    const lost = changedAndDown(run);
    if (lost.size > 0) return lost;
    const progress = progressOf(run);
    const all = [...progress.done, ...nodesOf(progress.pending)];
    const wanted = (waveGoals(policy, all)[index] ?? all.length) - progress.done.length;
    const batch = nextBatch(run, progress, wanted);
    if (batch.length === 0 && (wanted <= 0 || progress.pending.length === 0)) return endWave(run);
    const failures = await (batch.length > 0 ? moveBatch(run, batch, progress) : awaitRoom(run, wanted));
    if (failures.size > 0) return failures;
  }
}

/** Rolls to the end of a wave, counted from 1, after any unfinished earlier one. Stops at the first failure. */
export async function rollForward(run: RolloutRun, lastWave: number): Promise<Failures> {
  for (let index = 0; index < lastWave; index++) {
    const failures = await rollWave(run, index);
    if (failures.size > 0) return failures;
  }
  return new Map();
}
