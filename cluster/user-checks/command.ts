// A shell command, in a process group of its own that ends with it.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { indent } from "../wording";
import type { Attempt, CommandCheck } from "./check";

const keptBytes = 16 * 1024;
const linesShown = 5;
/** A process that has left the group may hold the output open for ever. */
const lastOutputMs = 500;

/**
 * Any user can read a command line, so the command's text comes in the environment, and its children do not inherit it.
 * The first line ends the group if the step is killed outright, which closes descriptor 3. It forks twice, so that a
 * `wait` in the command does not wait for it.
 */
const launcher = `( { read -r _ <&3; kill -s KILL 0; } >/dev/null 2>&1 & )
exec 2>&1 3<&-
eval "unset WEFT_CHECK_COMMAND; $WEFT_CHECK_COMMAND"`;

/** The end of the output, in whole lines: a secret that had lost its start would not be recognised. */
class Tail {
  private bytes = Buffer.alloc(0);
  private isCut = false;

  add(chunk: Buffer): void {
    const all = Buffer.concat([this.bytes, chunk]);
    this.isCut ||= all.length > keptBytes;
    this.bytes = all.subarray(-keptBytes);
  }

  get text(): string {
    return this.isCut ? this.bytes.toString().replace(/^[^\n]*/, "") : this.bytes.toString();
  }
}

function killGroup({ pid }: ChildProcess): void {
  try {
    if (pid !== undefined) process.kill(-pid, "SIGKILL");
  } catch {
    // The group has ended already.
  }
}

async function awaitOutputClosed(shell: ChildProcess): Promise<void> {
  const giveUp = setTimeout(() => shell.stdio.forEach((stream) => stream?.destroy()), lastOutputMs);
  await once(shell, "close");
  clearTimeout(giveUp);
}

export async function tryCommand(check: CommandCheck, { signal, quote }: Attempt): Promise<string | undefined> {
  const shell = spawn("/bin/sh", ["-c", launcher], {
    env: { ...process.env, ...check.env, WEFT_CHECK_COMMAND: check.command },
    stdio: ["ignore", "pipe", "ignore", "pipe"],
    detached: true,
  });
  const output = new Tail();
  shell.stdout?.on("data", (chunk: Buffer) => output.add(chunk));
  const stop = (): void => killGroup(shell);
  signal.addEventListener("abort", stop);
  try {
    await new Promise<void>((resolve, reject) => {
      // Node may emit `close` right after `exit`, before anything that awaits `exit` could listen for it.
      shell.on("error", reject).on("exit", () => {
        stop();
        awaitOutputClosed(shell).then(resolve, reject);
      });
    });
  } finally {
    signal.removeEventListener("abort", stop);
  }

  const { exitCode, signalCode } = shell;
  if (exitCode === 0) return undefined;
  const killed = signal.aborted ? `did not end within ${check.timeoutSeconds} s` : `was ended by ${String(signalCode)}`;
  const ending = exitCode === null ? killed : `exited with ${exitCode}`;
  const lines = quote(output.text).split("\n").filter(Boolean).slice(-linesShown);
  return lines.length > 0 ? `${ending}:\n${indent(lines.join("\n"), "  | ")}` : ending;
}
