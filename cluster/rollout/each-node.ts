import { Failure } from "../failure";
import type { Failures } from "../probe/verdict";
import { allFinished } from "../waiting";

/** Works on nodes side by side, and collects what goes wrong on each. */
export async function onEachNode<T extends { readonly node: string }>(
  entries: readonly T[],
  signal: AbortSignal,
  work: (entry: T) => Promise<unknown>,
): Promise<Failures> {
  const attempt = async (entry: T): Promise<[string, string][]> => {
    try {
      await work(entry);
      return [];
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      return [[entry.node, error.message]];
    }
  };
  const failures = await allFinished(entries.map(attempt));
  // An interruption is no node's fault.
  signal.throwIfAborted();
  return new Map(failures.flat());
}
