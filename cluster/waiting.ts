import { setTimeout as sleep } from "node:timers/promises";

interface Wait {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  /** The default suits a look at memory. A look that makes a request should ask less often. */
  readonly everyMs?: number;
}

/** Looks until there is something to see. Returns `undefined` when the time is up, and throws when `signal` aborts. */
export async function waitFor<T>(
  look: () => T | false | undefined | Promise<T | false | undefined>,
  { timeoutMs, signal, everyMs = 50 }: Wait,
): Promise<T | undefined> {
  const deadline = Date.now() + timeoutMs;
  for (;;) {
    signal.throwIfAborted();
    const seen = await look();
    if (seen !== undefined && seen !== false) return seen;
    if (Date.now() >= deadline) return undefined;
    await sleep(everyMs);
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
