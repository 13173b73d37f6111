// The least that a plugin consists of. A real one has a file for each part.
import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { PlanContext } from "../../../components/core/plan/context";
import { section } from "../../../components/core/config/section";
import { setting, version } from "../../../components/core/config/values";
import { checkNoOtherNetwork } from "../../../components/core/plan/other-networks";
import { inSystem, nodeDaemonSet, serviceAccount } from "../../../components/core/kube/objects";
import { definePlugin } from "../../../components/core/plugin";
import { type AgentArgs, AgentComponent } from "../../../components/core/resources/standalone";
import { declareAgent } from "../../../components/core/resources/agent";
import { type AgentPlan, planAgent } from "../../../components/core/rollout/plan";
import type { Planned } from "../../../components/core/resources/connect";

const name = "toy";
const place = inSystem("toy-node");
const shape = { version: setting(version).default("v1.0.0") };
const schema = section(shape);
type Settings = z.output<typeof schema>;

function plan(settings: Settings, context: PlanContext): AgentPlan {
  checkNoOtherNetwork(name, context.facts, context.diagnostics, false);
  const containers = [{ name, image: `example.com/toy:${settings.version}` }];
  const agent = {
    name,
    section: "network",
    settings,
    daemonSet: nodeDaemonSet(place, { app: name }, { serviceAccountName: place.name, containers }),
    objects: { account: serviceAccount(place) },
    hostArtifacts: { paths: ["/etc/cni/net.d/10-toy.conflist"], links: ["toy0"] },
  };
  return planAgent(agent, context);
}

export class Toy extends AgentComponent<Settings> {
  constructor(
    own: string,
    args: AgentArgs<z.input<typeof schema>> | Planned<AgentPlan>,
    opts?: pulumi.ComponentResourceOptions,
  ) {
    super({ type: "weft:index:Toy", part: "network", schema, plan, declare: declareAgent }, own, args, opts);
  }
}

export const toy = definePlugin({ name, shape, plan, Component: Toy });
