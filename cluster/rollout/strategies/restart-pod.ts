import { clearingJob } from "../../state/change";
import { hadPod, type OutdatedNode, type PreviousNodeState } from "../../state/journal";
import type { PodControl, Strategy } from "./index";

/** Replaces the node's pod with one of the new template. */
export const restartPod: Strategy = {
  keepsAgent: true,

  async forward(control, _previous, from) {
    const { context, pods } = control.parts;
    context.report(`${from.node}: restarting ${pods.agent.name}`);
    await replacePod(control, from);
  },

  back: (control, previous) => control.restoreHost(previous.node, () => startEarlierPod(control, previous)),
};

export async function replacePod(control: PodControl, { node, mode, isStale }: OutdatedNode): Promise<void> {
  const { rollout, pods } = control.parts;
  await control.setTunnelMtu("raise", node);
  if (isStale) await pods.deleteOn(node);
  await control.startPod(node, clearingJob(rollout.move, mode, rollout.move.mode));
}

export async function startEarlierPod(control: PodControl, previous: PreviousNodeState): Promise<void> {
  const { rollout } = control.parts;
  const { node, mode } = previous;
  if (hadPod(rollout, previous)) await control.startPod(node, clearingJob(rollout.move, mode, mode));
}
