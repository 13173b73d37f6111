import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, buildAgent } from "../rollout/component";
import type { AgentPlan } from "../rollout/plan";
import type { Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { planKubeProxy } from "./plan";
import { kubeProxySchema } from "./settings";

export type KubeProxyArgs = AgentArgs<z.input<typeof kubeProxySchema>>;

/** Takes over the cluster's kube-proxy without restarting it, or installs one where there is none. */
export class KubeProxy extends pulumi.ComponentResource<unknown> {
  constructor(name: string, args: KubeProxyArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:KubeProxy", name, new Unrecorded(args), opts);
  }

  protected override initialize(
    args: Unrecorded<KubeProxyArgs | Planned<AgentPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<void> {
    return buildAgent(name, this, { part: "kubeProxy", schema: kubeProxySchema, plan: planKubeProxy }, args.value);
  }
}
