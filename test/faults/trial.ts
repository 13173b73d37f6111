// One case: the operation, the fault, the recovery, and the promises.
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { get, names, transcript } from "../e2e/harness";
import { type Run, startUp } from "../e2e/interrupt";
import { nodes } from "../e2e/rollout/agents";
import { waitUntil } from "../lab/process";
import { breaches, mostUnavailable, type Outage, type Sample } from "./availability";
import { type Case, trafficSecondsAfter } from "./draw";
import { type Blow, faults } from "./faults";
import { arrange, firstLayout, type Layout, maxUnavailable, membersOf, nodeSeconds, stackOf } from "./layout";
import { momentOf, operationOf } from "./operations";
import { listProcesses, runningOn } from "./processes";
import { expectPromisesKept } from "./promises";
import { flagsOfFirstRun, recover } from "./usages";

const sampleEveryMs = 100;
const runSeconds = 360;

type Samples = Record<"kube-proxy" | "flanneld", Sample[]>;

function watchAgents() {
  const samples: Samples = { "kube-proxy": [], flanneld: [] };
  const look = () => {
    const all = listProcesses();
    for (const [program, taken] of Object.entries(samples)) {
      const running = nodes.flatMap((node) => runningOn(node, program, all).map(() => node.name));
      taken.push({ at: Date.now(), running });
    }
  };
  look();
  const timer = setInterval(look, sampleEveryMs);
  return { samples, stop: () => clearInterval(timer) };
}

export async function strike(run: Run, drawn: Case): Promise<Blow> {
  const { cue, delayMs } = momentOf(drawn);
  await run.reach((output) => cue.test(output));
  expect(run.output, "the line that the fault waits for").toMatch(cue);
  await sleep(delayMs);
  run.output += `\n>>> ${drawn.fault}\n`;
  const blow = run.isRunning() ? await faults[drawn.fault](run, drawn) : { hit: false };
  run.output += "\n>>> fixed\n";
  await waitUntil("the run to end", () => Promise.resolve(!run.isRunning()), runSeconds);
  expect(run.output, "a stack trace").not.toMatch(/^\s+at .*:\d+:\d+/m);
  return blow;
}

export function describeFate({ pulumi }: Run, reverts: boolean) {
  const fate = pulumi.signalCode ? "was killed" : pulumi.exitCode === 0 ? "succeeded" : "failed";
  return `the run ${fate}, and was ${reverts ? "reverted" : "run again"}`;
}

/** Only an unfinished handover is rolled back. After a finished one, the earlier stack just leaves kube-proxy alone. */
async function canRevert({ operation }: Case) {
  if (operation !== "handover") return true;
  const found = await names("daemonsets,configmaps --namespace kube-system");
  return found.includes("weft-rollout-kube-proxy") || !found.includes("kube-proxy");
}

const uidsOf = (nodeNames: string[]) =>
  Promise.all(nodeNames.map(async (name) => (await get(`node ${name}`)).metadata.uid));

/** However a replacement ends, the old worker or the new one takes workloads. */
async function expectWorkerInService() {
  const isOpen = ({ metadata, spec }: any) =>
    metadata.name !== "cp1" && !spec.unschedulable && !spec.taints?.some(({ key }: any) => key === "weft/unverified");
  expect((await get("nodes")).items.some(isOpen), "a worker that is admitted and not cordoned").toBe(true);
}

/** Returns the figures in words. An agent that the operation does not change may be down nowhere. */
function expectAvailability(drawn: Case, inService: string[], samples: Samples, outage: Outage | undefined) {
  const { restarts } = operationOf(drawn);
  for (const [program, taken] of Object.entries(samples)) {
    expect(breaches(inService, program === restarts ? maxUnavailable : 0, taken, outage), program).toEqual([]);
  }
  const { byWeft, inAll } = mostUnavailable(inService, samples[restarts ?? "flanneld"], outage);
  return `most nodes down at once: ${byWeft.length} by Weft, ${inAll.length} with the fault`;
}

/** @param from What the lab has been brought to. */
async function runTrial(drawn: Case, from: Layout) {
  const to = { ...from, ...operationOf(drawn).change(from) };
  const staying = membersOf(from)
    .filter((node) => membersOf(to).includes(node))
    .map(({ name }) => name);
  const before = await uidsOf(staying);
  const agents = watchAgents();
  const run = startUp(stackOf(to), undefined, flagsOfFirstRun(drawn));
  try {
    const { hit, outage } = await strike(run, drawn).finally(() => transcript.push(run.output));
    if (drawn.operation === "replacement") await expectWorkerInService();
    const reverts = drawn.recovery === "revert" && (await canRevert(drawn));
    const end = reverts ? from : to;
    // After a long outage a kubelet is as slow to come back as a proxy, and Weft would skip its node.
    await recover(drawn, stackOf(end, Math.max(nodeSeconds, trafficSecondsAfter(drawn))));
    await expectPromisesKept(end, trafficSecondsAfter(drawn));
    expect(await uidsOf(staying), "the Nodes that were to stay").toEqual(before);
    const figures = expectAvailability(drawn, staying, agents.samples, outage);
    return { hit, end, words: `${describeFate(run, reverts)}; ${figures}` };
  } finally {
    agents.stop();
    run.pulumi.kill("SIGKILL");
  }
}

/** Returns what runs a case, from where the one before has left the lab. */
export function trials() {
  /** Unset while the lab cannot be trusted. */
  let layout: Layout | undefined;
  return async (drawn: Case) => {
    const now = layout;
    layout = undefined;
    const from = { ...(now ?? firstLayout), ...operationOf(drawn).needs };
    await arrange(now, from);
    const outcome = await runTrial(drawn, from);
    layout = outcome.end;
    return outcome;
  };
}
