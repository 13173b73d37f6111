// Tells from the stack and the cluster's record where a migration stands, and refuses the edits that lead nowhere.
import { arrivalRecords, migrationRecord, type MigrationRecord } from "../../../cluster/state/migration";
import type { MigrationWave, Opening, Preparation } from "../../../cluster/steps/migration";
import type { SideRemoval } from "../../../cluster/steps/migration-end";
import { type Problem, settingPath } from "../../core/config/diagnostics";
import type { PlannedPlugin } from "../../core/contract/plugin";
import { type MigrationRole, neighbourOf } from "../../core/plan/coexistence";
import type { PlanContext } from "../../core/plan/context";
import type { Ranges } from "../../core/plan/ranges";
import type { InspectedStack } from "../inspect";
import { endingPhase } from "./ending";
import { mixedPhase } from "./mixed";

/** A step is `undefined` unless it is due. */
export interface MigrationPlan {
  /** What runs beside the plugin of `weft:network`, in the order in which it is installed. */
  readonly plugins: readonly PlannedPlugin[];
  /** Set while both plugins run. */
  readonly mixed?: {
    readonly resume: MigrationWave | undefined;
    readonly opening: Opening | undefined;
    readonly preparation: Preparation | undefined;
    readonly waves: readonly (MigrationWave | undefined)[];
  };
  readonly removal?: SideRemoval | undefined;
  /** The run deletes the migration's record. */
  readonly closes?: boolean;
}

/** How a migration bears on the rest of a run. */
export interface Phase {
  /** What the whole run plans from. */
  readonly context: PlanContext;
  /** For the plugin of `weft:network`. */
  readonly role: MigrationRole;
  /** The ranges that kube-proxy is given. */
  readonly proxyRanges: Ranges;
  readonly plan: (chosen: PlannedPlugin, context: PlanContext) => MigrationPlan;
}

function idle(context: PlanContext, role: MigrationRole = {}): Phase {
  return { context, role, proxyRanges: context.ranges, plan: () => ({ plugins: [] }) };
}

const section = settingPath("migration");

function problemOfAnyMigration({ network, migration }: InspectedStack): Problem | undefined {
  if (network.state === "removed") {
    const remedy = `Finish the migration first, or give it up with ${section}.state: removed.`;
    return {
      path: settingPath("network", "state"),
      value: "removed",
      reason: "The cluster is in a migration.",
      remedy,
    };
  }
  if (migration?.to.name !== network.name) return undefined;
  return {
    path: settingPath("migration", "to", "plugin"),
    value: network.name,
    reason: "weft:network has the same plugin.",
    remedy: `To finish a migration, delete ${section}. To change a plugin's settings, edit weft:network alone.`,
  };
}

function problemWithRecord(
  { network, migration, cluster }: InspectedStack,
  record: MigrationRecord,
): Problem | undefined {
  const { from, to, removing } = record;
  const name = `The cluster is in a migration from ${from.plugin} to ${to.plugin}`;
  const finishes = !migration && network.name === to.plugin;
  const plugin = { path: settingPath("network", "plugin"), value: network.name };
  if (removing === "from" && !finishes) {
    const remedy = `Run it to its end, with \`plugin: ${to.plugin}\` and no ${section}.`;
    return { ...plugin, reason: `${name}, and the removal of ${from.plugin} has begun.`, remedy };
  }
  if (!finishes && network.name !== from.plugin) {
    return { ...plugin, reason: `${name}.`, remedy: `Set it back to ${from.plugin}.` };
  }
  if (removing === "to" && migration?.state === "present") {
    const remedy = "Run it to its end with `removed`. Then a migration can begin again.";
    return { path: settingPath("migration", "state"), reason: `The removal of ${to.plugin} has begun.`, remedy };
  }
  if (!finishes && !migration && !removing) {
    return {
      path: section,
      reason: `${name}, and the stack no longer has this section.`,
      remedy:
        "Put it back. To give the migration up, run with `nodes: 0`, and then with `state: removed`.\n" +
        "To finish it, move `to` into weft:network and `podCidr` into weft:cluster.",
    };
  }
  if (migration && migration.to.name !== to.plugin) {
    const remedy = `Set it back to ${to.plugin}, and first give that migration up.`;
    return { path: settingPath("migration", "to", "plugin"), value: migration.to.name, reason: `${name}.`, remedy };
  }
  const isNewRange = cluster.podCidr?.join() === to.ranges.join();
  if (!cluster.podCidr || isNewRange === finishes) return undefined;
  return {
    path: settingPath("cluster", "podCidr"),
    value: cluster.podCidr.join(", "),
    reason: `${name}. This is the range of the plugin in weft:network.`,
    remedy: finishes ? `Set it to ${to.ranges.join(" and ")}.` : "Set it back, until the run that finishes.",
  };
}

/** Unset for a cluster that is in no migration, and whose plugin has come by none. */
export function phaseOf(stack: InspectedStack, found: PlanContext): Phase | undefined {
  const { migration, network } = stack;
  const { configMaps } = found.facts;
  const record = migrationRecord.findIn(configMaps);
  // The steps that have finished a migration stay in the stack, so that the next preview is empty.
  if (!migration && !record) return arrivalRecords.allIn(configMaps).size > 0 ? idle(found) : undefined;
  if (!record && migration?.state === "removed") return idle(found);

  const other = record ? [record.from, record.to].find(({ plugin }) => plugin !== network.name)?.plugin : undefined;
  const refused = idle(found, other === undefined ? {} : { neighbour: neighbourOf(other) });
  const problem = problemOfAnyMigration(stack) ?? (record && problemWithRecord(stack, record));
  if (problem) {
    found.diagnostics.refuse(problem);
    return refused;
  }
  if (migration?.state === "present") return mixedPhase(stack, migration, record, found) ?? refused;
  return record && endingPhase(stack, record, network.name === record.to.plugin ? "from" : "to", found);
}

export function isMigrationDue({ mixed, removal, closes }: Partial<MigrationPlan> = {}): boolean {
  return [mixed?.resume, mixed?.opening, mixed?.preparation, ...(mixed?.waves ?? []), removal, closes].some(Boolean);
}
