import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect } from "vitest";
import { checkout } from "../lab/paths";
import { waitUntil } from "../lab/process";
import { besideNodes, labEnvironment } from "../lab/toolchain";
import { inLab, names, pulumiCommand, succeeded } from "./harness";

/** Says, from what Pulumi has printed so far, whether the moment has come. */
type Cue = (output: string) => boolean | Promise<boolean>;

export const printed = (text: string) => (output: string) => output.includes(text);

/** A `pulumi up` that runs while the test goes on. */
export function startUp(sections: Record<string, unknown>, cwd = checkout, flags = "") {
  const [command, ...args] = besideNodes(pulumiCommand(`up --yes --skip-preview ${flags}`.trim(), sections));
  const pulumi = spawn(command!, args, { cwd, env: { ...process.env, ...labEnvironment } });
  const run = {
    pulumi,
    output: "",
    ended: once(pulumi, "exit"),
    isRunning: () => pulumi.exitCode === null && pulumi.signalCode === null,
    /** Returns at the cue, or when the run has ended. */
    async reach(cue: Cue) {
      while (run.isRunning() && !(await cue(run.output))) await sleep(50);
    },
  };
  for (const stream of [pulumi.stdout, pulumi.stderr]) {
    stream.on("data", (chunk: Buffer) => (run.output += chunk.toString()));
  }
  return run;
}

export type Run = ReturnType<typeof startUp>;

export async function cancel(cwd = checkout) {
  succeeded(await inLab(["pulumi", "cancel", "--yes", "--stack", "dev"], { cwd }));
}

/** Runs `pulumi up` and signals it at the cue. Then it waits until the step has cleaned up, and runs `pulumi cancel`. */
export async function interrupt(sections: Record<string, unknown>, signal: NodeJS.Signals, cue: Cue, cwd = checkout) {
  const run = startUp(sections, cwd);
  await run.reach(cue);
  expect(run.isRunning(), run.output).toBe(true);
  run.pulumi.kill(signal);
  await run.ended;

  const remains = "pods,services,leases --all-namespaces --selector app.kubernetes.io/managed-by=weft";
  await waitUntil("the step to clean up", async () => (await names(remains)).length === 0);
  await cancel(cwd);
}
