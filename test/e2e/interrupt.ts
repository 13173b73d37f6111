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

/** Runs `pulumi up` and signals it at the cue. Then it waits until the step has cleaned up, and runs `pulumi cancel`. */
export async function interrupt(sections: Record<string, unknown>, signal: NodeJS.Signals, cue: Cue, cwd = checkout) {
  const [command, ...args] = besideNodes(pulumiCommand("up --yes --skip-preview", sections));
  const pulumi = spawn(command!, args, { cwd, env: { ...process.env, ...labEnvironment } });
  const exit = once(pulumi, "exit");
  let output = "";
  for (const stream of [pulumi.stdout, pulumi.stderr]) {
    stream.on("data", (chunk: Buffer) => (output += chunk.toString()));
  }
  while (pulumi.exitCode === null && !(await cue(output))) await sleep(50);
  expect(pulumi.exitCode, output).toBeNull();
  pulumi.kill(signal);
  await exit;

  const remains = "pods,services,leases --all-namespaces --selector app.kubernetes.io/managed-by=weft";
  await waitUntil("the step to clean up", async () => (await names(remains)).length === 0);
  succeeded(await inLab(["pulumi", "cancel", "--yes", "--stack", "dev"], { cwd }));
}
