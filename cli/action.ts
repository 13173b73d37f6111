// How every action begins and ends: connecting to the cluster, and turning the outcome into an exit code.
import { Api, ApiError } from "../cluster/api/client";
import type { Access } from "../cluster/api/kubeconfig";
import { Failure } from "../cluster/failure";
import { readClusterUid } from "../cluster/state/facts";
import type { CommonOptions } from "./command";
import { exitCodes, Interrupted, Unreachable, type Verdict } from "./exit";
import { printJson } from "./terminal";

const apiTimeoutMs = 3000;

/** Returns once the cluster has answered. */
export async function connect({ kubeconfig, context }: Access): Promise<Api> {
  try {
    const api = await Api.connect({ kubeconfig, context }, apiTimeoutMs);
    await readClusterUid(api);
    return api;
  } catch (error) {
    throw error instanceof Failure ? new Unreachable(error.message) : error;
  }
}

function verdictOf(error: Failure): Verdict {
  if (error instanceof Interrupted) return "incomplete";
  return error instanceof Unreachable || error instanceof ApiError ? "unreachable" : "refused";
}

/** Runs a command's work, and turns its verdict or its `Failure` into the exit code. */
export async function conclude({ json }: CommonOptions, work: () => Promise<Verdict> | Verdict): Promise<void> {
  // A reader such as `head` may leave early.
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE") throw error;
  });
  try {
    process.exitCode = exitCodes[await work()];
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    const verdict = verdictOf(error);
    if (json) printJson({ verdict, error: error.message });
    else process.stderr.write(`weft: ${error.message}\n`);
    process.exitCode = exitCodes[verdict];
  }
}
