// `npm run bench`. docs/benchmark.md has the method.
import { setTimeout as sleep } from "node:timers/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import { down, up } from "../lab/lifecycle";
import { runMain } from "../lab/process";
import { say } from "../lab/progress";
import { ansible } from "./ansible";
import { shape } from "./cluster";
import { floor } from "./floor";
import { countCoreTime } from "./processor";
import { type Contender, contenders, describeCoreTime, describeSamples, jobs, type Sample } from "./ratios";
import { weft } from "./weft";

/** Lets the kubelets finish what the last job began. */
const restMs = 3000;

function parseRounds(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1.");
}

const { rounds, only, timeline } = new Command("npm run bench --")
  .description("Times Weft, Ansible and the bare floor on a lab of 11 nodes. It replaces a lab that is up.")
  .option("--rounds <count>", "how often each runs", parseRounds, 3)
  .addOption(
    new Option("--only <names...>", "who runs").choices(Object.keys(contenders)).default(Object.keys(contenders)),
  )
  .option("--timeline", "print Pulumi's output with times, to see where they go", false)
  .parse()
  .opts<{ rounds: number; only: Contender[]; timeline: boolean }>();

runMain(async () => {
  const entrants = { floor, ansible, weft: weft(timeline) };
  const samples: Sample[] = [];
  try {
    // In turns, so that a slow spell of the machine hits all alike.
    for (let round = 1; round <= rounds; round++) {
      for (const contender of only) {
        await down();
        await up(shape, "");
        await entrants[contender](async (job, work) => {
          await sleep(restMs);
          const [start, coreTime] = [performance.now(), countCoreTime()];
          const result = await work();
          const seconds = (performance.now() - start) / 1000;
          samples.push({ contender, job, seconds, cores: coreTime() });
          say(`Round ${round}, ${contenders[contender]}: ${jobs[job]}: ${seconds.toFixed(1)} s`);
          return result;
        });
      }
    }
  } finally {
    await down();
    console.log(`${describeSamples(samples)}\n\n${describeCoreTime(samples)}`);
  }
  return 0;
});
