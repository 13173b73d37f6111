// What has gone wrong on each of several nodes, and how a message lists that.
import { indent } from "./wording";

/** What is wrong, by node. */
export type Failures = Map<string, string>;

export const failuresDetailed = 5;

/** Nodes of which the same is said, with their names as one text. */
export function groupedByWords(byNode: ReadonlyMap<string, string>): { nodes: string; words: string }[] {
  const groups = new Map<string, string[]>();
  for (const [node, words] of byNode) groups.set(words, [...(groups.get(words) ?? []), node]);
  return [...groups].map(([words, nodes]) => ({ nodes: nodes.sort().join(", "), words }));
}

/** Names every node, since this is what someone repairs a cluster from, but gives only the first few reasons. */
export function describeByNode(failures: Failures): string {
  const groups = groupedByWords(failures);
  const lines = groups.slice(0, failuresDetailed).map(({ nodes, words }) => `${nodes}:\n${indent(words)}`);
  const others = groups.slice(failuresDetailed).map(({ nodes }) => nodes);
  return [...lines, ...(others.length > 0 ? [`Also failed: ${others.join(", ")}.`] : [])].join("\n");
}
