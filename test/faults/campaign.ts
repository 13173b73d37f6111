// Runs cases one after another on one lab, each from where the one before has left it.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { afterAll, test } from "vitest";
import { inLab, transcript } from "../e2e/harness";
import { cache, home } from "../lab/paths";
import { runningShape } from "../lab/topology";
import { type Case, replayCommand, titleOf } from "./draw";
import { stopLab } from "./layout";

/** In the cache, which outlives the lab. */
const logOf = ({ deck, seed, number }: Case) => join(cache, "faults", `${deck}-seed-${seed}-case-${number}.log`);

function keepOutput(drawn: Case) {
  mkdirSync(dirname(logOf(drawn)), { recursive: true });
  // What kubectl has printed as JSON would bury the rest.
  const outputs = transcript.splice(0).filter((output) => output && !output.startsWith("{"));
  writeFileSync(logOf(drawn), [titleOf(drawn), ...outputs].join("\n──────\n"));
}

async function describeCluster() {
  if (!runningShape()) return;
  for (const what of ["nodes,pods --output wide", "events --sort-by lastTimestamp"]) {
    await inLab(["kubectl", "get", ...what.split(" "), "--all-namespaces", "--request-timeout", "10s"]);
  }
}

export function runCampaign(cases: Case[], runCase: (drawn: Case) => Promise<{ hit: boolean; words: string }>) {
  const tally = { passed: [] as number[], failed: [] as number[], "came too late": [] as number[] };

  for (const drawn of cases) {
    test(titleOf(drawn), { timeout: 20 * 60_000 }, async ({ skip }) => {
      const { hit, words } = await runCase(drawn).catch(async (error: unknown) => {
        tally.failed.push(drawn.number);
        console.log(`Its output is in ${logOf(drawn)}. To run it again:\n  ${replayCommand(drawn)}`);
        await describeCluster();
        keepOutput(drawn);
        throw error;
      });
      keepOutput(drawn);
      // Pulumi's copies of its state have been searched for secrets, and would slow every later search.
      for (const copies of ["backups", "history"]) {
        rmSync(join(home, ".pulumi", copies), { recursive: true, force: true });
      }
      tally[hit ? "passed" : "came too late"].push(drawn.number);
      skip(!hit, "the run had ended before the fault, so this is no fault case");
      console.log(words);
    });
  }

  afterAll(async () => {
    for (const [verdict, numbers] of Object.entries(tally)) {
      if (numbers.length > 0) console.log(`${numbers.length} ${verdict}: ${numbers.join(",")}`);
    }
    await stopLab();
  });
}
