import type { V1Node } from "@kubernetes/client-node";
import { type LiveAgent, probeRecord, runsOn } from "./agents";
import { type Api, retryOnConflict } from "./api/client";
import { paths } from "./api/paths";
import { annotations, unverifiedTaint } from "./marks";
import type { NodeFacts } from "./nodes";

/** Records that a node has passed the probe with the agents that it runs, and opens it to workloads, in one write. */
export async function admit(api: Api, node: NodeFacts, agents: readonly LiveAgent[]): Promise<void> {
  const path = paths.nodes(node.name);
  const own = agents.filter((agent) => runsOn(agent, node));
  const records = Object.fromEntries(own.map((agent) => [annotations.probed(agent.name), probeRecord(agent)]));
  await retryOnConflict(async () => {
    const { metadata, spec } = await api.get<V1Node>(path);
    // Taints are written as a whole list. The version keeps this from undoing someone else's change to it.
    await api.merge(path, {
      metadata: { resourceVersion: metadata?.resourceVersion, annotations: records },
      spec: { taints: spec?.taints?.filter(({ key }) => key !== unverifiedTaint.key) },
    });
  });
}
