import { indent } from "./wording";

/** An error whose message is written for the user, and is shown without a stack. */
export class Failure extends Error {}

export function messageOf(error: unknown): string {
  // Node reports a name with several addresses as an AggregateError that has no message of its own.
  if (error instanceof AggregateError) return error.errors.map(messageOf).join("; ");
  return error instanceof Error ? error.message : String(error);
}

/** An error message for each node name. */
export type Failures = Map<string, string>;

export const failuresDetailed = 5;

/** Groups the nodes that have the same message. */
export function groupByMessage(byNode: ReadonlyMap<string, string>): { nodes: string; message: string }[] {
  const groups = new Map<string, string[]>();
  for (const [node, message] of byNode) groups.set(message, [...(groups.get(message) ?? []), node]);
  return [...groups].map(([message, nodes]) => ({ nodes: nodes.sort().join(", "), message }));
}

/** Names every node, since this is what someone repairs a cluster from, but gives only the first few reasons. */
export function describeByNode(failures: Failures): string {
  const groups = groupByMessage(failures);
  const lines = groups.slice(0, failuresDetailed).map(({ nodes, message }) => `${nodes}:\n${indent(message)}`);
  const others = groups.slice(failuresDetailed).map(({ nodes }) => nodes);
  return [...lines, ...(others.length > 0 ? [`Also failed: ${others.join(", ")}.`] : [])].join("\n");
}
