import { agentsAmong } from "../../../cluster/state/agents";
import { apiRouteOf, mayNeedBalancer } from "../../../cluster/state/api-route";
import { apiServersOf } from "../../../cluster/state/api-servers";
import { endpointAt, isLoopback, splitEndpoint } from "../../../cluster/endpoint";
import type { NodeFacts } from "../../../cluster/state/nodes";
import type { NodeRoute, RouteVerb, Routing } from "../../../cluster/steps/api-endpoint";
import { type JoiningNodes, stayingNodes, type PlanContext } from "../../core/plan/context";
import { runningBalancers } from "./balancer";
import { checkCertificates } from "./checks";
import { type LocalPlan, planLocal } from "./local-plan";
import { inWaves, planRouting } from "./routing";
import { type EndpointSettings, wantedEndpoint } from "../../core/config/api-endpoint";

export interface EndpointPlan extends LocalPlan {
  /** Takes nodes off their balancers, once the agents have left them. */
  readonly offBalancers: Routing | undefined;
}

/** A real address of the API, for a host that has no balancer yet or is to have none. */
export function directEndpoint({ apiEndpoint }: EndpointSettings, { facts }: PlanContext): string | undefined {
  if (apiEndpoint !== undefined && apiEndpoint !== "local") return apiEndpoint;
  const published = facts.discovery && splitEndpoint(facts.discovery.server);
  const endpoint = published && endpointAt(published.host, published.port);
  const servers = apiServersOf(facts);
  const isStopped = servers.some((server) => server.endpoint === endpoint && !server.isUp);
  if (endpoint !== undefined && !isLoopback(endpoint) && !(isStopped && apiEndpoint === "local")) return endpoint;
  return (servers.find(({ isUp }) => isUp) ?? servers[0])?.endpoint;
}

function planOffBalancers(
  settings: EndpointSettings,
  agentsChange: boolean,
  context: PlanContext,
): Routing | undefined {
  const { facts } = context;
  const agents = agentsAmong(facts.daemonSets, facts.configMaps);
  // A step that failed on a node may have left a balancer there, and no record.
  const running = new Set(runningBalancers(facts).map(({ spec }) => spec?.nodeName));
  const routeOf = (node: NodeFacts): NodeRoute[] => {
    const found = apiRouteOf(node);
    const isOwn = found?.revision !== undefined || running.has(node.name);
    if ((!found && !isOwn) || (!agentsChange && mayNeedBalancer(node, agents))) return [];
    // A kubelet leaves someone else's balancer only for an endpoint that the stack names.
    const moves = isOwn || (found?.kubelet === true && settings.apiEndpoint !== undefined);
    const verbs: RouteVerb[] = moves ? ["check", "point"] : [];
    return [{ node: node.name, verbs: isOwn ? [...verbs, "remove"] : verbs, route: undefined }];
  };
  const server = directEndpoint(settings, context);
  if (server === undefined) return undefined;
  const port = facts.nodes.map(apiRouteOf).find(Boolean)?.port ?? settings.localBalancer.port;
  const waves = inWaves(stayingNodes(context), context).map((wave) => wave.flatMap(routeOf));
  return planRouting({ server, port }, waves, context);
}

/** @param agentsChange Whether this run changes an agent, which may free its nodes of their balancers. */
export function planEndpoint(
  settings: EndpointSettings,
  joiningNodes: JoiningNodes,
  agentsChange: boolean,
  context: PlanContext,
): EndpointPlan {
  const wanted = wantedEndpoint(settings);
  if (wanted && settings.apiEndpoint === "local") {
    return { ...planLocal(settings.localBalancer, wanted, joiningNodes, context), offBalancers: undefined };
  }
  const offBalancers = planOffBalancers(settings, agentsChange, context);
  const isUsed = offBalancers !== undefined || agentsChange || joiningNodes.first.length + joiningNodes.late.length > 0;
  if (wanted && isUsed) checkCertificates(wanted, context);
  return { balancer: undefined, first: undefined, late: undefined, offBalancers };
}
