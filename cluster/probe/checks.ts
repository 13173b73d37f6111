// The paths that the probe checks, for a rollout, a join and `weft check` alike.
import type { Family } from "../cidr";
import type { Source, Working } from "../state/journal";

/** Stack files and `weft check --json` hold these names. The lowest layer comes first. */
export const pathNames = [
  "pod",
  "fullSize",
  "service",
  "serviceChange",
  "udp",
  "hairpin",
  "nodePort",
  "localNodePort",
  "hostPort",
  "hostToPod",
  "hostToService",
  "podToNode",
  "egress",
  "sourceAddress",
  "policy",
  "connection",
  "dns",
  "api",
] as const;

export type Path = (typeof pathNames)[number];

/** The paths that lead to the two endpoints of the probe's Services. */
export const throughEndpoints: readonly Path[] = [
  "service",
  "serviceChange",
  "udp",
  "nodePort",
  "hostToService",
  "connection",
];

export const noProbePod = "a pod of the probe is missing";

export interface Observation {
  /** `no-result` means that the check could not be made. */
  readonly outcome: "ok" | "failed" | "other-source" | "no-result";
  /** What went wrong, as it reads after the sender, if that is more than "cannot reach" the target. */
  readonly detail?: string | undefined;
  readonly source?: Source | undefined;
}

export interface CheckResult extends Observation {
  readonly path: Path;
  readonly family: Family;
  /** Names the check in a baseline. Journals store these keys. */
  readonly key: string;
  /** The check counts even if it failed in the baseline. */
  readonly always: boolean;
  /** The node that the check is about. It is one of the two ends. */
  readonly node: string;
  readonly from: string;
  /** A Service, DNS and the API are on no node. */
  readonly to?: string | undefined;
  readonly address: string;
  /** The two ends in words, as seen from `node`. */
  readonly sender: string;
  readonly target: string;
}

export interface Check extends Omit<CheckResult, keyof Observation> {
  readonly attempt: () => Promise<Observation>;
  /** An attempt does not wait for the one before, because a connection hangs if it is opened before a Service's rules. */
  readonly overlaps?: boolean | undefined;
  /** A first failure is final, unless the check is expected to pass. */
  readonly failsAtOnce?: boolean;
  /** Checks that make sense only once this one has passed. */
  readonly dependents?: readonly Check[];
}

export function hasPassed({ outcome }: Observation): boolean {
  return outcome === "ok";
}

export function describeFailure({ sender, target, outcome, detail }: CheckResult): string {
  if (outcome === "no-result") return `${sender} could not try ${target || "its connection"}: ${detail ?? ""}`;
  return `${sender} ${detail ?? `cannot reach ${target}`}`;
}

/** A peer's source address depends on that peer, so a baseline stores it apart from that of the node's own pod. */
export function sourceKey({ key, path, node, from }: Pick<CheckResult, "key" | "path" | "node" | "from">): string {
  return path === "pod" && from !== node ? `${key}/in` : key;
}

/** A key counts only if all its checks have passed. */
export function workingIn(results: readonly CheckResult[]): Working {
  const working = new Map<string, Source | true>();
  for (const result of results) {
    const [key, source = true] = [sourceKey(result), result.source];
    working.set(key, (working.get(key) ?? source) === source ? source : true);
  }
  for (const result of results) if (!hasPassed(result)) working.delete(result.key);
  return Object.fromEntries([...working].sort(([a], [b]) => a.localeCompare(b)));
}

/** The name by which a stack accepts this failure. */
export function lostPath({ path, outcome }: CheckResult): Path {
  return outcome === "other-source" ? "sourceAddress" : path;
}

/** What must still work once these losses are accepted. Closing NodePorts closes those with a local policy too. */
export function withoutAccepted(working: Working, accepted: readonly Path[]): Working {
  const lost: readonly string[] = accepted.includes("nodePort") ? [...accepted, "localNodePort"] : accepted;
  const kept = Object.entries(working).filter(([key]) => !lost.includes(key.split("/")[0] ?? ""));
  return Object.fromEntries(kept.map(([key, source]) => [key, lost.includes("sourceAddress") || source]));
}

/** A failed check counts if it always does, or is known to have worked. */
export function isFault(result: CheckResult, working: Working): boolean {
  return !hasPassed(result) && (result.always || result.key in working);
}

export function faultsAmong(results: readonly CheckResult[], working: Working): CheckResult[] {
  return results.filter((result) => isFault(result, working));
}
