// What Weft has set in an agent's global objects, and how to roll back a change that is under way.
// Clusters hold this format.
import type { V1ConfigMap } from "@kubernetes/client-node";
import type { LastApplied, Write } from "./global-objects";
import { RecordStore } from "./records";

export interface GlobalRecord {
  /** By the name of the `GlobalChange`. */
  readonly held: Readonly<Record<string, readonly LastApplied[]>>;
  /** The writes that roll a change back. Set from before its first write until it has passed or been rolled back. */
  readonly undo?: readonly Write[] | undefined;
}

export const globalRecords = new RecordStore<GlobalRecord>("weft-shared-", "shared.json");

export function globalRecordAmong(configMaps: readonly V1ConfigMap[], agent: string): GlobalRecord {
  return globalRecords.findIn(configMaps, agent) ?? { held: {} };
}
