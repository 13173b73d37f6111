import type { KubernetesObject, V1DaemonSet, V1ManagedFieldsEntry } from "@kubernetes/client-node";
import { fieldManager } from "../names";

interface FieldSet {
  readonly [field: string]: FieldSet;
}

function union(a: FieldSet, b: FieldSet): FieldSet {
  return Object.fromEntries(Object.keys({ ...a, ...b }).map((field) => [field, union(a[field] ?? {}, b[field] ?? {})]));
}

function ownsSpec({ subresource, fieldsV1 = {} }: V1ManagedFieldsEntry): boolean {
  return !subresource && "f:spec" in fieldsV1;
}

/** The other field managers that own part of the spec. */
export function otherWriters({ metadata }: KubernetesObject): string[] {
  const writers = (metadata?.managedFields ?? []).filter(ownsSpec).map(({ manager = "" }) => manager);
  return [...new Set(writers)].filter((manager) => manager !== fieldManager);
}

/**
 * The object's `managedFields`, as if Weft had applied the whole spec. Applying over other managers keeps
 * whatever only they set, and so would mix their template into every later one.
 */
export function soleOwnership({ metadata }: V1DaemonSet): V1ManagedFieldsEntry[] {
  const entries = metadata?.managedFields ?? [];
  const fieldsV1 = entries
    .filter(ownsSpec)
    .reduce<FieldSet>((all, entry) => union(all, (entry.fieldsV1 ?? {}) as FieldSet), {});
  return [
    { manager: fieldManager, operation: "Apply", apiVersion: "apps/v1", fieldsType: "FieldsV1", fieldsV1 },
    ...entries.filter((entry) => !ownsSpec(entry)),
  ];
}
