// A run that removes one of the two plugins: the old one to finish the migration, or the new one to give it up.
import { cniJob } from "../../../cluster/migration/cni";
import { agentOf } from "../../../cluster/state/agents";
import { type MigrationRecord, type Sides, usersOf } from "../../../cluster/state/migration";
import { isLinux, namesOf } from "../../../cluster/state/nodes";
import type { SideRemoval } from "../../../cluster/steps/migration-end";
import { notCleaned, runsPods, uncleaned } from "../../../cluster/uninstall/progress";
import { count, listOf } from "../../../cluster/wording";
import { settingPath } from "../../core/config/diagnostics";
import type { PlanContext } from "../../core/plan/context";
import { networkOf } from "../../core/plan/known-networks";
import { jobOptions } from "../../core/plan/policy";
import { migratedTo } from "../../core/plan/ranges";
import { hostJob } from "../../core/uninstall/inventory";
import type { StackSettings } from "../settings";
import type { MigrationPlan, Phase } from "./phase";

function refuseWhileInUse(record: MigrationRecord, side: keyof Sides, { facts, diagnostics }: PlanContext): void {
  const { plugin } = record[side];
  const users = usersOf(side, record, facts.nodes);
  if (users.length === 0) return;
  const reason = `These nodes are still on ${plugin}: ${listOf(users)}.`;
  diagnostics.refuse(
    side === "to"
      ? {
          path: settingPath("migration", "state"),
          value: "removed",
          reason,
          remedy: "First move them back, in a run with `nodes: 0` and without this setting.",
        }
      : {
          path: settingPath("network", "plugin"),
          value: record.to.plugin,
          reason,
          remedy: `Keep \`plugin: ${plugin}\` and weft:migration, and first move them with \`nodes: 100%\`.`,
        },
  );
}

function announce(
  { from, to }: Sides,
  side: keyof Sides,
  stack: StackSettings,
  { facts, diagnostics }: PlanContext,
): void {
  const cleaned = `is uninstalled, and cleaned off ${count(facts.nodes.filter(isLinux).length, "node")}`;
  if (side === "to") {
    diagnostics.announce(`migration: ${to.plugin} ${cleaned}. No pod uses it.`, {
      kind: "uninstall",
      subject: to.plugin,
    });
    return;
  }
  diagnostics.warn(
    `migration: finishing cannot be undone. ${from.plugin} ${cleaned}, and policies hold with no exception. ` +
      `The pod range becomes ${to.ranges.join(" and ")}; the control plane's own setting and the Nodes' blocks stay.`,
    { kind: "finishMigration", subject: from.plugin, cannotBeUndone: true },
  );
  if (!stack.kubeProxy) {
    diagnostics.warn("kube-proxy keeps the pod range that it has, because the stack has no weft:kubeProxy.");
  }
}

/** Plans from the cluster as it is once that side has gone. */
function without(record: MigrationRecord, side: keyof Sides, found: PlanContext): PlanContext {
  const { plugin, agents } = record.removals[side];
  const { facts } = found;
  const daemonSets = facts.daemonSets.filter(
    (each) => networkOf(each)?.toLowerCase() !== plugin && !agents.includes(agentOf(each)?.name ?? ""),
  );
  const ranges = side === "from" ? migratedTo(record.to.ranges, found) : found.ranges;
  return { ...found, facts: { ...facts, daemonSets }, ranges };
}

function planEnding(record: MigrationRecord, side: keyof Sides, context: PlanContext): MigrationPlan {
  const removal = record.removals[side];
  const options = jobOptions(context);
  const work: SideRemoval = {
    ...options,
    side,
    check: hostJob("check", removal, options),
    clean: [
      hostJob("clean", removal, options, { keepsPods: true }),
      ...(side === "from" ? [cniJob("finish", options.image, record)] : []),
    ],
  };
  const left = uncleaned(removal, context.facts.nodes);
  const down = left.filter((node) => !runsPods(node) && !context.leaving.includes(node.name));
  if (down.length > 0) {
    context.diagnostics.warn(`${removal.plugin}: ${notCleaned(namesOf(down))}.`);
  }
  const isDue = removal.stage === "objects" || left.some(runsPods);
  return { plugins: [], removal: isDue ? work : undefined, closes: down.length === 0 };
}

export function endingPhase(
  stack: StackSettings,
  record: MigrationRecord,
  side: keyof Sides,
  found: PlanContext,
): Phase {
  const { rollout, diagnostics } = found;
  const context = without(record, side, found);
  const role = side === "from" ? { takenPorts: record.from.udpPorts } : {};
  const phase = { context, role, proxyRanges: context.ranges };
  if (record.removing) diagnostics.warn(`migration: the removal of ${record[side].plugin} goes on.`);
  else {
    refuseWhileInUse(record, side, found);
    // A pipeline's canary must not do what only its approved run may.
    if ((rollout.stopAfterWave ?? Infinity) < rollout.waves.length) {
      diagnostics.warn(
        `migration: ${record[side].plugin} is not removed in this run, and no agent restarts, because weft:rollout.stopAfterWave is set and a removal has no waves.`,
      );
      return {
        ...phase,
        context: { ...context, rollout: { ...rollout, stopAfterWave: 0 } },
        plan: () => ({ plugins: [] }),
      };
    }
    announce(record, side, stack, found);
  }
  return { ...phase, plan: (_chosen, planning) => planEnding(record, side, planning) };
}
