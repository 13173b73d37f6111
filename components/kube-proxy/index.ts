import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, buildAgent } from "../rollout/component";
import type { AgentPlan } from "../rollout/plan";
import type { Rollouts } from "../rollout/status";
import type { Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { planKubeProxyAlone } from "./plan";
import { kubeProxySchema } from "./settings";

export type KubeProxyArgs = AgentArgs<z.input<typeof kubeProxySchema>>;

/** Takes over the cluster's kube-proxy or installs one, and changes or removes it node by node. */
export class KubeProxy extends pulumi.ComponentResource<pulumi.Output<Rollouts> | undefined> {
  /** Whether its rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts | undefined>;

  constructor(name: string, args: KubeProxyArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:KubeProxy", name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<KubeProxyArgs | Planned<AgentPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts> | undefined> {
    return buildAgent(name, this, { part: "kubeProxy", schema: kubeProxySchema, plan: planKubeProxyAlone }, args.value);
  }
}
