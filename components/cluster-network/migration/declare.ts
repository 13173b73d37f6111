// A migration's place in the order of a run.
import type * as pulumi from "@pulumi/pulumi";
import type { PlannedPlugin } from "../../core/contract/plugin";
import { declareDaemonSet, declareInstall, declareRollout } from "../../core/resources/agent";
import type { Graph } from "../../core/resources/graph";
import type { AgentPlan } from "../../core/rollout/plan";
import type { MigrationPlan } from "./phase";

export function rulesComponent(rules: AgentPlan): PlannedPlugin["component"] {
  return {
    type: "weft:index:Migration",
    declare: (graph) => declareDaemonSet(graph, rules, declareRollout(graph, rules, declareInstall(graph, rules, []))),
  };
}

/**
 * A node that is half moved, or a plugin that is broken and unwanted, would fail the other steps' gates. So they are
 * dealt with first. Returns the graph for the rest of the run.
 */
export function beforeAgents(graph: Graph, plan: MigrationPlan | undefined): Graph {
  if (!plan) return graph;
  const steps = graph.prefixed("migration");
  const removed = steps.step("remove", { step: "removeSide", input: plan.removal });
  if (!plan.mixed) return graph.with({ start: removed });
  const resumed = steps.step("resume", { step: "moveNodes", input: plan.mixed.resume }, removed);
  return graph.with({ start: steps.step("open", { step: "openMigration", input: plan.mixed.opening }, resumed) });
}

/** Nodes move once both plugins have passed the probe, and workers have joined and left. Returns the last step. */
export function afterProbe(
  graph: Graph,
  plan: MigrationPlan | undefined,
  probed: pulumi.CustomResource,
): pulumi.CustomResource {
  if (!plan) return probed;
  const steps = graph.prefixed("migration");
  const closed = steps.step("close", { step: "closeMigration", input: plan.closes ? {} : undefined }, probed);
  if (!plan.mixed) return closed;
  return plan.mixed.waves.reduce(
    (previous, input, index) => steps.step(`move-${index + 1}`, { step: "moveNodes", input }, previous),
    steps.step("prepare", { step: "prepareMigration", input: plan.mixed.preparation }, closed),
  );
}
