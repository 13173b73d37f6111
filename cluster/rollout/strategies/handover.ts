import type { StepContext } from "../../api/client";
import { Failure } from "../../failure";
import { podsOn } from "../../nodes/drain";
import { nameOf, oldServiceJob, retireFilesJob } from "../../nodes/host-jobs";
import type { NodeJobs } from "../../nodes/node-jobs";
import type { Handover, OldService } from "../../state/change";
import { isStatic } from "../../state/facts";
import { hadPod, type PreviousNodeState } from "../../state/journal";
import { waitFor } from "../../waiting";
import type { Policy } from "../policy";
import type { Strategy } from "./index";
import { replacePod, restartPod, startEarlierPod } from "./restart-pod";

/** Returns once the old service has stopped on the node, and nothing can start it. */
async function stopOldService(
  { api, signal }: StepContext,
  jobs: NodeJobs,
  { probe, nodeTimeoutMs }: Policy,
  old: OldService,
  node: string,
): Promise<void> {
  const staticPods = async (): Promise<(string | undefined)[]> =>
    (await podsOn(api, node)).filter(isStatic).map(({ metadata }) => metadata?.uid);
  const before = "staticPod" in old ? await staticPods() : [];
  const output = await jobs.run(node, oldServiceJob("stop", probe.image, old));
  if (before.length === 0 || output !== "stopped") return;

  // The kubelet removes a static pod from the API once it has ended. A pod's name need not be its manifest's.
  const oneHasEnded = async (): Promise<boolean> => {
    const now = await staticPods();
    return before.some((uid) => !now.includes(uid));
  };
  if (!(await waitFor(oneHasEnded, { timeoutMs: nodeTimeoutMs, signal, everyMs: 500 }))) {
    throw new Failure("the static pod has not stopped, though its manifest is gone");
  }
}

/** Stops the unit or static pod that has done the agent's job on the node, and starts the DaemonSet's pod there. */
export function handOver(handover: Handover): Strategy {
  const { label, cutover } = handover;
  // A node that an earlier rollout has handed over only needs a restart.
  const isDone = (previous: PreviousNodeState): boolean => previous.label === "true";

  return {
    keepsAgent: true,
    turnLabel: label,

    async inspect({ jobs, nodes, policy, interrupted }, node) {
      if (nodes.get(node)?.labels[label] === "true") return undefined;
      const found = await jobs.run(node, oldServiceJob("inspect", policy.probe.image, handover), interrupted);
      if (found !== "present") return undefined;
      if (cutover) await jobs.run(node, cutover.prepare, interrupted);
      return nameOf(handover);
    },

    async forward(control, previous, from) {
      if (isDone(previous)) return restartPod.forward(control, previous, from);
      const { context, policy, nodes, jobs } = control.parts;
      const { node } = from;
      context.report(`${node}: handing over from ${nameOf(handover)}`);
      await stopOldService(context, jobs, policy, handover, node);
      await nodes.patchMetadata(node, { labels: { [label]: "true" } });
      await replacePod(control, from);
      if (!cutover) return;
      await control.requireStarted(node);
      // Not sooner: a node without any CNI configuration is not Ready, and its pods would leave their Services.
      await jobs.run(node, retireFilesJob(policy.probe.image, cutover.files));
    },

    async conclude({ parts: { policy, jobs } }, previous) {
      if (!cutover || isDone(previous)) return;
      await jobs.run(previous.node, oldServiceJob("rename", policy.probe.image, handover));
    },

    async back(control, previous) {
      if (isDone(previous)) return restartPod.back(control, previous);
      const { policy, rollout, nodes, jobs } = control.parts;
      const { node } = previous;
      if (!hadPod(rollout, previous)) await control.keepOff(node, label, "false");
      await control.restoreHost(node, async () => {
        await startEarlierPod(control, previous);
        await jobs.run(node, oldServiceJob("start", policy.probe.image, handover));
        if (hadPod(rollout, previous)) await nodes.patchMetadata(node, { labels: { [label]: previous.label ?? null } });
      });
    },
  };
}
