// The least that a plugin consists of. A real one has a file for each part.
import * as pulumi from "@pulumi/pulumi";
import { setting, version } from "../../../components/core/config/values";
import { definePlugin } from "../../../components/core/contract/plugin";
import { type AgentArgs, runPluginAlone } from "../../../components/core/contract/standalone";
import { inSystem, nodeDaemonSet, serviceAccount } from "../../../components/core/kube/objects";
import type { PlanContext } from "../../../components/core/plan/context";
import {
  declareDaemonSet,
  declareInstall,
  declarePrerequisites,
  declareRollout,
} from "../../../components/core/resources/agent";
import { Unrecorded } from "../../../components/core/resources/arguments";
import type { After, Graph } from "../../../components/core/resources/graph";
import type { Rollouts } from "../../../components/core/resources/outputs";
import { planAgent } from "../../../components/core/rollout/plan";
import { singleAgent, type SingleAgentPlan } from "../../../components/core/rollout/plugin-plan";

const name = "toy";
const type = "weft:index:Toy";
const id = inSystem("toy-node");
const shape = { version: setting(version).default("v1.0.0") };

function plan(settings: { version: string }, context: PlanContext): SingleAgentPlan {
  const containers = [{ name, image: `example.com/toy:${settings.version}` }];
  const agent = {
    name,
    section: "network",
    settings,
    daemonSet: nodeDaemonSet(id, { app: name }, { serviceAccountName: id.name, containers }),
    objects: { account: serviceAccount(id) },
    hostArtifacts: { paths: ["/etc/cni/net.d/10-toy.conflist"], links: ["toy0"] },
  };
  return singleAgent(planAgent(agent, context), context);
}

function declare(graph: Graph, { node }: SingleAgentPlan): After {
  const install = declareInstall(graph, node, declarePrerequisites(graph, node));
  return declareDaemonSet(graph, node, declareRollout(graph, node, install));
}

export class Toy extends pulumi.ComponentResource<pulumi.Output<Rollouts>> {
  static readonly plugin = definePlugin({ name, shape, plan, component: { type, declare } });

  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(own: string, args: AgentArgs<{ version?: string }>, opts?: pulumi.ComponentResourceOptions) {
    super(type, own, new Unrecorded(args), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize(args: Unrecorded<object>, _opts: unknown, own: string) {
    return runPluginAlone(own, this, args.value, Toy.plugin);
  }
}
