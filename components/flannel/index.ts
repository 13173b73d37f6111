import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { definePlugin } from "../core/contract/plugin";
import { type AgentArgs, runPluginAlone } from "../core/contract/standalone";
import { declareDaemonSet, declareInstall, declarePrerequisites, declareRollout } from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import type { After, Graph } from "../core/resources/graph";
import type { Rollouts } from "../core/resources/outputs";
import { flannelReader } from "./adoption";
import { type FlannelPlan, planFlannel } from "./plan";
import { type flannelSchema, flannelShape } from "./settings";

export type FlannelArgs = AgentArgs<z.input<typeof flannelSchema>>;

const type = "weft:index:Flannel";

function declareFlannel(graph: Graph, { node, usesEtcd, seed }: FlannelPlan): After {
  const prerequisites = declarePrerequisites(graph, node);
  // On etcd, flanneld reads its network configuration from there when it starts.
  const networkConfig = usesEtcd ? graph.step("etcd", { step: "seedEtcd", input: seed }) : undefined;
  const install = declareInstall(graph, node, [prerequisites, networkConfig]);
  const rollout = declareRollout(graph, node, install);
  return declareDaemonSet(graph, node, rollout);
}

/** Installs Flannel or changes it node by node, and succeeds once traffic flows on every node. */
export class Flannel extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({
    name: "flannel",
    shape: flannelShape,
    reader: flannelReader,
    plan: planFlannel,
    component: { type, declare: declareFlannel },
  });

  /** Whether the rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: FlannelArgs = {}, opts?: pulumi.ComponentResourceOptions) {
    super(type, name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<FlannelArgs>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts>> {
    return runPluginAlone(name, this, args.value, Flannel.plugin);
  }
}
