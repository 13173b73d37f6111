import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { type AgentArgs, buildAgent } from "../rollout/component";
import type { AgentPlan } from "../rollout/plan";
import type { Rollouts } from "../rollout/status";
import type { Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { planFlannel } from "./plan";
import { flannelSchema } from "./settings";

export type FlannelArgs = AgentArgs<z.input<typeof flannelSchema>>;

/** Installs Flannel or changes it node by node, and succeeds once traffic flows on every node. */
export class Flannel extends pulumi.ComponentResource<pulumi.Output<Rollouts> | undefined> {
  /** Whether its rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts | undefined>;

  constructor(name: string, args: FlannelArgs | Planned<AgentPlan> = {}, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:Flannel", name, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(
    args: Unrecorded<FlannelArgs | Planned<AgentPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<pulumi.Output<Rollouts> | undefined> {
    return buildAgent(name, this, { part: "network", schema: flannelSchema, plan: planFlannel }, args.value);
  }
}
