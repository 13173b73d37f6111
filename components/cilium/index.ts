import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { definePlugin } from "../core/contract/plugin";
import { type AgentArgs, runPluginAlone } from "../core/contract/standalone";
import {
  declareDaemonSet,
  declareDeployments,
  declareInstall,
  declarePrerequisites,
  declareRollout,
} from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import type { After, Graph } from "../core/resources/graph";
import type { Rollouts } from "../core/resources/outputs";
import { ciliumReader } from "./adoption/reader";
import { policyKinds } from "./coexistence";
import { ciliumInspection } from "./inspect";
import { type CiliumPlan, planCilium } from "./plan";
import { type ciliumSchema, ciliumShape } from "./settings";

export type CiliumArgs = AgentArgs<z.input<typeof ciliumSchema>>;

const type = "weft:index:Cilium";

function declareCilium(graph: Graph, { node, awaitsProxy, helmRelease }: CiliumPlan): After {
  const prerequisites = declarePrerequisites(graph, node);
  const kubeProxy = graph.step("kube-proxy", { step: "awaitAgents", input: awaitsProxy });
  // An agent waits for the CRDs that the operator installs.
  const before = graph.step("before", { step: "changeShared", input: node.globals.before }, [prerequisites, kubeProxy]);
  const install = declareInstall(graph, node, before);
  const helm = graph.step("helm", { step: "hideFromHelm", input: helmRelease }, install);
  const rollout = declareRollout(graph, node, helm);
  const daemonSet = declareDaemonSet(graph, node, rollout);
  // An older operator waits until the nodes have changed.
  const after = graph.step("after", { step: "changeShared", input: node.globals.after }, daemonSet);
  return [after, declareDeployments(graph, node, after)];
}

/** Installs Cilium or changes it node by node, and succeeds once traffic flows on every node. */
export class Cilium extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({
    name: "cilium",
    shape: ciliumShape,
    inspect: ciliumInspection,
    reader: ciliumReader,
    policyKinds,
    metrics: { usualPort: 9962, variables: (port) => ({ CILIUM_PROMETHEUS_SERVE_ADDR: `:${port}` }) },
    plan: planCilium,
    component: { type, declare: declareCilium },
  });

  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: CiliumArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(type, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<CiliumArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runPluginAlone(name, this, args.value, Cilium.plugin);
  }
}
