import { type CheckResult, describeFailure, lostPath, type Path, pathNames } from "./checks";

export const passedWords = { traffic: "traffic flows", readiness: "Ready, with no traffic checked," } as const;

/** What the network plugin needs from the network between the nodes, in words. */
export type TransportNeeds = string | undefined;

const failuresShown = 6;

/** The lowest layer comes first, since those above it fail with it. */
export function describeFaults(faults: readonly CheckResult[]): string {
  const sorted = faults.toSorted((a, b) => pathNames.indexOf(lostPath(a)) - pathNames.indexOf(lostPath(b)));
  const lines = [...new Set(sorted.map(describeFailure))];
  const more = lines.length - failuresShown;
  return (more > 1 ? [...lines.slice(0, failuresShown), `and ${more} more checks fail`] : lines).join("\n");
}

/** How to accept these failures, unless one of them can never be accepted. `change` is a key of `acceptLoss`. */
export function adviceOnLoss(faults: readonly CheckResult[], change: string): string | undefined {
  const isOptional = (fault: CheckResult): boolean =>
    fault.outcome !== "no-result" && (!fault.always || ["sourceAddress", "connection"].includes(lostPath(fault)));
  if (faults.length === 0 || !faults.every(isOptional)) return undefined;
  const lost = new Set(faults.map(lostPath));
  if (lost.has("nodePort")) lost.delete("localNodePort");
  return `If this loss is meant, accept it for this one change: ${acceptCommand(change, [...lost])}`;
}

export function acceptCommand(change: string, lost: readonly Path[]): string {
  return `pulumi config set --path 'weft:rollout.acceptLoss["${change}"]' ${lost.join(",")}`;
}
