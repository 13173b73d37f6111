// Which nodes are due to reach the API in another way.
import { agentsAmong } from "../../cluster/agents";
import { type ApiRoute, apiRouteOf, mayNeedBalancer } from "../../cluster/api-route";
import { apiServersOf, endpointAt, isLoopback, splitEndpoint } from "../../cluster/api-servers";
import { isControlPlane, isLinux, namesOf, type NodeFacts } from "../../cluster/nodes";
import { nodesOf } from "../../cluster/rollout/journal";
import { batchSize, inOrder, reasonToSkip, waveGoals } from "../../cluster/rollout/policy";
import type { NodeRoute, RouteVerb, Routing } from "../../cluster/steps/api-endpoint";
import { count, listOf } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { policyFor, workTerms } from "../rollout/policy";
import { type Balancer, balancerFor, balancerName, defaultImage } from "./balancer";
import { checkCertificates, checkControlPlanes, checkPorts, checkPortStays } from "./checks";
import { type EndpointSettings, wantedEndpoint } from "./settings";

/** The nodes that join in each of the run's two rounds. */
export interface Arrivals {
  readonly first: readonly string[];
  readonly late: readonly string[];
}

export interface EndpointPlan {
  /** A host that joins gets its manifest at once. */
  readonly balancer: Balancer | undefined;
  readonly first: Routing | undefined;
  readonly late: Routing | undefined;
  /** Takes nodes off their balancers, once the agents have left them. */
  readonly retreat: Routing | undefined;
}

/** A real address of the API, for a host that has no balancer yet or is to have none. */
export function directEndpoint({ apiEndpoint }: EndpointSettings, { facts }: Survey): string | undefined {
  if (apiEndpoint !== undefined && apiEndpoint !== "local") return apiEndpoint;
  const published = facts.discovery && splitEndpoint(facts.discovery.server);
  const endpoint = published && endpointAt(published.host, published.port);
  const servers = apiServersOf(facts);
  const isStopped = servers.some((server) => server.endpoint === endpoint && !server.isUp);
  if (endpoint !== undefined && !isLoopback(endpoint) && !(isStopped && apiEndpoint === "local")) return endpoint;
  return (servers.find(({ isUp }) => isUp) ?? servers[0])?.endpoint;
}

/** Splits the nodes on which something restarts as a rollout would, and leaves out those that it would not reach. */
function inWaves(nodes: readonly NodeFacts[], survey: Survey): string[][] {
  const policy = policyFor(survey);
  const order = inOrder(
    nodes.filter((node) => !reasonToSkip(node, policy)),
    (name) => policy.canary.includes(name),
  );
  const goals = waveGoals(policy, order).slice(0, survey.rollout.stopAfterWave);
  return goals.map((goal, index) => order.slice(goals[index - 1] ?? 0, goal));
}

function routing(
  terms: Pick<Routing, "server" | "port" | "balancer">,
  waves: NodeRoute[][],
  survey: Survey,
): Routing | undefined {
  if (waves.flat().length === 0) return undefined;
  return { ...terms, ...workTerms(survey), waves, batchSize: batchSize(survey.rollout, survey.facts.nodes.length) };
}

function presentNodes({ facts, leaving = [] }: Survey): NodeFacts[] {
  return facts.nodes.filter((node) => isLinux(node) && !leaving.includes(node.name));
}

function balancerOf({ localBalancer }: EndpointSettings, { facts }: Survey): Balancer | undefined {
  const { managed, port, healthPort } = localBalancer;
  // A newer default in a newer Weft must not restart anything.
  const running = facts.staticPods.find(({ metadata }) => metadata?.name?.startsWith(balancerName));
  const image = localBalancer.image ?? running?.spec?.containers[0]?.image ?? defaultImage;
  const upstreams = apiServersOf(facts).map(({ endpoint }) => endpoint);
  return managed ? balancerFor({ image, port, healthPort, upstreams: upstreams.sort() }) : undefined;
}

function announce(waves: Routing["waves"], { server, balancer, batchSize }: Routing, { findings }: Survey): void {
  const doing = (verb: RouteVerb): string[] => nodesOf(waves.flat().filter(({ verbs }) => verbs.includes(verb)));
  const parts = {
    install: `HAProxy over ${listOf(balancer?.upstreams ?? [])} starts anew on`,
    check: `${server} is tried from`,
    point: `the kubelet moves to ${server}, with a restart unless it is there already, on`,
    remove: "the balancer is removed from",
  };
  const said = Object.entries(parts).flatMap(([verb, words]) => {
    const nodes = doing(verb as RouteVerb);
    return nodes.length > 0 ? `${words} ${listOf(nodes)}` : [];
  });
  if (said.length > 0) findings.announce(`api endpoint: ${said.join("; ")}; ${count(batchSize, "node")} at a time.`);
}

