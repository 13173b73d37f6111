import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { inspectCalico } from "../calico/inspect";
import { definePlugin } from "../core/plugin";
import { declareAgent } from "../core/resources/agent";
import type { Planned } from "../core/resources/connect";
import { type AgentArgs, AgentComponent } from "../core/resources/standalone";
import type { AgentPlan } from "../core/rollout/plan";
import { canalReader } from "./adoption";
import { planCanal } from "./plan";
import { canalSchema, type CanalSettings, canalShape } from "./settings";

export type CanalArgs = AgentArgs<z.input<typeof canalSchema>>;

/** Flannel's network with Calico's policy. Succeeds once traffic flows on every node. */
export class Canal extends AgentComponent<CanalSettings> {
  constructor(name: string, args: CanalArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    const kind = { part: "network", schema: canalSchema, plan: planCanal, inspect: inspectCalico } as const;
    super({ type: "weft:index:Canal", declare: declareAgent, ...kind }, name, args, opts);
  }
}

export const canal = definePlugin({
  name: "canal",
  shape: canalShape,
  suppliedKeys: ["crds"],
  inspect: inspectCalico,
  plan: planCanal,
  Component: Canal,
  reader: canalReader,
});
