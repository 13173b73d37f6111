import type { HostRecord, HostRecords } from "../../cluster/host-records";

/** The hosts' records as they will stand at each point of a run. Steps must be planned in the order in which they run. */
export class Ledger {
  private readonly records: Map<string, HostRecord>;

  constructor(found: HostRecords) {
    this.records = new Map(found);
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
    return Object.fromEntries(changed);
  }
}
