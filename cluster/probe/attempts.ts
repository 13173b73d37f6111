// What was tried, and which end of a path that fails is at fault.
import { familyOf } from "../cidr";
import { type CheckResult, describeFailure, hasPassed, type Path } from "./checks";

/** One path, as it was tried. */
export interface Attempt {
  readonly layer: Path;
  readonly from: string;
  /** The node at the far end. A Service, DNS and the API have none. */
  readonly to?: string | undefined;
  /** What was connected to, or for DNS, the answer that was expected. */
  readonly address: string;
  readonly passed: boolean;
  /** Tells the kinds of check in a layer apart. */
  readonly key?: string;
  /** The end that a failure counts against, where the other end only serves to try it. */
  readonly subject?: string;
  /** How it failed, in words. */
  readonly seen?: string | undefined;
}

interface Blame {
  /** The nodes that reach none of their peers, or not even what is on the node itself or on no node. */
  readonly senders: ReadonlySet<string>;
  /** The nodes that none of their peers reaches. */
  readonly receivers: ReadonlySet<string>;
}

type End = "from" | "to";

export function crosses(attempt: Attempt): attempt is Attempt & { to: string } {
  return attempt.to !== undefined && attempt.to !== attempt.from;
}

export function failedAt(attempts: readonly Attempt[], ...wanted: Path[]): Attempt[] {
  return attempts.filter(({ layer, passed }) => !passed && wanted.includes(layer));
}

function blameAmong(attempts: readonly Attempt[]): Record<End, string[]> {
  const crossings = attempts.filter(crosses).filter(({ subject }) => subject === undefined);
  const failures = crossings.filter(({ passed }) => !passed);
  const alwaysFailing = (end: End): Set<string> => {
    const working = new Set(crossings.filter(({ passed }) => passed).map((attempt) => attempt[end]));
    return new Set(failures.map((attempt) => attempt[end]).filter((node) => !working.has(node)));
  };
  const failing = { from: alwaysFailing("from"), to: alwaysFailing("to") };
  // A node that fails even with a healthy peer is certainly at fault, and clears the nodes that fail only with it.
  const atFault = (end: End, far: End): string[] => {
    const certain = new Set(failures.filter((each) => !failing[end].has(each[end])).map((each) => each[far]));
    const isCleared = (attempt: Attempt & { to: string }): boolean =>
      failing[far].has(attempt[far]) && certain.has(attempt[far]);
    return failures.filter((each) => failing[end].has(each[end]) && !isCleared(each)).map((each) => each[end]);
  };
  const local = attempts.filter((attempt) => !attempt.passed && !crosses(attempt)).map(({ from }) => from);
  const subjects = (end: End): string[] =>
    attempts.filter(crosses).flatMap((each) => (!each.passed && each.subject === each[end] ? each[end] : []));
  return {
    from: [...atFault("from", "to"), ...local, ...subjects("from")],
    to: [...atFault("to", "from"), ...subjects("to")],
  };
}

/** Each IP version and kind of check is judged alone, since one can fail while the other works. */
export function blameAt(attempts: readonly Attempt[], layer: Path): Blame {
  const kindOf = ({ key, address }: Attempt): string => key ?? String(familyOf(address));
  const own = attempts.filter((attempt) => attempt.layer === layer);
  const blames = [...new Set(own.map(kindOf))].map((kind) => blameAmong(own.filter((each) => kindOf(each) === kind)));
  return { senders: new Set(blames.flatMap(({ from }) => from)), receivers: new Set(blames.flatMap(({ to }) => to)) };
}

/** The ends of a failed path that may be at fault: the blamed ones, or else both. */
export function suspectsOf({ from, to }: Attempt, { senders, receivers }: Blame): string[] {
  const far = to === undefined || to === from ? [] : [to];
  const blamed = [...(senders.has(from) ? [from] : []), ...far.filter((node) => receivers.has(node))];
  return blamed.length > 0 ? blamed : [from, ...far];
}

export function attemptOf(result: CheckResult): Attempt {
  const { path: layer, from, to, address, key } = result;
  return {
    layer,
    from,
    to,
    address,
    key,
    ...(!isBetweenPods(result) && { subject: result.node }),
    passed: hasPassed(result),
    ...(!hasPassed(result) && { seen: describeFailure(result) }),
  };
}

/** Failures between pods have two ends, and one bad node must not count against the good ones that cannot reach it. */
export function isBetweenPods({ path, outcome }: CheckResult): boolean {
  return (path === "pod" || path === "fullSize") && outcome !== "other-source";
}

/** A check's description leaves out the node that it is about, which another node's list must name. */
function seenFrom(node: string, result: CheckResult): CheckResult {
  const isUnnamed = node !== result.node && result.from === result.node;
  return isUnnamed ? { ...result, sender: `${result.sender} on ${result.from}` } : result;
}

/** The failed checks, under each node that may be at fault for them. */
export function failuresByNode(results: readonly CheckResult[]): Map<string, CheckResult[]> {
  const failures = new Map<string, CheckResult[]>();
  const blames = new Map<string, Blame>();
  const suspectsIn = (failure: CheckResult): string[] => {
    if (!isBetweenPods(failure)) return [failure.node];
    const { key, path } = failure;
    const blame = blames.get(key) ?? blameAt(results.filter((each) => each.key === key).map(attemptOf), path);
    blames.set(key, blame);
    return suspectsOf(attemptOf(failure), blame);
  };
  for (const failure of results.filter((result) => !hasPassed(result))) {
    for (const node of suspectsIn(failure)) {
      failures.set(node, [...(failures.get(node) ?? []), seenFrom(node, failure)]);
    }
  }
  return failures;
}

/** The nodes that may be at fault for a failure among the checks that always count. */
export function suspectsAmong(results: readonly CheckResult[]): Set<string> {
  return new Set(failuresByNode(results.filter(({ always }) => always)).keys());
}
