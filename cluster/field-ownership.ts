import type { V1DaemonSet, V1ManagedFieldsEntry } from "@kubernetes/client-node";
import { fieldManager } from "./marks";

interface FieldSet {
  readonly [field: string]: FieldSet;
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((field) => [field, union(a[field] ?? {}, b[field] ?? {})]));
}

/**
 * The object's `managedFields`, as if Weft had applied everything but its status. Applying over other managers keeps
 * whatever only they set, and so would mix their template into every later one.
 */
export function soleOwnership({ metadata }: V1DaemonSet): V1ManagedFieldsEntry[] {
  const entries = metadata?.managedFields ?? [];
  const fieldsV1 = entries
    .filter(({ subresource }) => !subresource)
    .reduce<FieldSet>((all, entry) => union(all, (entry.fieldsV1 ?? {}) as FieldSet), {});
  return [
    { manager: fieldManager, operation: "Apply", apiVersion: "apps/v1", fieldsType: "FieldsV1", fieldsV1 },
    ...entries.filter(({ subresource }) => subresource),
  ];
}
