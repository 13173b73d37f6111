import { removeLeftovers } from "../leftovers";
import { LiveNodes } from "../live-nodes";
import { withLock } from "../lock";
import { scoped } from "../waiting";
import type { StepContext } from "./context";

/** What a step that changes nodes works with. */
export interface Hold {
  /** Its signal does not abort with the step, so that what has begun on a node ends or is undone. */
  readonly context: StepContext;
  /** Ends the waits that can be cut short without harm. */
  readonly interrupted: AbortSignal;
  /** Another run has the lock, so not even a rollback may go on. */
  readonly lockLost: AbortSignal;
  readonly nodes: LiveNodes;
}

/** How the waves of one run share their short-lived objects. */
export interface Sharing {
  /** The id of those that the step before has left for this one. */
  readonly inherits?: string | undefined;
  /** If this step succeeds, it leaves some for the next. */
  readonly passesOn?: boolean;
}

/** Runs `work` under the cluster's lock, once what earlier steps have left is gone. */
export function withHold<T>(outer: StepContext, work: (hold: Hold) => Promise<T>, sharing: Sharing = {}): Promise<T> {
  const locked = ({ signal: interrupted }: StepContext, lockLost: AbortSignal): Promise<T> =>
    scoped([], async (signal) => {
      const context = { ...outer, signal };
      const [nodes] = await Promise.all([LiveNodes.follow(context), removeLeftovers(context.api, sharing.inherits)]);
      interrupted.throwIfAborted();
      return work({ context, interrupted, lockLost, nodes });
    });
  return withLock(outer, locked, sharing.passesOn);
}
