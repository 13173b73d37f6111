// The labels and taints that a stack gives its nodes.
import { isDeepStrictEqual } from "node:util";
import type { V1Taint } from "@kubernetes/client-node";
import { annotations } from "./marks";
import type { NodeFacts } from "./nodes";

export interface NodeMarks {
  readonly labels: Readonly<Record<string, string>>;
  readonly taints: readonly V1Taint[];
}

/** What the stack has set, and so may take away. Nodes hold this format. */
interface Owned {
  readonly labels: readonly string[];
  readonly taints: readonly string[];
}

export interface NodePatch {
  readonly metadata: { labels: Record<string, string | null>; annotations: Record<string, string | null> };
  readonly spec: { taints: V1Taint[]; unschedulable?: null };
}

const nothing: Owned = { labels: [], taints: [] };

function identity({ key, effect }: V1Taint): string {
  return `${key}:${effect}`;
}

export function hasMarks({ labels, taints }: NodeMarks): boolean {
  return Object.keys(labels).length > 0 || taints.length > 0;
}

/** The patch that gives a node these marks and ends a cordon of Weft's, unless it needs none. Others' marks stay. */
export function patchFor(node: NodeFacts, wanted: NodeMarks): NodePatch | undefined {
  const stored = node.annotations[annotations.ownMarks];
  const before = stored === undefined ? nothing : (JSON.parse(stored) as Owned);
  const after = { labels: Object.keys(wanted.labels).sort(), taints: wanted.taints.map(identity).sort() };
  const isCordoned = annotations.cordoned in node.annotations;
  const has = (taint: V1Taint): boolean =>
    node.taints.some((live) => identity(live) === identity(taint) && (live.value ?? "") === (taint.value ?? ""));
  const agrees =
    isDeepStrictEqual(before, after) &&
    Object.entries(wanted.labels).every(([key, value]) => node.labels[key] === value) &&
    wanted.taints.every(has);
  if (agrees && !isCordoned) return undefined;

  const own = [...before.taints, ...after.taints];
  return {
    metadata: {
      labels: { ...Object.fromEntries(before.labels.map((key) => [key, null])), ...wanted.labels },
      annotations: {
        [annotations.ownMarks]: hasMarks(wanted) ? JSON.stringify(after) : null,
        [annotations.cordoned]: null,
      },
    },
    spec: {
      taints: [...node.taints.filter((taint) => !own.includes(identity(taint))), ...wanted.taints],
      ...(isCordoned && { unschedulable: null }),
    },
  };
}
