import { labels } from "../../names";
import { clearingJob } from "../../state/change";
import { hadPod } from "../../state/journal";
import type { Strategy } from "./index";

/** Takes the agent off the node with a label, and clears the rules that it has left in the kernel. */
export const removeAgent: Strategy = {
  keepsAgent: false,

  async forward(control, _previous, { node, mode }) {
    const { context, rollout, pods, jobs } = control.parts;
    const clear = clearingJob(rollout.move, mode, "none");
    context.report(`${node}: removing ${pods.agent.name} and its rules`);
    await control.keepOff(node, labels.removed(pods.agent.name), "true");
    if (clear) await jobs.run(node, clear);
  },

  back(control, previous) {
    const { rollout, nodes, pods } = control.parts;
    const { node } = previous;
    return control.restoreHost(node, async () => {
      await nodes.patchMetadata(node, { labels: { [labels.removed(pods.agent.name)]: null } });
      if (hadPod(rollout, previous)) await control.startPod(node, undefined);
    });
  },
};
