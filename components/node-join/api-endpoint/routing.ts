// The waves and the preview message of a move onto the balancers or off them.
import type { NodeFacts } from "../../../cluster/state/nodes";
import { nodesOf } from "../../../cluster/state/journal";
import { batchSize, inOrder, reasonToSkip, waveGoals } from "../../../cluster/rollout/policy";
import type { NodeRoute, RouteVerb, Routing } from "../../../cluster/steps/api-endpoint";
import { count, listOf } from "../../../cluster/wording";
import type { PlanContext } from "../../core/plan/context";
import { policyFor, jobOptions } from "../../core/plan/policy";

/** Splits nodes as a rollout would, and leaves out those that it would not reach in this run. */
export function inWaves(nodes: readonly NodeFacts[], context: PlanContext): NodeFacts[][] {
  const policy = policyFor(context);
  const reachable = new Map(nodes.filter((node) => !reasonToSkip(node, policy)).map((node) => [node.name, node]));
  const order = inOrder([...reachable.values()], (name) => policy.canary.includes(name));
  const goals = waveGoals(policy, order).slice(0, context.rollout.stopAfterWave);
  return goals.map((goal, index) =>
    order.slice(goals[index - 1] ?? 0, goal).flatMap((name) => reachable.get(name) ?? []),
  );
}

function describe({ waves, server, balancer, batchSize }: Routing): string | undefined {
  const doing = (verb: RouteVerb): string[] => nodesOf(waves.flat().filter(({ verbs }) => verbs.includes(verb)));
  const parts: Record<RouteVerb, (nodes: string) => string> = {
    install: (nodes) => `a balancer over ${listOf(balancer?.upstreams ?? [])} starts on ${nodes}`,
    check: (nodes) => `${server} is tried from ${nodes}`,
    point: (nodes) => `the kubelet restarts on ${nodes} to use ${server}, unless it does already`,
    remove: (nodes) => `the balancer is removed from ${nodes}`,
  };
  const said = Object.entries(parts).flatMap(([verb, words]) => {
    const nodes = doing(verb as RouteVerb);
    return nodes.length > 0 ? words(listOf(nodes)) : [];
  });
  return said.length > 0 ? `api endpoint: ${said.join("; ")}; ${count(batchSize, "node")} at a time.` : undefined;
}

/** The step's input, if any node is due. */
export function planRouting(
  options: Pick<Routing, "server" | "port" | "balancer">,
  waves: readonly NodeRoute[][],
  context: PlanContext,
): Routing | undefined {
  if (waves.flat().length === 0) return undefined;
  const routing = {
    ...options,
    ...jobOptions(context),
    waves,
    batchSize: batchSize(context.rollout, context.facts.nodes.length),
  };
  const words = describe(routing);
  if (words) context.diagnostics.announce(words);
  return routing;
}

/** The part of a routing that concerns these nodes. */
export function routingFor(nodes: readonly string[], all: Routing | undefined): Routing | undefined {
  const waves = all?.waves
    .map((wave) => wave.filter(({ node }) => nodes.includes(node)))
    .filter((wave) => wave.length > 0);
  return all && waves?.length ? { ...all, waves } : undefined;
}
