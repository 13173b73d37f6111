// The pieces from which a component puts an agent's graph together. Steps write the DaemonSet, its ConfigMaps and the
// Deployments first, and Pulumi's resources follow, so state never holds a template that failed.
import type { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { isVersioned } from "../../../cluster/state/config-maps";
import type { Recording } from "../../../cluster/steps/repair";
import type { KubeObject } from "../kube/objects";
import type { AgentPlan } from "../rollout/plan";
import type { After, Graph } from "./graph";
import { refuseIfSkipped } from "./ordering";

/** The agent's objects. A Deployment whose change is postponed is declared as it was last applied. */
function objectsOf({ agent, globals }: AgentPlan): [string, KubeObject][] {
  return Object.entries(agent.objects).flatMap(([key, object]): [string, KubeObject][] => {
    const waiting = globals.postponed.find(({ wanted }) => wanted.name === object.metadata?.name);
    if (object.kind !== "Deployment" || !waiting) return [[key, object]];
    return waiting.applied ? [[key, { ...object, ...waiting.applied }]] : [];
  });
}

/** An adopted agent's configuration is secret, since it may hold a key, as WireGuard's does. */
function declareChosen(graph: Graph, plan: AgentPlan, chooses: (object: KubeObject) => boolean, after: After): After {
  return objectsOf(plan)
    .filter(([, object]) => chooses(object))
    .map(([key, object]) => graph.object(key, object, after, { secret: plan.agent.isAdopted }));
}

/** What the agent's pods need before they start: its namespace, and then its accounts, RBAC and Services. */
export function declarePrerequisites(graph: Graph, plan: AgentPlan, after?: After): After {
  const namespace = declareChosen(graph, plan, ({ kind }) => kind === "Namespace", after);
  const isPlain = (object: KubeObject): boolean =>
    !["Namespace", "Deployment"].includes(object.kind) && !isVersioned(object);
  return [after, namespace, declareChosen(graph, plan, isPlain, [after, namespace])];
}

/** Creates or adopts the DaemonSet. */
export function declareInstall(graph: Graph, plan: AgentPlan, after: After): pulumi.Resource {
  return graph.step("install", { step: "install", input: plan.install }, after);
}

/** Rolls back a rollout whose settings were reverted, or changes the nodes wave by wave. Returns the last wave. */
export function declareRollout(graph: Graph, plan: AgentPlan, after: After): pulumi.Resource {
  return plan.waves.reduce(
    (previous, input, index) => graph.step(`wave-${index + 1}`, { step: "wave", input }, previous),
    graph.step("undo", { step: "undo", input: plan.undo }, after),
  );
}

/** The DaemonSet and the ConfigMaps that change with it, as the rollout has left them. */
export function declareDaemonSet(graph: Graph, plan: AgentPlan, after: After): pulumi.Resource {
  const config = declareChosen(graph, plan, isVersioned, after);
  return graph.object("", plan.heldBack ?? plan.agent.daemonSet, [after, config]);
}

export function declareDeployments(graph: Graph, plan: AgentPlan, after: After): After {
  return declareChosen(graph, plan, ({ kind }) => kind === "Deployment", after);
}

/**
 * Puts back what someone has changed, for all agents at once, since each one's gate needs the others. Returns the graph
 * for the rest of the run, which follows the repair.
 */
export function afterRepair(graph: Graph, plans: readonly AgentPlan[]): Graph {
  const repairs = plans.flatMap(({ repair }) => repair ?? []);
  const input = repairs.length > 0 ? repairs : undefined;
  const start = graph.step("repair", { step: "repair", input });
  // State without this step is from release 0.1.0, which is not safe for `--target`. See `unfinishedAmong`.
  if (!input) refuseIfSkipped(start, graph.nameOf("repair"), pulumi.output(false));
  return graph.with({ start });
}

/** Records how the run leaves the agents, which is what a later preview tells drift from. */
export function declareRecord(graph: Graph, input: Recording | undefined, after: After): local.Command {
  return graph.step("installed", { step: "record", input }, after);
}
