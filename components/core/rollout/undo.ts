// Rolling back an unfinished rollout, because the stack has returned to where the rollout began.
import { agentOf, liveAgent } from "../../../cluster/state/agents";
import { journalAmong, nodesOf, type Rollout } from "../../../cluster/state/journal";
import { namesOf } from "../../../cluster/state/nodes";
import type { Undo } from "../../../cluster/steps/rollout";
import { listOf } from "../../../cluster/wording";
import type { PlanContext } from "../plan/context";
import { policyFor, withGateFor } from "../plan/policy";

/** Whether the stack asks again for what a rollout set out from. */
export function isReverted({ origin, originWasEdited, target }: Rollout, wanted: string | undefined): boolean {
  return !originWasEdited && wanted === agentOf(origin)?.revision && wanted !== target;
}

/** Rolls back the agent's rollout, if one is under way. */
export function planUndo(name: string, context: PlanContext): Undo | undefined {
  const { facts, diagnostics } = context;
  const { rollout } = journalAmong(facts.configMaps, name);
  const live = liveAgent(facts, name);
  if (!rollout) return undefined;
  if (context.rollout.stopAfterWave === 0) {
    diagnostics.warn(`${name}: the unfinished rollout is not rolled back, because weft:rollout.stopAfterWave is 0.`);
    return undefined;
  }

  const touched = new Set(nodesOf(rollout.moved));
  const moved = facts.nodes.filter((node) => touched.has(node.name));
  const down = namesOf(moved.filter(({ health }) => health === "down"));
  const reachable = namesOf(moved.filter(({ health }) => health !== "down"));
  if (down.length > 0) {
    diagnostics.warn(`${name}: cannot be rolled back on ${listOf(down)} (it is down; due when it returns).`);
  }
  const isBack = !rollout.origin || live?.revision === agentOf(rollout.origin)?.revision;
  if (isBack && moved.length > 0 && reachable.length === 0) return undefined;
  diagnostics.announce(
    `${name}: the unfinished rollout is rolled back; restarts on ${listOf(reachable) || "no node"}.`,
    { kind: "rollBack", subject: name, nodes: reachable },
  );
  return { agent: name, origin: agentOf(rollout.origin)?.revision, policy: withGateFor(policyFor(context), context) };
}
