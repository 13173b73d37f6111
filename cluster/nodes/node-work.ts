// The contexts of steps that work on nodes: the cluster's lock, then jobs, then jobs on many nodes in batches.
import type { StepContext } from "../api/client";
import { describeByNode, Failure } from "../failure";
import { annotations, systemNamespace } from "../names";
import { nodesOf } from "../state/journal";
import { isUnverified } from "../state/nodes";
import { inBatches, scoped } from "../waiting";
import { onEachNode } from "./each-node";
import { LiveNodes } from "./live-nodes";
import { withLock } from "./lock";
import { NodeJobs } from "./node-jobs";
import type { PullSecrets } from "./pull-secrets";
import { removeLeftovers } from "./temporary-objects";

/** What a step that changes nodes works with. */
export interface LockedContext {
  /** This context's signal does not abort with the step, so that work begun on a node is finished or undone. */
  readonly context: StepContext;
  /** Aborts when the step is interrupted. For the waits that can be cut short without harm. */
  readonly interrupted: AbortSignal;
  /** Aborts when another run has taken the lock, after which not even a rollback may go on. */
  readonly lockLost: AbortSignal;
  readonly nodes: LiveNodes;
}

/** How the waves of one run share their temporary objects. */
export interface ObjectReuse {
  /** The id of the temporary objects that the previous step has left for this one. */
  readonly reusedId?: string | undefined;
  /** If this step succeeds, it leaves its temporary objects for the next. */
  readonly keepsObjects?: boolean;
}

/** Runs `work` under the cluster's lock, after deleting the temporary objects of earlier steps. */
export function withLockedContext<T>(
  outer: StepContext,
  work: (locked: LockedContext) => Promise<T>,
  reuse: ObjectReuse = {},
): Promise<T> {
  const underLock = ({ signal: interrupted }: StepContext, lockLost: AbortSignal): Promise<T> =>
    scoped([], async (signal) => {
      const context = { ...outer, signal };
      const [nodes] = await Promise.all([LiveNodes.follow(context), removeLeftovers(context.api, reuse.reusedId)]);
      interrupted.throwIfAborted();
      return work({ context, interrupted, lockLost, nodes });
    });
  return withLock(outer, underLock, reuse.keepsObjects);
}

export interface JobOptions extends PullSecrets {
  /** A busybox image. */
  readonly image: string;
  /** The timeout of one job, including the pull of its image. */
  readonly timeoutMs: number;
}

export interface JobContext extends LockedContext {
  readonly jobs: NodeJobs;
}

export function withJobs<T>(
  outer: StepContext,
  { timeoutMs, pullSecrets }: JobOptions,
  work: (jobContext: JobContext) => Promise<T>,
): Promise<T> {
  const settings = { namespace: systemNamespace, timeoutMs, pullSecrets };
  return withLockedContext(outer, async (locked) => {
    const jobs = await NodeJobs.open(locked.context, settings, locked.nodes);
    return work({ ...locked, jobs });
  });
}

/**
 * Works on nodes batch by batch, and stops at the first batch in which one fails. A new node that fails stops nothing:
 * its error goes into an annotation, which the probe then reports instead of admitting the node.
 */
export async function prepareNodes<T extends { readonly node: string }>(
  { context, interrupted, nodes }: JobContext,
  entries: readonly T[],
  { topic, batchSize }: { readonly topic: string; readonly batchSize: number },
  work: (entry: T) => Promise<void>,
): Promise<void> {
  await nodes.awaitRegistered(nodesOf(entries), interrupted);
  for (const batch of inBatches(entries, batchSize)) {
    const failures = await onEachNode(batch, interrupted, async (entry) => {
      if (nodes.isDown(entry.node)) {
        context.report(`${entry.node}: skipped, down`);
        return;
      }
      await work(entry);
      const earlierError = nodes.get(entry.node)?.annotations[annotations.preparationError];
      if (earlierError?.startsWith(topic)) {
        await nodes.patchMetadata(entry.node, { annotations: { [annotations.preparationError]: null } });
      }
    });
    for (const [name, error] of failures) {
      const node = nodes.get(name);
      if (node && !isUnverified(node)) continue;
      await nodes.patchMetadata(name, { annotations: { [annotations.preparationError]: `${topic}: ${error}` } });
      failures.delete(name);
    }
    if (failures.size > 0) {
      throw new Failure(`${describeByNode(failures)}\nFix the cause and run \`pulumi up\` again.`);
    }
  }
}
