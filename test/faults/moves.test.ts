// The campaign's faults during a migration. Each case moves w1 to the plugin that it is not on.
import { expect } from "vitest";
import { buildCilium } from "../e2e/cilium/cluster";
import { expectNoChanges, kubectl, labCommand, succeeded, transcript, up } from "../e2e/harness";
import { startUp } from "../e2e/interrupt";
import { cilium, flannel, migrating, only } from "../e2e/migration/stacks";
import { expectAllPaths, startWorkload } from "../e2e/migration/workload";
import { run } from "../lab/process";
import { runCampaign } from "./campaign";
import { type Case, chosenCases, trafficSecondsAfter } from "./draw";
import { nodeSeconds, stopLab } from "./layout";
import { describeFate, strike } from "./trial";
import { flagsOfFirstRun, recover } from "./usages";

const { stack, expectMoved } = migrating(flannel, cilium, { policies: "byPort" });

/** A Cilium agent on a node that has rebooted needs longer than a proxy. */
const restartSeconds = 180;

const stackWith = (moved: string[], seconds = nodeSeconds) =>
  stack(moved.length > 0 ? moved : 0, {}, { rollout: { nodeTimeout: `${seconds}s`, drainTimeout: `${seconds}s` } });

async function startMigration() {
  await stopLab();
  await run(labCommand("up", "--cilium"));
  succeeded(await up(only(flannel)));
  await startWorkload();
  succeeded(await up(stackWith([], restartSeconds)));
  return [];
}

/** The nodes that are on Cilium. Unset while the lab cannot be trusted. */
let moved: string[] | undefined;

async function runCase(drawn: Case) {
  const from = moved ?? (await startMigration());
  moved = undefined;
  const to = from.length > 0 ? [] : ["w1"];
  const first = startUp(stackWith(to), undefined, flagsOfFirstRun(drawn));
  try {
    const { hit } = await strike(first, drawn).finally(() => transcript.push(first.output));
    const reverts = drawn.recovery === "revert";
    const end = reverts ? from : to;
    await recover(drawn, stackWith(end, restartSeconds));
    await expectAllPaths(drawn.fault === "reboot" ? restartSeconds : trafficSecondsAfter(drawn));
    await expectMoved(...end);
    expect(await kubectl("get nodes")).not.toContain("SchedulingDisabled");
    await expectNoChanges(stackWith(end, restartSeconds));
    moved = end;
    return { hit, words: describeFate(first, reverts) };
  } finally {
    first.pulumi.kill("SIGKILL");
  }
}

buildCilium();
runCampaign(chosenCases(process.env, "moves"), runCase);
