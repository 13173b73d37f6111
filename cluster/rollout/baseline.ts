// What worked on a node before a change, and the verdict on that node after it.
import { failuresByNode } from "../probe/attempts";
import { type CheckResult, faultsAmong, hasPassed, withoutAccepted, workingIn } from "../probe/checks";
import { adviceOnLoss, describeFaults } from "../probe/verdict";
import type { Baseline, Rollout, Working } from "../state/journal";
import type { Policy } from "./policy";
import type { Pass } from "./run";

/** A node's check results, or why it has no pod to send from. */
export type Outcome = readonly CheckResult[] | string;

export type Baselines = Pick<Rollout, "baselines" | "working">;

/** Stands for every check, on a node that cannot give a pod a network. Journals hold this key. */
const noPod = "start";

export function lackedPods({ failed }: Baseline): boolean {
  return failed.includes(noPod);
}

export function lackedPodTraffic({ failed }: Baseline): boolean {
  return failed.some((key) => key === noPod || key.startsWith("pod/"));
}

export function lackedTraffic({ failed }: Baseline): boolean {
  return failed.some((key) => key !== "dns");
}

/** Where a Service fails, so does a change to it. A baseline leaves that out, to keep the journal small. */
function implied(key: string): string {
  return key.replace("serviceChange", "service");
}

/** Adds to `store.working` what these baselines refer to. Most nodes are alike, and refer to the same item. */
export function baselinesFrom(outcomes: ReadonlyMap<string, Outcome>, store: Baselines): Baseline[] {
  const results = [...outcomes.values()].flatMap((outcome) => (typeof outcome === "string" ? [] : outcome));
  const failures = failuresByNode(results.filter(({ always }) => always));
  const known = (store.working ?? []).map((working) => JSON.stringify(working));
  return [...outcomes].map(([node, outcome]) => {
    if (typeof outcome === "string") return { node, failed: [noPod] };
    const working = workingIn(outcome);
    const text = JSON.stringify(working);
    if (!known.includes(text)) {
      known.push(text);
      store.working = [...(store.working ?? []), working];
    }
    const keys = new Set(failures.get(node)?.map(({ key }) => key));
    const failed = [...keys].filter((key) => implied(key) === key || !keys.has(implied(key)));
    return { node, failed, works: known.indexOf(text) };
  });
}

export function baselineOf(node: string, { baselines }: Baselines): Baseline {
  return baselines.find((baseline) => baseline.node === node) ?? { node, failed: [] };
}

/** What must work on the node after the change, beside the mandatory checks. */
export function expectedOn(node: string, store: Baselines, { accepted = [] }: Pick<Policy, "accepted">): Working {
  return withoutAccepted(store.working?.[baselineOf(node, store).works ?? -1] ?? {}, accepted);
}

/** The failures that count, and that were not there before the change. */
export function newFaultsOn(
  node: string,
  results: readonly CheckResult[],
  store: Baselines,
  policy: Pick<Policy, "accepted">,
): CheckResult[] {
  const failedBefore = (end: string | undefined, key: string): boolean =>
    baselineOf(end ?? "", store).failed.some((known) => [key, implied(key), noPod].includes(known));
  return faultsAmong(results, expectedOn(node, store, policy)).filter(
    ({ always, key, from, to }) => !always || ![node, from, to].some((end) => failedBefore(end, key)),
  );
}

function hasImproved(baseline: Baseline, results: readonly CheckResult[]): boolean {
  const working = workingIn(results);
  return baseline.failed.some((key) => key === noPod || key in working);
}

const notBetter =
  "The node failed these checks before the change too, so it cannot show that the change is good.\n" +
  "For a repair that shows only between changed nodes, put two in the first batch: waves [2], maxUnavailable 2.\n" +
  "If the change is no repair, name a node that works in weft:rollout.canary, or this one in weft:rollout.exclude.";

/**
 * Returns the node's pass, or why it fails. Where the network was broken already, the canary must get better and the
 * later nodes must get no worse. The run's last probe then decides on them.
 */
export function judgeNode(
  node: string,
  outcome: Outcome,
  store: Baselines,
  policy: Pick<Policy, "accepted" | "change">,
  demand: "noWorse" | "better" | "whole",
): Pass | string {
  const baseline = baselineOf(node, store);
  if (typeof outcome === "string") {
    if (!lackedPods(baseline) || demand === "whole") return outcome;
    if (demand === "better") return `${outcome}\n${notBetter}`;
    return { passed: "readiness", words: "no pass yet: no pod gets a network, as before" };
  }
  const faults = newFaultsOn(node, outcome, store, policy);
  if (faults.length > 0) {
    const advice = policy.change && adviceOnLoss(faults, policy.change);
    return [describeFaults(faults), ...(advice ? [advice] : [])].join("\n");
  }
  const failing = outcome.filter((result) => result.always && !hasPassed(result));
  if (failing.length === 0) return { passed: "traffic", words: "traffic flows" };
  if (demand === "whole") return describeFaults(failing);
  if (hasImproved(baseline, outcome)) return { passed: "readiness", words: "no pass yet, but better than before" };
  if (demand === "better") return `${describeFaults(failing)}\n${notBetter}`;
  return { passed: "readiness", words: "no pass yet: traffic fails as it did before" };
}
