import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

interface WaitOptions {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  /** The polling interval, for a check that makes a request. Without it, the check runs after each watch event. */
  readonly everyMs?: number;
}

/** A check may also depend on the time, as when a pull has been failing for long enough. */
const fallbackPollMs = 500;
/** A large cluster's watches report hundreds of changes a second. */
const minGapMs = 10;

const waiters = new Set<() => void>();

/** Makes every `waitFor` of this process check again. */
export function announceChange(): void {
  for (const wake of waiters) wake();
}

/** Repeats `check` until it has a result. Returns `undefined` on timeout, and throws when `signal` aborts. */
export async function waitFor<T>(
  check: () => T | false | undefined | Promise<T | false | undefined>,
  { timeoutMs, signal, everyMs }: WaitOptions,
): Promise<T | undefined> {
  const deadline = Date.now() + timeoutMs;
  // Each node of a batch may wait on the same signal.
  setMaxListeners(0, signal);
  for (;;) {
    signal.throwIfAborted();
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    if (everyMs === undefined) waiters.add(wake);
    signal.addEventListener("abort", wake);
    try {
      const result = await check();
      if (result !== undefined && result !== false) return result;
      if (Date.now() >= deadline) return undefined;
      const pauseMs = everyMs ?? Math.min(fallbackPollMs, deadline - Date.now());
      await Promise.allSettled([sleep(minGapMs), sleep(pauseMs, undefined, { signal: woken.signal })]);
    } finally {
      waiters.delete(wake);
      signal.removeEventListener("abort", wake);
    }
  }
}

export function inBatches<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );
}

/** Like `Promise.all`, but fails only once nothing is left running that could act after a clean-up. */
export async function allFinished<T extends readonly unknown[] | []>(
  promises: T,
): Promise<{ -readonly [Key in keyof T]: Awaited<T[Key]> }> {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}

/** Runs `work` with a signal that also aborts when the work ends, which stops the watches that it has started. */
export async function scoped<T>(parents: AbortSignal[], work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const ended = new AbortController();
  try {
    return await work(AbortSignal.any([...parents, ended.signal]));
  } finally {
    ended.abort();
  }
}

/** Like `Promise.race`, but stops the loser and waits for it, or its writes could land after the clean-up. */
export async function race<A, B>(
  parent: AbortSignal,
  start: (signal: AbortSignal) => [Promise<A>, Promise<B>],
): Promise<A | B> {
  let racing: Promise<A | B>[] = [];
  try {
    return await scoped([parent], (signal) => Promise.race((racing = start(signal))));
  } finally {
    await Promise.allSettled(racing);
  }
}

/** The first result that is not `undefined`, without waiting for the others. */
export function firstFound<T>(promises: readonly Promise<T | undefined>[]): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const watched = promises.map(async (promise) => {
      const found = await promise;
      if (found !== undefined) resolve(found);
    });
    Promise.all(watched).then(() => resolve(undefined), reject);
  });
}
