import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

interface Wait {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  /** For a look that makes a request. Without it, a look follows each change that a watch reports. */
  readonly everyMs?: number;
}

/** A look may also depend on the time, as when a pull has been failing for long enough. */
const unpromptedMs = 500;
/** A large cluster's watches report hundreds of changes a second. */
const leastGapMs = 10;

const waiting = new Set<() => void>();

/** Makes every wait of this process look again. */
export function announceChange(): void {
  for (const wake of waiting) wake();
}

/** Looks until there is something to see. Returns `undefined` when the time is up, and throws when `signal` aborts. */
export async function waitFor<T>(
  look: () => T | false | undefined | Promise<T | false | undefined>,
  { timeoutMs, signal, everyMs }: Wait,
): Promise<T | undefined> {
  const deadline = Date.now() + timeoutMs;
  // Each node of a batch may wait on the same signal.
  setMaxListeners(0, signal);
  for (;;) {
    signal.throwIfAborted();
    const woken = new AbortController();
    const wake = (): void => woken.abort();
    if (everyMs === undefined) waiting.add(wake);
    signal.addEventListener("abort", wake);
    try {
      const seen = await look();
      if (seen !== undefined && seen !== false) return seen;
      if (Date.now() >= deadline) return undefined;
      const pauseMs = everyMs ?? Math.min(unpromptedMs, deadline - Date.now());
      await Promise.allSettled([sleep(leastGapMs), sleep(pauseMs, undefined, { signal: woken.signal })]);
    } finally {
      waiting.delete(wake);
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

/** Runs `work` with a signal that also aborts when the work ends, which stops whatever it has left watching. */
export async function scoped<T>(parents: AbortSignal[], work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const ended = new AbortController();
  try {
    return await work(AbortSignal.any([...parents, ended.signal]));
  } finally {
    ended.abort();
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
