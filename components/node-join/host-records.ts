// What the plans of joins and of removals work on together: the host records as they change, and the run's other inputs.
import { systemNamespace } from "../../cluster/names";
import { asData, type HostRecord, type HostRecords, hostRecordsName } from "../../cluster/state/host-records";
import { type Diagnostics, settingPath } from "../core/config/diagnostics";
import type { Host } from "../core/config/hosts";
import type { HostJoinSettings } from "../core/config/join";
import type { PlanContext } from "../core/plan/context";
import { checkFitsConfigMap, dataBytes } from "../core/plan/size";
import type { HostWork } from "../core/ssh/invocation";
import type { Logins } from "../core/ssh/logins";
import type { HostOptions } from "./host-scripts";
import type { HostInventory } from "./inventory";

/** The hosts' records as they will be at each point of a run. Steps must be planned in the order in which they run. */
export class PlannedHostRecords {
  private readonly records: Map<string, HostRecord>;
  /** The largest size that the ConfigMap reaches during the run. */
  private peakBytes = 0;

  constructor(found: HostRecords) {
    this.records = new Map(found);
  }

  get(node: string): HostRecord | undefined {
    return this.records.get(node);
  }

  at(stage: HostRecord["stage"]): string[] {
    return [...this.records].filter(([, record]) => record.stage === stage).map(([name]) => name);
  }

  /** Returns the changed records, for a step to write. */
  change(
    nodes: readonly string[],
    change: (node: string, record: HostRecord) => HostRecord,
  ): Record<string, HostRecord> {
    const changed = nodes.map((node) => {
      const record = this.records.get(node) ?? {};
      return [node, { ...record, ...change(node, record) }] as const;
    });
    for (const [node, record] of changed) this.records.set(node, record);
    if (changed.length > 0) this.peakBytes = Math.max(this.peakBytes, dataBytes(asData(this.records)));
    return Object.fromEntries(changed);
  }

  /** Call this after every step has been planned. */
  checkSize(diagnostics: Diagnostics): void {
    const remedy = `Delete the entries of machines that are gone for good: kubectl edit configmap ${hostRecordsName} --namespace ${systemNamespace}`;
    const subject = `The record of ${this.records.size} present and former hosts`;
    checkFitsConfigMap(subject, this.peakBytes, { path: settingPath("hosts"), remedy }, diagnostics);
  }
}

export interface HostsContext extends PlanContext {
  readonly inventory: HostInventory;
  readonly machines: NonNullable<PlanContext["machines"]>;
}

/** The inputs of both the join plans and the removal plans. */
export interface HostPlanning {
  readonly context: PlanContext;
  readonly inventory: HostInventory;
  readonly hostRecords: PlannedHostRecords;
  readonly logins: Logins;
  readonly options: HostOptions;
  readonly settingsOf: (host: Host) => HostJoinSettings;
}

/** The remote Command that joins or resets one host. */
export interface HostCommand {
  readonly name: string;
  /** Unset for a host that has the resource from an earlier run. */
  readonly work: HostWork | undefined;
}
