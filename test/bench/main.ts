// `npm run bench`. docs/reference/performance.md has the method.
import { setTimeout as sleep } from "node:timers/promises";
import { Command, InvalidArgumentError, Option } from "commander";
import { down, up } from "../lab/lifecycle";
import { runMain } from "../lab/process";
import { say } from "../lab/progress";
import type { Shape } from "../lab/topology";
import { ansible } from "./ansible";
import * as cilium from "./cilium";
import { shape } from "./cluster";
import type { Timer } from "./contender";
import { floor } from "./floor";
import { countCoreTime } from "./processor";
import { type Contender, contenders, describeCoreTime, describeSamples, jobs, type Sample } from "./ratios";
import { deployer, weft } from "./weft";

/** Lets the kubelets finish what the last job began. */
const restMs = 3000;

function parseRounds(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError("Give a whole number from 1.");
}

const parts = ["flannel", ...Object.keys(cilium.contests)];

const options = new Command("npm run bench --")
  .description("Times Weft, Ansible and the bare floor on the lab. It replaces a lab that is up.")
  .option("--rounds <count>", "how often each runs", parseRounds, 3)
  .addOption(
    new Option("--only <names...>", "who runs").choices(Object.keys(contenders)).default(Object.keys(contenders)),
  )
  .addOption(new Option("--parts <names...>", "which labs are used").choices(parts).default(parts))
  .option("--timeline", "print Pulumi's output with times, to see where they go", false)
  .parse()
  .opts<{ rounds: number; only: Contender[]; parts: string[]; timeline: boolean }>();

const samples: Sample[] = [];
const deploy = deployer(options.timeline);

/** The contenders take turns, so that a slow spell of the machine hits all alike. */
async function inTurns(play: (contender: Contender, time: Timer, round: number) => Promise<void>) {
  for (let round = 1; round <= options.rounds; round++) {
    for (const contender of options.only) {
      const time: Timer = async (job, work) => {
        await sleep(restMs);
        const [start, coreTime] = [performance.now(), countCoreTime()];
        const result = await work();
        const seconds = (performance.now() - start) / 1000;
        samples.push({ contender, job, seconds, cores: coreTime() });
        say(`Round ${round}, ${contenders[contender]}: ${jobs[job]}: ${seconds.toFixed(1)} s`);
        return result;
      };
      await play(contender, time, round);
    }
  }
}

async function replaceLab(wanted: Shape) {
  await down();
  await up(wanted, "");
}

runMain(async () => {
  const entrants = { floor, ansible, weft: weft(deploy) };
  try {
    if (options.parts.includes("flannel")) {
      await inTurns((contender, time) => replaceLab(shape).then(() => entrants[contender](time)));
    }
    for (const [part, contest] of Object.entries(cilium.contests)) {
      if (!options.parts.includes(part)) continue;
      await replaceLab(cilium.shape);
      await contest.prepare(deploy);
      await inTurns(async (contender, time, round) => {
        if (contender !== "ansible") await contest[contender](time, deploy, round);
      });
    }
  } finally {
    await down();
    console.log(`${describeSamples(samples)}\n\n${describeCoreTime(samples)}`);
  }
  return 0;
});
