import { asData, type HostRecord, type HostRecords, hostRecordsName } from "../../cluster/host-records";
import { systemNamespace } from "../../cluster/marks";
import { checkFitsConfigMap, dataBytes } from "../checks/size";
import { type Findings, settingPath } from "../config/findings";

/** The hosts' records as they will stand at each point of a run. Steps must be planned in the order in which they run. */
export class Ledger {
  private readonly records: Map<string, HostRecord>;
  /** The most that any step will leave stored. */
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

  /** Comes after every step has been planned. */
  checkSize(findings: Findings): void {
    const remedy = `Delete the entries of machines that are gone for good: kubectl edit configmap ${hostRecordsName} --namespace ${systemNamespace}`;
    const subject = `The record of ${this.records.size} present and former hosts`;
    checkFitsConfigMap(subject, this.peakBytes, { path: settingPath("hosts"), remedy }, findings);
  }
}
