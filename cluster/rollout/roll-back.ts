// Rolling back: every node that a rollout has touched gets what it ran before.
import { Countdown } from "../countdown";
import { Failure, type Failures } from "../failure";
import { onEachNode } from "../nodes/each-node";
import { nodesOf, type PreviousNodeState } from "../state/journal";
import { firstLine } from "../wording";
import { batchSize, reasonToSkip } from "./policy";
import type { RolloutRun } from "./run";

/** The state in which a rollback has left each node. */
export interface RollbackResult {
  /** The nodes that were rolled back and have passed, each with the gate's message. */
  readonly restored: Map<string, string>;
  /** The nodes that were rolled back, but fail the gate. */
  readonly failing: Failures;
  /** The nodes that could not be rolled back. */
  readonly stuck: Failures;
  /** The nodes that were not tried, and so still run the change. */
  readonly left: readonly string[];
  /** The error that stopped the rollback, if it was no node's. */
  readonly obstacle?: string | undefined;
}

export function hasFailedOn({ failing, stuck }: RollbackResult, node: string): boolean {
  return failing.has(node) || stuck.has(node);
}

async function rollBackBatch(
  run: RolloutRun,
  batch: readonly [PreviousNodeState, ...PreviousNodeState[]],
  rollback: RollbackResult,
): Promise<void> {
  const { journal, updater, gate, signal, report } = run;
  const { rollout } = journal;
  const names = nodesOf(batch);
  signal.throwIfAborted();
  // If the run dies here, the next may roll forward or back. A new pod may have lost its files by then.
  const isStale = rollout.move.files.length > 0 || undefined;
  journal.behind = [
    ...journal.behind.filter(({ node }) => !names.includes(node)),
    ...batch.map(({ node, mode }) => ({ node, mode, isStale })),
  ];
  rollout.inFlight = [...new Set([...rollout.inFlight, ...names])];
  rollout.isDone = undefined;
  await run.save();

  await updater.prepareBack(batch[0]);
  const stuck = await onEachNode(batch, signal, (previous) => updater.back(previous));
  for (const [node, reason] of stuck) rollback.stuck.set(node, reason);
  const returned = names.filter((node) => !stuck.has(node));
  for (const node of returned) rollback.failing.set(node, "it was not checked");

  const { passes, failures } = await gate.judge(returned, [], "rollback");
  for (const [node, reason] of failures) rollback.failing.set(node, reason);
  for (const [node, { words }] of passes) {
    rollback.failing.delete(node);
    rollback.restored.set(node, words);
    report(`${node}: restored; ${words}`);
  }
  await updater.uncordon([...passes.keys()]);
  await run.recordEvents(
    "AgentRolledBack",
    [...passes].map(([node, { words }]) => [node, `rolled back; ${words}`]),
  );
  await run.recordEvents(
    "AgentRollbackFailed",
    [...stuck, ...failures].map(([node, reason]) => [node, `the rollback has failed: ${firstLine(reason)}`]),
  );
  // The next run probes every node that lacks a traffic pass.
  await Promise.all(returned.map((node) => updater.record(node, passes.get(node)?.passed ?? "readiness")));
  rollout.moved = rollout.moved.filter(({ node }) => !returned.includes(node));
  rollout.inFlight = rollout.inFlight.filter((node) => !returned.includes(node));
  await run.save();
}

/**
 * Rolls back the failed and in-flight nodes first, and then the others in reverse order. Stops if a node that worked
 * fails after its rollback, since going on would take them all down.
 */
export async function rollBack(run: RolloutRun, failed: readonly string[]): Promise<RollbackResult> {
  const { journal, policy, signal } = run;
  const health = (): Map<string, string> => new Map(run.nodes().map((node) => [node.name, node.health]));
  const present = health();
  journal.rollout.moved = journal.rollout.moved.filter(({ node }) => present.has(node));
  const suspects = new Set([...failed, ...journal.rollout.inFlight]);
  const involved = new Set(nodesOf([...journal.rollout.moved, ...journal.behind]));
  const reachable = run.nodes().filter((node) => involved.has(node.name) && !reasonToSkip(node, policy));
  const size = batchSize(policy, reachable.length);
  const rollback: RollbackResult = { restored: new Map(), failing: new Map(), stuck: new Map(), left: [] };
  const progress = new Countdown(journal.rollout.moved.length, size);
  const isBad = (node: string): boolean => hasFailedOn(rollback, node);
  const waiting = (): PreviousNodeState[] =>
    journal.rollout.moved.filter(({ node }) => !isBad(node) && !rollback.restored.has(node)).reverse();

  try {
    for (;;) {
      const now = health();
      const down = nodesOf(waiting()).filter((node) => (now.get(node) ?? "down") === "down");
      for (const node of down) rollback.stuck.set(node, "it is down");
      const urgent = waiting().filter(({ node }) => suspects.has(node));
      const [first, ...others] = urgent.length > 0 ? urgent : waiting();
      if (!first) break;
      const batch = [first, ...others.filter(({ hash }) => hash === first.hash).slice(0, size - 1)] as const;
      await rollBackBatch(run, batch, rollback);
      if (progress.total > size) run.report(`rolled back ${progress.after(batch.length)}`);
      if (urgent.length === 0 && nodesOf(batch).some(isBad)) break;
    }
    return { ...rollback, left: nodesOf(waiting()) };
  } catch (error) {
    if (signal.aborted || !(error instanceof Failure)) throw error;
    for (const node of journal.rollout.inFlight) if (!isBad(node)) rollback.stuck.set(node, "its state is not known");
    return { ...rollback, left: nodesOf(waiting()), obstacle: error.message };
  }
}
