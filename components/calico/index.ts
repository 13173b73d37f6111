import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { definePlugin } from "../core/plugin";
import { declareAgent } from "../core/resources/agent";
import type { Planned } from "../core/resources/connect";
import { type AgentArgs, AgentComponent } from "../core/resources/standalone";
import type { AgentPlan } from "../core/rollout/plan";
import { calicoReader } from "./adoption/reader";
import { inspectCalico } from "./inspect";
import { planCalico } from "./plan";
import { calicoSchema, type CalicoSettings, calicoShape } from "./settings";

export type CalicoArgs = AgentArgs<z.input<typeof calicoSchema>>;

/** Installs Calico, changes it or takes over from its systemd unit, and succeeds once traffic flows on every node. */
export class Calico extends AgentComponent<CalicoSettings> {
  constructor(name: string, args: CalicoArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    const kind = { part: "network", schema: calicoSchema, plan: planCalico, inspect: inspectCalico } as const;
    super({ type: "weft:index:Calico", declare: declareAgent, ...kind }, name, args, opts);
  }
}

export const calico = definePlugin({
  name: "calico",
  shape: calicoShape,
  suppliedKeys: ["crds"],
  inspect: inspectCalico,
  plan: planCalico,
  Component: Calico,
  reader: calicoReader,
});
