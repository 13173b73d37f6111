// A plugin's or kube-proxy's component in a program without `ClusterNetwork`. It opens the cluster and runs the probe itself.
import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Part } from "../../../cluster/state/owners";
import type { Verification } from "../../../cluster/steps/verify";
import { type AgentsArgs, agentsSchema } from "../config/agents";
import { type ClusterArgs, clusterSchema } from "../config/cluster";
import { type ImagesArgs, imagesSchema } from "../config/images";
import { type RolloutArgs, rolloutSchema } from "../config/rollout";
import { section } from "../config/section";
import { type CommonSettings, type PlanContext, withoutDiagnostics } from "../plan/context";
import { type MachineSettings, withMachinesAlone } from "../plan/machines";
import { afterRepair, declareRecord } from "../resources/agent";
import type { After, Graph } from "../resources/graph";
import { openCluster } from "../resources/open-cluster";
import { type Rollouts, rolloutsAfter } from "../resources/outputs";
import { type AgentPlan, isDue } from "../rollout/plan";
import { nobodyJoins, planProbe } from "../rollout/probe";
import { planRecord } from "../rollout/record";
import { withLostObjects } from "../rollout/repair";
import { planUninstall, type UninstallPlan } from "../uninstall/plan";
import { refuseUnfinishedUninstall } from "../uninstall/refusals";
import type { ChosenPlugin, Plugin, StateArgs } from "./plugin";

/** An agent's settings, and the cluster to run it on. */
export type AgentArgs<Settings> = Settings & {
  /** How to reach the cluster. Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  readonly cluster?: ClusterArgs;
  /** How a change reaches the nodes. */
  readonly rollout?: RolloutArgs;
  /** Where its images come from. */
  readonly images?: ImagesArgs;
  /** What its pods get beyond their own, by the agent's name. */
  readonly agents?: AgentsArgs;
} & StateArgs;

const commonShape = {
  cluster: clusterSchema.prefault({}),
  rollout: rolloutSchema.prefault({}),
  images: imagesSchema.prefault({}),
  agents: agentsSchema.prefault({}),
};

/** Puts the component's own settings where a stack file has them, so that errors name them in the same way. */
function asStack(args: object, shape: z.ZodRawShape, part: Part): object {
  const given = Object.entries(args);
  const own = Object.fromEntries(given.filter(([key]) => !(key in shape)));
  return { ...Object.fromEntries(given.filter(([key]) => key in shape)), [part]: own };
}

export interface StandalonePlan {
  readonly agents: readonly AgentPlan[];
  readonly declare: (graph: Graph) => After;
  readonly probe: Verification | undefined;
}

function declareStandalone(
  claimed: Graph,
  part: Part,
  { agents, declare, probe }: StandalonePlan,
): pulumi.Output<Rollouts> {
  const graph = afterRepair(claimed, agents);
  const { cluster } = graph;
  const declared = declare(graph);
  declareRecord(graph, planRecord(agents, [part], cluster.facts), declared);
  const probed = graph.step("probe", { step: "verify", input: probe }, declared);
  return rolloutsAfter(probed, { cluster, plans: agents, changes: agents.some(isDue) });
}

export async function runKubeProxyAlone<Settings>(
  name: string,
  parent: pulumi.Resource,
  args: object,
  schema: z.ZodType<Settings>,
  planOwn: (settings: Settings, context: PlanContext) => StandalonePlan,
): Promise<pulumi.Output<Rollouts>> {
  const { graph, plan } = await openCluster(name, parent, {
    schema: section({ ...commonShape, kubeProxy: schema }),
    args: asStack(args, commonShape, "kubeProxy"),
    parts: ["kubeProxy"],
    plan: ({ kubeProxy }, context) => planOwn(kubeProxy, withLostObjects(context, ["kubeProxy"])),
  });
  return declareStandalone(graph, "kubeProxy", plan);
}

type PluginSettings = CommonSettings & Partial<MachineSettings> & { readonly network: ChosenPlugin };

function planPluginAlone(settings: PluginSettings, given: PlanContext): StandalonePlan | UninstallPlan {
  const { network, hosts, ssh, etcd } = settings;
  const found = withLostObjects(given, ["network"]);
  const reporting = network.state === "removed" ? withoutDiagnostics(found) : found;
  const context = hosts && ssh ? withMachinesAlone({ hosts, ssh, etcd }, reporting) : reporting;
  const plugin = network.plan(context);
  const uninstall = network.state === "removed" ? planUninstall(network.name, plugin, found) : undefined;
  if (uninstall) return uninstall;

  refuseUnfinishedUninstall(context);
  const { agents, component } = plugin;
  const probe = planProbe(agents, nobodyJoins, context, [plugin]).first;
  return { agents, declare: (graph) => component?.declare(graph), probe };
}

/** @param sections The sections that the component takes besides those that all have. */
export async function runPluginAlone(
  name: string,
  parent: pulumi.Resource,
  args: object,
  plugin: Plugin,
  sections: z.ZodRawShape = {},
): Promise<pulumi.Output<Rollouts>> {
  const shape = { ...commonShape, ...sections };
  const { graph, plan } = await openCluster<PluginSettings, StandalonePlan | UninstallPlan>(name, parent, {
    schema: section({ ...shape, network: plugin.ownSchema }),
    args: asStack(args, shape, "network"),
    parts: ["network"],
    inspect: async (settings, api) => ({ ...settings, network: await settings.network.inspect(api) }),
    plan: planPluginAlone,
  });
  if ("agents" in plan) return declareStandalone(graph, "network", plan);
  const uninstall = graph.step("uninstall", { step: "uninstall", input: plan.work });
  const changes = plan.work !== undefined;
  return rolloutsAfter(uninstall, { cluster: graph.cluster, plans: [], changes, removed: plan.plugin });
}
