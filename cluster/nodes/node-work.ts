// What the steps share that run jobs on nodes outside a rollout.
import type { StepContext } from "../api/context";
import { Failure } from "../failure";
import { describeByNode } from "../failures-by-node";
import { annotations, systemNamespace } from "../names";
import { nodesOf } from "../state/journal";
import { isUnverified } from "../state/nodes";
import { inBatches, scoped } from "../waiting";
import { onEachNode } from "./each-node";
import { LiveNodes } from "./live-nodes";
import { withLock } from "./lock";
import { NodeJobs } from "./node-jobs";
import type { Pulling } from "./pull-secrets";
import { removeLeftovers } from "./temporary-objects";

/** What a step that changes nodes works with. */
export interface LockedContext {
  /** Its signal does not abort with the step, so that what has begun on a node ends or is undone. */
  readonly context: StepContext;
  /** Ends the waits that can be cut short without harm. */
  readonly interrupted: AbortSignal;
  /** Another run has the lock, so not even a rollback may go on. */
  readonly lockLost: AbortSignal;
  readonly nodes: LiveNodes;
}

/** How the waves of one run share their short-lived objects. */
export interface ObjectReuse {
  /** The id of those that the step before has left for this one. */
  readonly inherits?: string | undefined;
  /** If this step succeeds, it leaves some for the next. */
  readonly passesOn?: boolean;
}

/** Runs `work` under the cluster's lock, once what earlier steps have left is gone. */
export function withLockedContext<T>(
  outer: StepContext,
  work: (locked: LockedContext) => Promise<T>,
  sharing: ObjectReuse = {},
): Promise<T> {
  const underLock = ({ signal: interrupted }: StepContext, lockLost: AbortSignal): Promise<T> =>
    scoped([], async (signal) => {
      const context = { ...outer, signal };
      const [nodes] = await Promise.all([LiveNodes.follow(context), removeLeftovers(context.api, sharing.inherits)]);
      interrupted.throwIfAborted();
      return work({ context, interrupted, lockLost, nodes });
    });
  return withLock(outer, underLock, sharing.passesOn);
}

export interface JobOptions extends Pulling {
  /** A busybox. */
  readonly image: string;
  /** For one job, which includes pulling its image. */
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
  return withLockedContext(outer, async (locked) => {
    const jobs = await NodeJobs.open(
      locked.context,
      { namespace: systemNamespace, timeoutMs, pullSecrets },
      locked.nodes,
    );
    return work({ ...locked, jobs });
  });
}

/**
 * Works on nodes batch by batch, and stops at the first batch in which one fails. A new node that fails stops nobody:
 * its trouble is noted on it, and the probe then reports that instead of admitting it.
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
      const noted = nodes.get(entry.node)?.annotations[annotations.trouble];
      if (noted?.startsWith(topic)) await nodes.mark(entry.node, { annotations: { [annotations.trouble]: null } });
    });
    for (const [name, trouble] of failures) {
      const node = nodes.get(name);
      if (node && !isUnverified(node)) continue;
      await nodes.mark(name, { annotations: { [annotations.trouble]: `${topic}: ${trouble}` } });
      failures.delete(name);
    }
    if (failures.size > 0) {
      throw new Failure(`${describeByNode(failures)}\nMend the cause and run \`pulumi up\` again.`);
    }
  }
}
