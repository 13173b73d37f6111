import { describeByNode, Failure, type Failures } from "../failure";
import { allFinished, inBatches } from "../waiting";

/** The most nodes that are checked or probed in parallel. */
export const probeBatchSize = 50;

/** Like `map`, with one batch of nodes in parallel at a time. */
export async function mapInBatches<T, R>(nodes: readonly T[], work: (node: T) => R): Promise<Awaited<R>[]> {
  const results: Awaited<R>[] = [];
  for (const batch of inBatches(nodes, probeBatchSize)) results.push(...(await allFinished(batch.map(work))));
  return results;
}

/** Works on nodes in parallel, and collects what goes wrong on each. */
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

/** Checks nodes batch by batch, and fails under this heading at the first batch in which one fails. */
export async function requireOnEach(
  nodes: readonly string[],
  signal: AbortSignal,
  heading: string,
  check: (node: string) => Promise<unknown>,
): Promise<void> {
  for (const batch of inBatches(nodes, probeBatchSize)) {
    const entries = batch.map((node) => ({ node }));
    const failures = await onEachNode(entries, signal, ({ node }) => check(node));
    if (failures.size > 0) throw new Failure(`${heading}\n${describeByNode(failures)}`);
  }
}
