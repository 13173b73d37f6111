import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { policyKinds } from "../calico/coexistence";
import { felixMetrics } from "../calico/felix";
import { calicoInspection } from "../calico/inspect";
import { definePlugin } from "../core/contract/plugin";
import { type AgentArgs, runPluginAlone } from "../core/contract/standalone";
import { handoverOf } from "../core/plan/agent";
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
import { canalReader } from "./adoption";
import { type CanalPlan, planCanal } from "./plan";
import { type canalSchema, canalShape } from "./settings";

export type CanalArgs = AgentArgs<z.input<typeof canalSchema>>;

const type = "weft:index:Canal";

function declareCanal(graph: Graph, { node, networkConfig }: CanalPlan): After {
  const cutover =
    handoverOf(node.agent)?.cutover && graph.step("check", { step: "checkCutover", input: node.cutoverCheck });
  const prerequisites = declarePrerequisites(graph, node, cutover);
  const crds = node.agent.crds && graph.step("crds", { step: "define", input: node.crds }, cutover);
  // etcdctl on a host writes Flannel's network configuration.
  const etcd = networkConfig && graph.hostCommand("etcd", networkConfig.work, cutover);
  const prepared = [prerequisites, crds, etcd];
  const before = graph.step("before", { step: "changeShared", input: node.globals.before }, prepared);
  const install = declareInstall(graph, node, before);
  const rollout = declareRollout(graph, node, install);
  const daemonSet = declareDaemonSet(graph, node, rollout);
  const after = graph.step("after", { step: "changeShared", input: node.globals.after }, daemonSet);
  return [after, declareDeployments(graph, node, after)];
}

/** Flannel's network with Calico's policy. Succeeds once traffic flows on every node. */
export class Canal extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({
    name: "canal",
    shape: canalShape,
    suppliedKeys: ["crds"],
    inspect: calicoInspection,
    reader: canalReader,
    policyKinds,
    metrics: felixMetrics,
    plan: planCanal,
    component: { type, declare: declareCanal },
  });

  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: CanalArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(type, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<CanalArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runPluginAlone(name, this, args.value, Canal.plugin);
  }
}
