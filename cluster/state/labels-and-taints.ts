// The labels and taints that a stack gives its nodes.
import { isDeepStrictEqual } from "node:util";
import type { V1Taint } from "@kubernetes/client-node";
import { annotations } from "../names";
import type { NodeFacts } from "./nodes";

export interface LabelsAndTaints {
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly V1Taint[];
  /** The `rejoin` values that the node's host has had. */
  readonly rejoins?: readonly string[] | undefined;
}

/** What the stack has set, and so may take away. Nodes hold this format. */
interface Owned {
  readonly labels: readonly string[];
  readonly taints: readonly string[];
  /** By label or taint, for `weft status`, which has no stack. */
  readonly values?: Readonly<Record<string, string>>;
}

interface NodePatch {
  readonly metadata: { labels: Record<string, string | null>; annotations: Record<string, string | null> };
  readonly spec: { taints: V1Taint[]; unschedulable?: null };
}

const nothing: Owned = { labels: [], taints: [] };

function taintId({ key, effect }: V1Taint): string {
  return `${key}:${effect}`;
}

function ownedOn({ annotations: found }: NodeFacts): Owned {
  const stored = found[annotations.ownLabelsAndTaints];
  return stored === undefined ? nothing : (JSON.parse(stored) as Owned);
}

function valuesOf({ labels, taints }: LabelsAndTaints): Record<string, string> {
  return { ...labels, ...Object.fromEntries(taints.map((taint) => [taintId(taint), taint.value ?? ""])) };
}

export function hasLabelsOrTaints({ labels, taints }: LabelsAndTaints): boolean {
  return Object.keys(labels).length > 0 || taints.length > 0;
}

export function rejoinsOn({ annotations: found }: NodeFacts): string[] | undefined {
  const stored = found[annotations.rejoins];
  return stored === undefined ? undefined : (JSON.parse(stored) as string[]);
}

/** Whether someone has removed or changed a label or a taint that the stack has set. */
export function hasLostLabelsOrTaints(node: NodeFacts): boolean {
  const { labels, taints, values } = ownedOn(node);
  const found = valuesOf(node);
  return [...labels, ...taints].some((key) => !(key in found) || (values && values[key] !== found[key]));
}

/** Whether a removal has begun on the node. */
export function isBeingRemoved(node: NodeFacts): boolean {
  return annotations.cordoned in node.annotations || annotations.drained in node.annotations;
}

/** The patch, if one is needed, that sets these labels and taints and ends Weft's cordon. Those of others stay. */
export function patchFor(node: NodeFacts, wanted: LabelsAndTaints): NodePatch | undefined {
  const before = ownedOn(node);
  const after = { labels: Object.keys(wanted.labels).sort(), taints: wanted.taints.map(taintId).sort() };
  const isCordoned = annotations.cordoned in node.annotations;
  const hasNewRejoin = wanted.rejoins?.some((value) => !rejoinsOn(node)?.includes(value)) ?? false;
  const has = (taint: V1Taint): boolean =>
    node.taints.some((live) => taintId(live) === taintId(taint) && (live.value ?? "") === (taint.value ?? ""));
  const agrees =
    isDeepStrictEqual([before.labels, before.taints], [after.labels, after.taints]) &&
    Object.entries(wanted.labels).every(([key, value]) => node.labels[key] === value) &&
    wanted.taints.every(has);
  if (agrees && !hasNewRejoin && !isBeingRemoved(node)) return undefined;

  const own = [...before.taints, ...after.taints];
  return {
    metadata: {
      labels: { ...Object.fromEntries(before.labels.map((key) => [key, null])), ...wanted.labels },
      annotations: {
        [annotations.ownLabelsAndTaints]: hasLabelsOrTaints(wanted)
          ? JSON.stringify({ ...after, values: valuesOf(wanted) })
          : null,
        [annotations.cordoned]: null,
        [annotations.drained]: null,
        ...(hasNewRejoin && { [annotations.rejoins]: JSON.stringify(wanted.rejoins) }),
      },
    },
    spec: {
      taints: [...node.taints.filter((taint) => !own.includes(taintId(taint))), ...wanted.taints],
      ...(isCordoned && { unschedulable: null }),
    },
  };
}
