import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, AgentComponent } from "../core/resources/standalone";
import { declareAgent } from "../core/resources/agent";
import type { AgentPlan } from "../core/rollout/plan";
import type { Planned } from "../core/resources/connect";
import { planKubeProxyAlone } from "./plan";
import { inspectKubeProxy } from "./removal";
import { kubeProxySchema, type KubeProxySettings } from "./settings";

export type KubeProxyArgs = AgentArgs<z.input<typeof kubeProxySchema>>;

/** Takes over the cluster's kube-proxy or installs one, and changes or removes it node by node. */
export class KubeProxy extends AgentComponent<KubeProxySettings> {
  constructor(name: string, args: KubeProxyArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    const kind = {
      part: "kubeProxy",
      schema: kubeProxySchema,
      plan: planKubeProxyAlone,
      inspect: inspectKubeProxy,
    } as const;
    super({ type: "weft:index:KubeProxy", declare: declareAgent, ...kind }, name, args, opts);
  }
}
