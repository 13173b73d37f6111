// The walk back: every node that a rollout has touched gets what it ran before.
import { Failure } from "../failure";
import type { Failures } from "../probe/verdict";
import { onEachNode } from "./each-node";
import { type Before, nodesOf } from "./journal";
import { batchSize, reasonToSkip } from "./policy";
import type { Site } from "./site";

/** Where a walk back has left each node. */
export interface Retreat {
  /** Back as they were, each with what the gate said. */
  readonly restored: Map<string, string>;
  /** Back on what they ran, but failing the gate. */
  readonly failing: Failures;
  /** Could not be put back. */
  readonly stuck: Failures;
  /** Not tried, and so still on the change. */
  readonly left: readonly string[];
  /** What stopped the walk, if no node did. */
  readonly obstacle?: string | undefined;
}

async function takeBatchBack(site: Site, batch: readonly [Before, ...Before[]], retreat: Retreat): Promise<void> {
  const { journal, mover, gate, signal, report } = site;
  const { rollout } = journal;
  const names = nodesOf(batch);
  signal.throwIfAborted();
  // If the run dies here, the next one may go either way. A pod that is still the new one may have lost its files by then.
  const isStale = rollout.move.files.length > 0 || undefined;
  journal.behind = [
    ...journal.behind.filter(({ node }) => !names.includes(node)),
    ...batch.map(({ node, mode }) => ({ node, mode, isStale })),
  ];
  rollout.inFlight = [...new Set([...rollout.inFlight, ...names])];
  rollout.isDone = undefined;
  await site.save();

  await mover.prepareBack(batch[0]);
  const stuck = await onEachNode(batch, signal, (before) => mover.back(before));
  for (const [node, reason] of stuck) retreat.stuck.set(node, reason);
  const returned = names.filter((node) => !stuck.has(node));
  for (const node of returned) retreat.failing.set(node, "it was not checked");

  const { passes, failures } = await gate.judge(returned, [], "rollback");
  for (const [node, reason] of failures) retreat.failing.set(node, reason);
  for (const [node, { words }] of passes) {
    retreat.failing.delete(node);
    retreat.restored.set(node, words);
    report(`${node}: restored; ${words}`);
  }
  // Whatever lacks a full pass is probed by the next run.
  await Promise.all(returned.map((node) => mover.record(node, passes.get(node)?.passed ?? "readiness")));
  rollout.moved = rollout.moved.filter(({ node }) => !returned.includes(node));
  rollout.inFlight = rollout.inFlight.filter((node) => !returned.includes(node));
  await site.save();
}

/**
 * Suspect nodes go first, and then the others, the last one first. It stops if a node that worked fails on the way
 * back, since going on would take them all down.
 */
export async function walkBack(site: Site, failed: readonly string[]): Promise<Retreat> {
  const { journal, policy, signal } = site;
  const health = (): Map<string, string> => new Map(site.nodes().map((node) => [node.name, node.health]));
  const present = health();
  journal.rollout.moved = journal.rollout.moved.filter(({ node }) => present.has(node));
  const suspects = new Set([...failed, ...journal.rollout.inFlight]);
  const involved = new Set(nodesOf([...journal.rollout.moved, ...journal.behind]));
  const size = batchSize(
    policy,
    site.nodes().filter((node) => involved.has(node.name) && !reasonToSkip(node, policy)).length,
  );
  const retreat: Retreat = { restored: new Map(), failing: new Map(), stuck: new Map(), left: [] };
  const isBad = (node: string): boolean => retreat.failing.has(node) || retreat.stuck.has(node);
  const waiting = (): Before[] =>
    journal.rollout.moved.filter(({ node }) => !isBad(node) && !retreat.restored.has(node)).reverse();

  try {
    for (;;) {
      const now = health();
      for (const { node } of waiting()) if ((now.get(node) ?? "down") === "down") retreat.stuck.set(node, "it is down");
      const urgent = waiting().filter(({ node }) => suspects.has(node));
      const [first, ...others] = urgent.length > 0 ? urgent : waiting();
      if (!first) break;
      const batch = [first, ...others.filter(({ hash }) => hash === first.hash).slice(0, size - 1)] as const;
      await takeBatchBack(site, batch, retreat);
      if (urgent.length === 0 && nodesOf(batch).some(isBad)) break;
    }
    return { ...retreat, left: nodesOf(waiting()) };
  } catch (error) {
    if (signal.aborted || !(error instanceof Failure)) throw error;
    for (const node of journal.rollout.inFlight) if (!isBad(node)) retreat.stuck.set(node, "its state is not known");
    return { ...retreat, left: nodesOf(waiting()), obstacle: error.message };
  }
}
