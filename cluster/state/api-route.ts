import { type LiveAgent, runsOn } from "./agents";
import { isLoopback } from "../endpoint";
import { annotations } from "../names";
import type { NodeFacts } from "./nodes";

/** How far Weft has taken a node towards a balancer on its loopback. Nodes hold this format. */
export interface ApiRoute {
  /** A balancer has answered here. */
  readonly port: number;
  /** Of the balancer's manifest, if that is Weft's. */
  readonly revision?: string | undefined;
  /** The kubelet has been seen to use it. */
  readonly kubelet: boolean;
}

export function apiRouteOf(node: NodeFacts): ApiRoute | undefined {
  const json = node.annotations[annotations.apiRoute];
  return json === undefined ? undefined : (JSON.parse(json) as ApiRoute);
}

/** Whether an agent there needs the balancer, or may still because its rollout has not reached the node. */
export function mayNeedBalancer(node: NodeFacts, agents: readonly LiveAgent[]): boolean {
  return agents.some((agent) => {
    const { apiEndpoint } = agent.settings;
    return (
      runsOn(agent, node) && (agent.behind.has(node.name) || (apiEndpoint !== undefined && isLoopback(apiEndpoint)))
    );
  });
}
