import type { V1Container } from "@kubernetes/client-node";
import { Failure } from "../failure";
import { nameOf, oldServiceJob } from "../nodes/host-jobs";
import { withJobs, type JobOptions } from "../nodes/node-work";
import type { Handover } from "../state/change";
import { requireOnEach } from "../nodes/each-node";
import { listOf } from "../wording";
import type { StepContext } from "../api/client";

export interface CutoverCheck extends JobOptions {
  readonly handover: Handover;
  /** The nodes that have a pod network, and so must have the old service. */
  readonly nodes: readonly string[];
  readonly images: readonly Pick<V1Container, "image">[];
}

/** Checks the nodes before a cutover writes anything, because its first changes act on the whole cluster. */
export function checkCutover(outer: StepContext, input: CutoverCheck): Promise<void> {
  const { handover, nodes, image, images } = input;
  return withJobs(outer, input, async ({ jobs, interrupted, context }) => {
    await requireOnEach(nodes, interrupted, "The cutover cannot begin.", async (node) => {
      if ((await jobs.run(node, oldServiceJob("inspect", image, handover), interrupted)) !== "present") {
        throw new Failure(`it has a pod network, but no ${nameOf(handover)}; check weft:network.handover`);
      }
      if (handover.cutover) await jobs.run(node, handover.cutover.prepare, interrupted);
      await jobs.pull(node, images, interrupted);
    });
    context.report(`${nameOf(handover)} is ready for the cutover on ${listOf(nodes)}`);
  });
}
