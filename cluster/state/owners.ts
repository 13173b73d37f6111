import type { V1ConfigMap } from "@kubernetes/client-node";

/** The ConfigMap of kube-system that says which stack manages which part of the cluster. */
export const ownersName = "weft-owners";

export type Part = "network" | "kubeProxy" | "hosts";

export interface Owner {
  /** Random, because two backends can each have a stack of the same name, and a stack can be renamed. */
  readonly id: string;
  /** `project/stack`, for people. */
  readonly stack: string;
}

export function ownerOf(record: V1ConfigMap | undefined, part: string): Owner | undefined {
  const entry = record?.data?.[part];
  return entry === undefined ? undefined : (JSON.parse(entry) as Owner);
}

export function otherOwnerOf(record: V1ConfigMap | undefined, parts: readonly Part[], owner: Owner): Owner | undefined {
  return parts.map((part) => ownerOf(record, part)).find((other) => other !== undefined && other.id !== owner.id);
}
