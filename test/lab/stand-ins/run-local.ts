import { spawn } from "node:child_process";
import { once } from "node:events";
import type { CommandInputs, Transcript } from "./transcript";

export interface LocalInputs extends CommandInputs {
  dir?: string;
  interpreter?: string[];
}

export async function runLocal(script: string, inputs: LocalInputs, transcript: Transcript) {
  const [program = "", ...args] = inputs.interpreter ?? ["/bin/sh", "-c"];
  const child = spawn(program, [...args, script], { cwd: inputs.dir, env: { ...process.env, ...inputs.environment } });
  transcript.follow("stdout", child.stdout);
  transcript.follow("stderr", child.stderr);
  child.stdin.on("error", () => undefined).end(inputs.stdin);
  const [code, signal] = (await once(child, "close")) as [number | null, string | null];
  if (code !== 0) throw transcript.failure(signal ? `signal: ${signal}` : `exit status ${code}`, script);
}