function planLocal(settings: EndpointSettings, server: string, arrivals: Arrivals, survey: Survey): EndpointPlan {
  const { port } = settings.localBalancer;
  const balancer = balancerOf(settings, survey);
  const terms = { server, port, balancer };
  const nodes = presentNodes(survey);

  /** @param mayRestart Otherwise the node gets only what kube-proxy will need there. */
  const entryFor = (node: string, found: ApiRoute | undefined, isWorker: boolean, mayRestart: boolean): NodeRoute[] => {
    const has = found?.port === port ? found : undefined;
    const installs = isWorker && balancer && has?.revision !== balancer.revision && (mayRestart || !has?.revision);
    const points = isWorker && mayRestart && !has?.kubelet;
    const verbs: RouteVerb[] = [
      ...(installs ? ["install" as const] : has ? [] : ["check" as const]),
      ...(points ? ["point" as const] : []),
    ];
    const route = {
      port,
      revision: installs ? balancer.revision : found?.revision,
      kubelet: points || (has?.kubelet ?? false),
    };
    return verbs.length > 0 ? [{ node, verbs, route }] : [];
  };
  const entryOf = (node: NodeFacts, mayRestart: boolean): NodeRoute[] =>
    entryFor(node.name, apiRouteOf(node), !isControlPlane(node), mayRestart);
  const arriving = (names: readonly string[]): NodeRoute[] =>
    names.flatMap((name) => entryFor(name, undefined, true, true));

  const byName = new Map(nodes.map((node) => [node.name, node]));
  const waves = inWaves(
    nodes.filter((node) => !isControlPlane(node)),
    survey,
  );
  const reached = new Set(waves.flat());
  const others = nodes.filter((node) => !reached.has(node.name) && node.health !== "down");
  const standing = [
    others.flatMap((node) => entryOf(node, false)),
    ...waves.map((names) => names.flatMap((name) => byName.get(name) ?? []).flatMap((node) => entryOf(node, true))),
  ];
  const first = routing(terms, [...standing, arriving(arrivals.first)], survey);
  const late = routing(terms, [arriving(arrivals.late)], survey);

  const waiting = nodes.filter(
    (node) =>
      !reached.has(node.name) && entryOf(node, true).length > 0 && (node.health === "down" || !isControlPlane(node)),
  );
  if (waiting.length > 0) {
    survey.findings.warn(
      `api endpoint: still to do on ${listOf(namesOf(waiting))} (down, excluded or in a later wave).`,
    );
  }
  const due = first ?? late;
  if (due) {
    const servers = apiServersOf(survey.facts);
    announce([...(first?.waves ?? []), ...(late?.waves ?? [])], due, survey);
    checkCertificates(server, servers, survey);
    checkControlPlanes(settings.localBalancer, servers, survey);
    checkPortStays(settings.localBalancer, survey);
    if (balancer) checkPorts(settings.localBalancer, survey);
  }
  if (balancer?.upstreams.length === 0) {
    survey.findings.refuse({
      path: settingPath("cluster", "apiEndpoint"),
      reason: "No Node is a control plane, so a balancer would have nowhere to send connections.",
      remedy: "Give the API's address instead, or bring your own balancer with localBalancer.managed: false.",
    });
  }
  return { balancer, first, late, retreat: undefined };
}

/** A kubelet leaves someone else's balancer only for an endpoint that the stack names. */
function planRetreat(settings: EndpointSettings, agentsChange: boolean, survey: Survey): Routing | undefined {
  const agents = agentsAmong(survey.facts.daemonSets, survey.facts.configMaps);
  const routed = presentNodes(survey).filter(
    (node) => apiRouteOf(node) && (agentsChange || !mayNeedBalancer(node, agents)),
  );
  const routes = new Map(routed.map((node) => [node.name, apiRouteOf(node)]));
  const entryFor = (node: string): NodeRoute => {
    const { revision, kubelet } = routes.get(node) ?? {};
    const moves = kubelet && (revision ?? settings.apiEndpoint) !== undefined;
    const verbs: RouteVerb[] = [
      ...(moves ? (["check", "point"] as const) : []),
      ...(revision ? (["remove"] as const) : []),
    ];
    return { node, verbs, route: undefined };
  };
  const server = directEndpoint(settings, survey);
  const port = [...routes.values()][0]?.port;
  if (server === undefined || port === undefined) return undefined;
  const waves = inWaves(routed, survey).map((names) => names.map(entryFor));
  const retreat = routing({ server, port }, waves, survey);
  if (retreat) announce(waves, retreat, survey);
  return retreat;
}

/** @param agentsChange Whether this run changes an agent, which may free its nodes of their balancers. */
export function planEndpoint(
  settings: EndpointSettings,
  arrivals: Arrivals,
  agentsChange: boolean,
  survey: Survey,
): EndpointPlan {
  const wanted = wantedEndpoint(settings);
  if (settings.apiEndpoint === "local" && wanted) return planLocal(settings, wanted, arrivals, survey);
  const retreat = planRetreat(settings, agentsChange, survey);
  if (wanted && (retreat ?? (agentsChange || arrivals.first.length + arrivals.late.length > 0))) {
    checkCertificates(wanted, apiServersOf(survey.facts), survey);
  }
  return { balancer: undefined, first: undefined, late: undefined, retreat };
}
