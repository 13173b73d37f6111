import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, runKubeProxyAlone, type StandalonePlan } from "../core/contract/standalone";
import { isRemoved } from "../core/plan/agent";
import type { PlanContext } from "../core/plan/context";
import { declareDaemonSet, declareInstall, declarePrerequisites, declareRollout } from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import type { After, Graph } from "../core/resources/graph";
import type { Rollouts } from "../core/resources/outputs";
import { nobodyJoins, planProbe, planWithoutProbe } from "../core/rollout/probe";
import { type KubeProxyPlan, planKubeProxyAlone } from "./plan";
import { kubeProxySchema, type KubeProxySettings } from "./settings";

export type KubeProxyArgs = AgentArgs<z.input<typeof kubeProxySchema>>;

export const kubeProxyType = "weft:index:KubeProxy";

export function declareKubeProxy(graph: Graph, plan: KubeProxyPlan): After {
  const prerequisites = declarePrerequisites(graph, plan);
  const install = declareInstall(graph, plan, prerequisites);
  // Otherwise `kubeadm upgrade` would write its own kube-proxy over this one.
  graph.step("kubeadm", { step: "disableKubeadmProxy", input: plan.disablesKubeadmAddon ? {} : undefined }, install);
  const rollout = declareRollout(graph, plan, install);
  return isRemoved(plan.agent) ? rollout : declareDaemonSet(graph, plan, rollout);
}

function planAlone(settings: KubeProxySettings, context: PlanContext): StandalonePlan {
  const plan = planKubeProxyAlone(settings, context);
  const agents = [plan];
  const hasNetwork = context.facts.nodes.some(({ health }) => health === "ready");
  if (!hasNetwork) context.diagnostics.skip("traffic", "the cluster has no pod network yet");
  const probe = hasNetwork ? planProbe(agents, nobodyJoins, context).first : planWithoutProbe(agents, context);
  return { agents, declare: (graph) => declareKubeProxy(graph, plan), probe };
}

/** Adopts the cluster's kube-proxy or installs one, and changes or removes it node by node. */
export class KubeProxy extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: KubeProxyArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(kubeProxyType, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<KubeProxyArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runKubeProxyAlone(name, this, args.value, kubeProxySchema, planAlone);
  }
}
