// Which nodes are due on the way to `apiEndpoint: local`.
import { type ApiRoute, apiRouteOf } from "../../../cluster/state/api-route";
import { apiServersOf } from "../../../cluster/state/api-servers";
import { isControlPlane, namesOf, type NodeFacts } from "../../../cluster/state/nodes";
import type { NodeRoute, RouteVerb, Routing } from "../../../cluster/steps/api-endpoint";
import { listOf } from "../../../cluster/wording";
import type { LocalBalancerSettings } from "../../core/config/api-endpoint";
import { type JoiningNodes, stayingNodes, type PlanContext } from "../../core/plan/context";
import { haproxyImage } from "../../core/plan/images";
import { type Balancer, balancerFor, imageOf, runningBalancers, upstreamImageOf } from "./balancer";
import { checkLocal } from "./checks";
import { inWaves, planRouting } from "./routing";

export interface LocalPlan extends Readonly<Record<keyof JoiningNodes, Routing | undefined>> {
  /** join.sh writes this balancer's manifest on a host that joins. */
  readonly balancer: Balancer | undefined;
}

/** A `skipped` node is excluded or in a later wave. Nothing restarts there, but it gets the balancer that kube-proxy needs. */
type Reach = "control plane" | "skipped" | "due";

function balancerOf(
  { managed, image, port, healthPort }: LocalBalancerSettings,
  { facts, images }: PlanContext,
): Balancer | undefined {
  if (!managed) return undefined;
  // A newer default in a newer Weft must not restart anything.
  const upstream = image ?? runningBalancers(facts).map(upstreamImageOf)[0] ?? haproxyImage;
  const upstreams = apiServersOf(facts)
    .map(({ endpoint }) => endpoint)
    .sort();
  return balancerFor({ image: images.place(upstream, "api-balancer"), port, healthPort, upstreams }, upstream);
}

function announceImage({ image }: Balancer, { facts, images, diagnostics }: PlanContext): void {
  const earlier = runningBalancers(facts)
    .map(imageOf)
    .find((running) => running !== image);
  if (earlier) diagnostics.announce(`api endpoint: the balancers' image ${earlier} → ${image}.`);
  if (images.settings.pullSecrets.length === 0) return;
  diagnostics.warn(
    `The balancer is a static pod, and can use no pull secret. Weft fetches ${image} for it once; ` +
      "give the workers' container runtime a login too, or a node that has lost the image cannot reach the API.",
  );
}

function routeFor(
  node: string,
  found: ApiRoute | undefined,
  reach: Reach,
  { port, balancer }: Pick<Routing, "port" | "balancer">,
): NodeRoute[] {
  const has = found?.port === port ? found : undefined;
  const isOutdated = balancer !== undefined && has?.revision !== balancer.revision;
  const installs = isOutdated && (reach === "due" || (reach === "skipped" && has?.revision === undefined));
  const points = reach === "due" && !has?.kubelet;
  const verbs: RouteVerb[] = [];
  if (installs) verbs.push("install");
  else if (!has) verbs.push("check");
  if (points) verbs.push("point");
  const revision = installs ? balancer.revision : found?.revision;
  return verbs.length > 0 ? [{ node, verbs, route: { port, revision, kubelet: points || has?.kubelet === true } }] : [];
}

export function planLocal(
  settings: LocalBalancerSettings,
  server: string,
  joiningNodes: JoiningNodes,
  context: PlanContext,
): LocalPlan {
  const balancer = balancerOf(settings, context);
  const options = { server, port: settings.port, balancer };
  const routeOf = (node: NodeFacts, reach: Reach): NodeRoute[] =>
    routeFor(node.name, apiRouteOf(node), isControlPlane(node) ? "control plane" : reach, options);
  const joining = (names: readonly string[]): NodeRoute[] =>
    names.flatMap((name) => routeFor(name, undefined, "due", options));

  const nodes = stayingNodes(context);
  const workers = nodes.filter((node) => !isControlPlane(node));
  const waves = inWaves(workers, context);
  const reached = new Set(waves.flat());
  const others = nodes.filter((node) => !reached.has(node));
  const existing = [
    others.filter(({ health }) => health !== "down").flatMap((node) => routeOf(node, "skipped")),
    ...waves.map((wave) => wave.flatMap((node) => routeOf(node, "due"))),
  ];
  const first = planRouting(options, [...existing, joining(joiningNodes.first)], context);
  const late = planRouting(options, [joining(joiningNodes.late)], context);
  if (first ?? late) checkLocal(settings, server, context);
  const installs = [first, late].some((step) => step?.waves.flat().some(({ verbs }) => verbs.includes("install")));
  if (balancer && installs) announceImage(balancer, context);

  const waiting = others.filter(
    (node) => (node.health === "down" || !isControlPlane(node)) && routeOf(node, "due").length > 0,
  );
  if (waiting.length > 0) {
    context.diagnostics.warn(
      `api endpoint: still to do on ${listOf(namesOf(waiting))} (down, excluded or in a later wave).`,
    );
  }
  return { balancer, first, late };
}
