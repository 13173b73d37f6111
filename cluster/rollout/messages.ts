import { type Api, hasStatus } from "../api/client";
import { describeByNode, Failure, groupByMessage } from "../failure";
import { labels } from "../names";
import { nameOf } from "../nodes/host-jobs";
import { journalAmong, listJournals, nodesOf, type Rollout } from "../state/journal";
import { count, indent, listOf } from "../wording";
import type { RollbackResult } from "./roll-back";

export function isFullyRolledBack({ failing, stuck, left, obstacle }: RollbackResult): boolean {
  return failing.size + stuck.size + left.length === 0 && obstacle === undefined;
}

export function describeRollback(agent: string, rollback: RollbackResult, { origin, move }: Rollout): string {
  const { restored, failing, stuck, left, obstacle } = rollback;
  const earlier = move.handover && !origin ? nameOf(move.handover) : `the earlier ${agent}`;
  const what = `${earlier}${move.files.length > 0 ? " and its CNI files" : ""}`;
  const lines = groupByMessage(restored).map(({ nodes, message }) => `Restored ${what} on ${nodes}: ${message}.`);
  if (isFullyRolledBack(rollback)) {
    return restored.size === 0
      ? "No pod was stopped, and the change has been withdrawn."
      : [...lines, `${agent} was not changed on any other node.`].join("\n");
  }

  const section = (heading: string, failures: RollbackResult["failing"]): string[] =>
    failures.size === 0 ? [] : [heading, indent(describeByNode(failures))];
  return [
    `The rollback did not succeed${obstacle === undefined ? "." : `: ${obstacle}`}`,
    ...lines,
    ...section(`Restored ${what}, but it fails:`, failing),
    ...section("Not restored:", stuck),
    ...(left.length > 0 ? [`Still on the change, ${count(left.length, "node")}: ${left.toSorted().join(", ")}.`] : []),
    `${agent} was not changed on any other node.`,
    "Fix the cause, then run `pulumi up` with the earlier settings to finish the rollback.",
  ].join("\n");
}

/** Adds to a failure what the rollouts of other agents have changed, since one run may have several. */
export async function withOtherChanges(api: Api, own: string | undefined, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } catch (error) {
    if (!(error instanceof Failure) || hasStatus(error, 0)) throw error;
    const journals = await listJournals(api).catch(() => []);
    const others = journals.flatMap(({ metadata }) => {
      const agent = metadata?.labels?.[labels.journal] ?? "";
      const changed = agent === own ? [] : nodesOf(journalAmong(journals, agent).rollout?.moved ?? []);
      const remedy = "`pulumi up` with its earlier settings rolls it back.";
      return changed.length > 0
        ? [`${agent} has been changed on ${listOf(changed.sort())}, and stays so. ${remedy}`]
        : [];
    });
    throw others.length > 0 ? new Failure([error.message, ...others].join("\n")) : error;
  }
}
