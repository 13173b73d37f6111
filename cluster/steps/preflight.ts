import type { V1Container } from "@kubernetes/client-node";
import { Failure } from "../failure";
import type { Job } from "../state/job";
import { withJobs, type JobOptions } from "../nodes/node-work";
import { requireOnEach } from "../nodes/each-node";
import { listOf } from "../wording";
import type { StepContext } from "../api/client";

export interface Preflight extends JobOptions {
  /** What the nodes are checked for, as an error names it. */
  readonly subject: string;
  readonly nodes: readonly string[];
  /** Each image is pulled on all nodes, unless it lists some. */
  readonly images: readonly (Pick<V1Container, "image"> & { readonly nodes?: readonly string[] })[];
  readonly job: Job;
}

/** Pulls a plugin's images and checks the hosts, before any of its objects is written. */
export function checkFitness(outer: StepContext, input: Preflight): Promise<void> {
  return withJobs(outer, input, async ({ jobs, nodes, interrupted, context }) => {
    const { subject, job } = input;
    await requireOnEach(input.nodes, interrupted, `Not every node can run ${subject}.`, async (node) => {
      const images = input.images.flatMap(({ image, nodes: some }) =>
        some?.includes(node) === false ? [] : { image },
      );
      try {
        await jobs.pull(node, images, interrupted);
        await jobs.run(node, job, interrupted);
      } catch (error) {
        if (!(error instanceof Failure) || !nodes.isDown(node)) throw error;
        context.report(`${node}: skipped, down`);
      }
    });
    context.report(`the images are on ${listOf(input.nodes.filter((node) => !nodes.isDown(node)))}`);
  });
}
