import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, buildAgent } from "../rollout/component";
import type { AgentPlan } from "../rollout/plan";
import type { Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { planFlannel } from "./plan";
import { flannelSchema } from "./settings";

export type FlannelArgs = AgentArgs<z.input<typeof flannelSchema>>;

/** Installs Flannel, and succeeds once traffic flows on every node. */
export class Flannel extends pulumi.ComponentResource<unknown> {
  constructor(name: string, args: FlannelArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:Flannel", name, new Unrecorded(args), opts);
  }

  protected override initialize(
    args: Unrecorded<FlannelArgs | Planned<AgentPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<void> {
    return buildAgent(name, this, { part: "network", schema: flannelSchema, plan: planFlannel }, args.value);
  }
}
