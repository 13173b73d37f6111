// Rules reach a node a moment after their pod is Ready, so a check is repeated until it passes or its time is up.
import { setTimeout as sleep } from "node:timers/promises";
import { type Check, hasPassed, type Observation } from "./checks";
import { NoAnswer } from "./shells";

const firstPauseMs = 150;
const longestPauseMs = 1000;
/** On a busy node the time can be up before an attempt has had its turn. */
const minFailures = 2;

interface RetryOptions {
  readonly timeoutMs: number;
  /** How much longer to go on while a pod cannot be asked, as during an outage of the API. */
  readonly outageMs: number;
  readonly shouldGiveUp?: (() => boolean) | undefined;
  readonly signal: AbortSignal;
}

export function attemptOnce({ attempt }: Pick<Check, "attempt">): Promise<Observation> {
  return attempt().catch((error: unknown): Observation => {
    if (error instanceof NoAnswer) return { outcome: "no-result", detail: error.message };
    throw error;
  });
}

export async function retry(
  check: Pick<Check, "attempt" | "overlaps">,
  { timeoutMs, outageMs, shouldGiveUp, signal }: RetryOptions,
): Promise<Observation> {
  let deadline = Date.now() + timeoutMs;
  const latest = deadline + outageMs;
  const seen: Observation[] = [];
  let succeed: (observation: Observation) => void;
  let fail: (error: unknown) => void;
  const success = new Promise<Observation>((resolve, reject) => ([succeed, fail] = [resolve, reject]));
  const take = (observation: Observation): void => {
    if (hasPassed(observation)) succeed(observation);
    else seen.push(observation);
    if (observation.outcome === "no-result") deadline = Math.min(latest, Math.max(deadline, Date.now() + timeoutMs));
  };

  for (let pauseMs = firstPauseMs; ; pauseMs = Math.min(pauseMs * 1.25, longestPauseMs)) {
    signal.throwIfAborted();
    const attempt = attemptOnce(check).then(take, (error: unknown) => fail(error));
    const pause = Promise.all([sleep(pauseMs), !check.overlaps && attempt]);
    const passed = await Promise.race([success, pause.then(() => undefined)]);
    if (passed) return passed;
    const last = seen.at(-1);
    if (last && seen.length >= minFailures && (Date.now() >= deadline || shouldGiveUp?.())) return last;
  }
}
