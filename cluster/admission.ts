import type { V1Node } from "@kubernetes/client-node";
import { type LiveAgent, probeRecord } from "./agents";
import { type Api, retryOnConflict } from "./api/client";
import { paths } from "./api/paths";
import { annotations, unverifiedTaint } from "./marks";

/** Records that a node has passed the probe with these agents, and opens it to workloads, in one write. */
export async function admit(api: Api, name: string, agents: readonly LiveAgent[]): Promise<void> {
  const records = Object.fromEntries(agents.map((agent) => [annotations.probed(agent.name), probeRecord(agent)]));
  await retryOnConflict(async () => {
    const { metadata, spec } = await api.get<V1Node>(paths.nodes(name));
    // Taints are written as a whole list. The version keeps this from undoing someone else's change to it.
    await api.merge(paths.nodes(name), {
      metadata: { resourceVersion: metadata?.resourceVersion, annotations: records },
      spec: { taints: spec?.taints?.filter(({ key }) => key !== unverifiedTaint.key) },
    });
  });
}
