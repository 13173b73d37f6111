import { indent } from "../wording";
import type { CheckResult } from "./checks";

/** What is wrong, by node. */
export type Failures = Map<string, string>;

export const passedWords = { traffic: "traffic flows", readiness: "Ready, with no traffic checked," } as const;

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

/** Each probed node's results. */
export type Results = ReadonlyMap<string, readonly CheckResult[]>;

function reachesNoOtherNode(results: readonly CheckResult[] | undefined, node: string): boolean {
  const crossings = results?.filter(({ peer }) => peer !== undefined && peer !== node) ?? [];
  return crossings.length > 0 && crossings.every(({ outcome }) => outcome !== "ok");
}

/**
 * The failed checks that count against a node. Failing to reach a witness that itself reaches nobody is that
 * witness's fault, provided that this node does reach another: one bad node must not keep the good ones out.
 */
export function faultsOf(node: string, results: Results): CheckResult[] {
  const own = results.get(node) ?? [];
  const failed = own.filter(({ outcome }) => outcome !== "ok");
  if (reachesNoOtherNode(own, node)) return failed;
  return failed.filter(({ peer }) => peer === undefined || !reachesNoOtherNode(results.get(peer), peer));
}

function describeFault({ kind, subject, outcome }: CheckResult): string {
  switch (outcome) {
    case "large-packets-lost":
      return `reaches ${subject} with small packets, but not with 64 kB`;
    case "one-endpoint":
      return `reaches only one of the two endpoints of ${subject}`;
    case "unreachable":
      return kind === "dns" ? `gets no answer from ${subject}` : `cannot reach ${subject}`;
    default:
      return `gave no result for ${subject}`;
  }
}

/** What the network plugin needs from the network between the nodes, in words. */
export type Transport = string | undefined;

/** Goes by the lowest layer that failed, since the layers above it then fail too. */
function likelyCause(faults: readonly CheckResult[], transport: Transport): string {
  const pods = faults.filter(({ kind }) => kind === "pod");
  if (pods.some(({ outcome }) => outcome === "large-packets-lost")) {
    return "the pod MTU is larger than the path between the nodes allows";
  }
  if (pods.length > 0) {
    return `a firewall or a wrong interface stops traffic between the nodes${transport ? `; ${transport}` : ""}`;
  }
  if (faults.some(({ kind }) => kind === "service")) {
    return "kube-proxy is not writing its rules on this node";
  }
  if (faults.some(({ kind }) => kind === "api")) return "pods on this node cannot reach the API servers' own addresses";
  return "the cluster's DNS pods are not running; they must tolerate the control plane's taint while every worker is new";
}

export function explainFaults(faults: readonly CheckResult[], transport: Transport): string {
  return [
    ...faults.map((fault) => `a new pod ${describeFault(fault)}`),
    `Likely cause: ${likelyCause(faults, transport)}.`,
  ].join("\n");
}
