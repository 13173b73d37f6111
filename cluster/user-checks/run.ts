// Runs the user's own checks, on the machine that runs Pulumi.
import { setTimeout as sleep } from "node:timers/promises";
import { Failure, messageOf } from "../failure";
import type { Attempt, UserCheck } from "./check";
import { tryCommand } from "./command";
import { tryUrl } from "./http";
import { tryPrometheus } from "./prometheus";
import { quoterFor } from "./quoting";
import { allFinished } from "../waiting";

const retryMs = 1000;

/** Returns the reason if the check fails. */
async function tryOnce(check: UserCheck, attempt: Attempt): Promise<string | undefined> {
  try {
    if (check.kind === "command") return await tryCommand(check, attempt);
    return await (check.kind === "url" ? tryUrl(check, attempt) : tryPrometheus(check, attempt));
  } catch (error) {
    if (error instanceof Failure) return error.message;
    if (attempt.signal.aborted) return `gave no whole answer within ${check.timeoutSeconds} s`;
    const what = check.kind === "command" ? "could not be started" : "the request failed";
    return `${what}: ${attempt.quote(messageOf(error)).trim()}`;
  }
}

async function retried(check: UserCheck, { signal: run, quote }: Attempt): Promise<string | undefined> {
  const deadline = new AbortController();
  const timer = setTimeout(() => deadline.abort(), check.timeoutSeconds * 1000);
  const signal = AbortSignal.any([run, deadline.signal]);
  let reason: string | undefined;
  try {
    do {
      const latest = await tryOnce(check, { signal, quote });
      if (latest === undefined) return undefined;
      // An attempt that the deadline cut short says less than the one before it.
      reason = signal.aborted ? (reason ?? latest) : latest;
    } while (await sleep(retryMs, true, { signal }).catch(() => false));
    return reason;
  } finally {
    clearTimeout(timer);
  }
}

/**
 * Runs the checks side by side, each until it passes or its time is up. Returns the reason of each that failed, by its
 * name. A reason holds no credential, and may have several lines. Throws `signal.reason` once all have stopped.
 */
export async function runUserChecks(checks: readonly UserCheck[], signal: AbortSignal): Promise<Map<string, string>> {
  signal.throwIfAborted();
  const quote = quoterFor(checks);
  const reasons = await allFinished(checks.map((check) => retried(check, { signal, quote })));
  signal.throwIfAborted();
  return new Map(checks.flatMap(({ name }, index) => (reasons[index] === undefined ? [] : [[name, reasons[index]]])));
}
