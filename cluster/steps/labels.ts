import type { V1Node } from "@kubernetes/client-node";
import { retryOnConflict } from "../api/client";
import { paths } from "../api/paths";
import { LiveNodes } from "../live-nodes";
import { type NodeMarks, patchFor } from "../node-marks";
import { describeNode } from "../nodes";
import { listOf } from "../wording";
import type { StepContext } from "./context";

/** By node name. */
export type Labelling = Readonly<Record<string, NodeMarks>>;

/** Goes through the API, because a kubelet may not give its own Node a label such as a role. */
export async function label(context: StepContext, wanted: Labelling): Promise<void> {
  const { api, signal, report } = context;
  await (await LiveNodes.follow(context)).awaitRegistered(Object.keys(wanted), signal);
  for (const [name, marks] of Object.entries(wanted)) {
    await retryOnConflict(async () => {
      const node = await api.find<V1Node>(paths.nodes(name));
      const patch = node && patchFor(describeNode(node), marks);
      if (!patch) return;
      // Taints are written as a whole list. The version keeps this from undoing someone else's change to it.
      const metadata = { ...patch.metadata, resourceVersion: node.metadata?.resourceVersion };
      await api.merge(paths.nodes(name), { ...patch, metadata });
    });
  }
  report(`updated ${listOf(Object.keys(wanted))}`);
}
