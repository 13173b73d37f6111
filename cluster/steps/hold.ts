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
  readonly nodes: LiveNodes;
}

/** Runs `work` under the cluster's lock, once what earlier steps have left is gone. */
export function withHold<T>(outer: StepContext, work: (hold: Hold) => Promise<T>): Promise<T> {
  return withLock(outer, ({ signal: interrupted }) =>
    scoped([], async (signal) => {
      const context = { ...outer, signal };
      const [nodes] = await Promise.all([LiveNodes.follow(context), removeLeftovers(context.api)]);
      interrupted.throwIfAborted();
      return work({ context, interrupted, nodes });
    }),
  );
}
