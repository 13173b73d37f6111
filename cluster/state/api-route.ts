import { type LiveAgent, runsOn } from "./agents";
import { isLoopback } from "../endpoint";
import { annotations } from "../names";
import type { NodeFacts } from "./nodes";

/** A node's progress towards using a load balancer on localhost. Nodes hold this format. */
export interface ApiRoute {
  /** The port on which a balancer has answered. */
  readonly port: number;
  /** The revision of the balancer's manifest, if Weft wrote it. */
  readonly revision?: string | undefined;
  /** The kubelet has been seen to use it. */
  readonly kubelet: boolean;
}

export function apiRouteOf(node: NodeFacts): ApiRoute | undefined {
  const json = node.annotations[annotations.apiRoute];
  return json === undefined ? undefined : (JSON.parse(json) as ApiRoute);
}

/** Whether an agent on the node uses the balancer, or may still do so because its rollout has not reached the node. */
export function mayNeedBalancer(node: NodeFacts, agents: readonly LiveAgent[]): boolean {
  return agents.some((agent) => {
    const { apiEndpoint } = agent.settings;
    return (
      runsOn(agent, node) && (agent.behind.has(node.name) || (apiEndpoint !== undefined && isLoopback(apiEndpoint)))
    );
  });
}
