import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { definePlugin } from "../core/plugin";
import { declareAgent } from "../core/resources/agent";
import type { Planned } from "../core/resources/connect";
import { type AgentArgs, AgentComponent } from "../core/resources/standalone";
import type { AgentPlan } from "../core/rollout/plan";
import { flannelReader } from "./adoption";
import { inspectFlannel, planFlannel } from "./plan";
import { flannelSchema, type FlannelSettings, flannelShape } from "./settings";

export type FlannelArgs = AgentArgs<z.input<typeof flannelSchema>>;

/** Installs Flannel or changes it node by node, and succeeds once traffic flows on every node. */
export class Flannel extends AgentComponent<FlannelSettings> {
  constructor(name: string, args: FlannelArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    const kind = { part: "network", schema: flannelSchema, plan: planFlannel, inspect: inspectFlannel } as const;
    super({ type: "weft:index:Flannel", declare: declareAgent, ...kind }, name, args, opts);
  }
}

export const flannel = definePlugin({
  name: "flannel",
  shape: flannelShape,
  inspect: inspectFlannel,
  plan: planFlannel,
  Component: Flannel,
  reader: flannelReader,
});
