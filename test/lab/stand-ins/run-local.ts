import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import type { CommandInputs, Transcript } from "./transcript";

export interface LocalInputs extends CommandInputs {
  dir?: string;
  interpreter?: string[];
}

const running = new Set<ChildProcess>();

/** Kills the shells and not what they started, as the official provider does. */
export function cancelLocal() {
  for (const child of running) child.kill("SIGKILL");
}

export async function runLocal(script: string, inputs: LocalInputs, transcript: Transcript) {
  const [program = "", ...args] = inputs.interpreter ?? ["/bin/sh", "-c"];
  const child = spawn(program, [...args, script], { cwd: inputs.dir, env: { ...process.env, ...inputs.environment } });
  running.add(child);
  transcript.follow("stdout", child.stdout);
  transcript.follow("stderr", child.stderr);
  child.stdin.on("error", () => undefined).end(inputs.stdin);
  const [code, signal] = (await once(child, "close")) as [number | null, string | null];
  running.delete(child);
  if (code !== 0) throw transcript.failure(signal ? `signal: ${signal}` : `exit status ${code}`, script);
}
