import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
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
import type { SingleAgentPlan } from "../core/rollout/plugin-plan";
import { calicoReader } from "./adoption/reader";
import { policyKinds } from "./coexistence";
import { felixMetrics } from "./felix";
import { calicoInspection } from "./inspect";
import { planCalico } from "./plan";
import { type calicoSchema, calicoShape } from "./settings";

export type CalicoArgs = AgentArgs<z.input<typeof calicoSchema>>;

const type = "weft:index:Calico";

function declareCalico(graph: Graph, { node }: SingleAgentPlan): After {
  const cutover =
    handoverOf(node.agent)?.cutover && graph.step("check", { step: "checkCutover", input: node.cutoverCheck });
  const prerequisites = declarePrerequisites(graph, node, cutover);
  const crds = node.agent.crds && graph.step("crds", { step: "define", input: node.crds }, cutover);
  // Pools, BGP and a new Typha must be there before a node uses them.
  const before = graph.step("before", { step: "changeShared", input: node.globals.before }, [prerequisites, crds]);
  const install = declareInstall(graph, node, before);
  const rollout = declareRollout(graph, node, install);
  const daemonSet = declareDaemonSet(graph, node, rollout);
  // kube-controllers and a newer Typha wait until the nodes have changed.
  const after = graph.step("after", { step: "changeShared", input: node.globals.after }, daemonSet);
  return [after, declareDeployments(graph, node, after)];
}

/** Installs Calico, changes it or takes over from its systemd unit, and succeeds once traffic flows on every node. */
export class Calico extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({
    name: "calico",
    shape: calicoShape,
    suppliedKeys: ["crds"],
    inspect: calicoInspection,
    reader: calicoReader,
    policyKinds,
    metrics: felixMetrics,
    plan: planCalico,
    component: { type, declare: declareCalico },
  });

  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: CalicoArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(type, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<CalicoArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runPluginAlone(name, this, args.value, Calico.plugin);
  }
}
