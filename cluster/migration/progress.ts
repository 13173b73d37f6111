// How far a migration has come.
import { reasonToSkip } from "../rollout/policy";
import type { RolloutStatus } from "../rollout/status";
import type { Progress } from "../state/facts";
import { type Goal, migrationRecord, movingOf, sideOf, type Sides } from "../state/migration";
import { isLinux, namesOf, type NodeFacts } from "../state/nodes";
import { uncleaned } from "../uninstall/progress";

export const endedByAnother = "Another run has just ended the migration. Run `pulumi up` again.";

export function wantedSide(node: string, { nodes }: Pick<Goal, "nodes">): keyof Sides {
  return nodes.includes(node) ? "to" : "from";
}

export function mustMove(node: NodeFacts, sides: Sides, goal: Pick<Goal, "nodes">): boolean {
  return sideOf(node, sides) !== wantedSide(node.name, goal) || movingOf(node) !== undefined;
}

/** A node is updated once it is on the side that the stack wants, or at the end, once it has been cleaned. */
export function migrationStatus({ nodes: all, configMaps }: Progress, exclude: readonly string[]): RolloutStatus {
  const record = migrationRecord.findIn(configMaps);
  const nodes = all.filter(isLinux);
  const left = record?.removing
    ? uncleaned(record.removals[record.removing], nodes)
    : nodes.filter((node) => record && mustMove(node, record, record.goal));
  return {
    complete: left.length === 0 && !record?.removing,
    updated: namesOf(nodes.filter((node) => !left.includes(node))),
    pending: namesOf(left.filter((node) => !reasonToSkip(node, { exclude }))),
    skipped: namesOf(left.filter((node) => reasonToSkip(node, { exclude }))),
  };
}
