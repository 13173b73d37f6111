// A privileged container that stays on a node for a whole rollout, and runs the scripts that work on the host.
import { addAbortListener } from "node:events";
import { text } from "node:stream/consumers";
import type { V1Container, V1Pod } from "@kubernetes/client-node";
import { type Api, ApiError } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { lifetimeSeconds } from "./temporary-objects";
import { expanded } from "../scripts";
import { type Job, scriptContainer } from "../state/job";

export const workerName = "worker";

/** A host script writes to the termination log, as if its container ended with it. */
const printingTheLog = '"$@"; status=$?; cat /dev/termination-log; exit $status';

export function workerContainer(image: string): V1Container {
  return { name: workerName, image, command: ["sleep", String(lifetimeSeconds)] };
}

/** Returns the script's output, or `undefined` if the job needs a pod of its own. Scripts are safe to run twice. */
export async function runInWorker(
  api: Api,
  { metadata }: V1Pod,
  { purpose, containers: [script, ...others], answersInLog }: Job,
  { timeoutMs, signal }: { readonly timeoutMs: number; readonly signal: AbortSignal },
): Promise<string | undefined> {
  if (script?.name !== scriptContainer || others.length > 0 || answersInLog || script.env) return undefined;
  const command = ["sh", "-c", printingTheLog, "job", ...(script.command ?? []).map(expanded)];
  const running = await api
    .exec(paths.pods(metadata?.namespace, metadata?.name), workerName, command)
    .catch((error: unknown) => {
      if (!(error instanceof ApiError)) throw error;
    });
  if (!running) return undefined;

  const timedOut = AbortSignal.timeout(timeoutMs);
  const stopping = addAbortListener(AbortSignal.any([signal, timedOut]), () => running.close());
  const [output, status] = await Promise.all([text(running.output), running.status]);
  stopping[Symbol.dispose]();
  signal.throwIfAborted();
  if (timedOut.aborted) throw new Failure(`could not ${purpose}: timed out after ${timeoutMs / 1000} s`);
  if (status?.reason === "NonZeroExitCode") throw new Failure(`could not ${purpose}: ${output.trim()}`);
  return status?.status === "Success" ? output.trim() : undefined;
}
