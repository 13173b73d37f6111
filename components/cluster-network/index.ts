import * as pulumi from "@pulumi/pulumi";
import type { PlannedPlugin } from "../core/contract/plugin";
import { afterRepair, declareRecord } from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import { unknownOutput } from "../core/resources/engine";
import type { After, Graph } from "../core/resources/graph";
import { openCluster } from "../core/resources/open-cluster";
import type { Command } from "../core/resources/ordering";
import { type Rollouts, rolloutsAfter } from "../core/resources/outputs";
import { isDue } from "../core/rollout/plan";
import { declareKubeProxy, kubeProxyType } from "../kube-proxy";
import { declareJoins, declareProbesAndBatches, nodeJoinType } from "../node-join";
import { changesNodes } from "../node-join/plan";
import { inspectStack } from "./inspect";
import { afterProbe, beforeAgents } from "./migration/declare";
import { isMigrationDue } from "./migration/phase";
import { type NetworkPlan, planNetwork, type Summary } from "./plan";
import { type ClusterNetworkArgs, stackSchema } from "./settings";

/** kube-proxy's component, or else the step that rolls back a rollout that the stack has dropped with `weft:kubeProxy`. */
function declareProxy(
  graph: Graph,
  plan: NetworkPlan,
  after: After,
  afterInThisRun: readonly Command[],
): pulumi.Resource {
  if (!plan.kubeProxy) {
    return graph.step("kube-proxy-undo", { step: "undo", input: plan.kubeProxyUndo }, after, { afterInThisRun });
  }
  const component = graph.component(kubeProxyType, "kube-proxy", [graph.cluster.start, after], { afterInThisRun });
  declareKubeProxy(component, plan.kubeProxy);
  return component.parent;
}

function declarePlugin(
  graph: Graph,
  { name, component }: PlannedPlugin,
  after: After,
  afterInThisRun: readonly Command[],
): After {
  if (!component) return undefined;
  const own = graph.component(component.type, name, after, { afterInThisRun });
  component.declare(own);
  return own.parent;
}

/** A stack has several plugins only in a migration, where each makes room for the next. */
function declarePlugins(
  graph: Graph,
  { plugins }: NetworkPlan,
  after: After,
  afterInThisRun: readonly Command[],
): After {
  return plugins.reduce<After>((previous, plugin) => declarePlugin(graph, plugin, previous, afterInThisRun), after);
}

/** A plugin reaches the API through its Service, so kube-proxy comes first, unless the plugin is taking its place. */
function declareAgents(graph: Graph, plan: NetworkPlan, afterInThisRun: readonly Command[]): After {
  if (plan.isProxyLast) {
    const plugins = declarePlugins(graph, plan, graph.cluster.start, afterInThisRun);
    return [plugins, declareProxy(graph, plan, plugins, [])];
  }
  const kubeProxy = declareProxy(graph, plan, undefined, afterInThisRun);
  return [kubeProxy, declarePlugins(graph, plan, kubeProxy, [])];
}

/** The order of a whole run. Returns its last step. */
function declareNetwork(graph: Graph, plan: NetworkPlan): pulumi.CustomResource {
  const workers = graph.component(nodeJoinType, "join");
  // Workers join while the agents are installed, unless one of the two needs the other.
  const early = plan.goesFirst === "agents" ? undefined : declareJoins(workers, plan.hosts);

  const agents = declareAgents(graph, plan, early && plan.goesFirst === "joins" ? [early] : []);
  const installed = declareRecord(graph, plan.record, agents);

  const joined = early ?? declareJoins(workers, plan.hosts, [installed]);
  const admitted = declareProbesAndBatches(workers, graph, plan, [joined, agents]);

  // An uninstall comes last, since pods that a drain evicts still need the network. Pulumi then only forgets the plugin.
  if (!plan.uninstall) return afterProbe(graph, plan.migration, admitted);
  return graph.step("uninstall", { step: "uninstall", input: plan.uninstall.work }, admitted);
}

interface Outcome {
  readonly summary: Summary | pulumi.Output<Summary>;
  readonly rollouts: pulumi.Output<Rollouts>;
}

/** A cluster's whole network layer: kube-proxy, a network plugin and the workers, checked together and put in order. */
export class ClusterNetwork extends pulumi.ComponentResource<Outcome> {
  /** The `plugin` and its `version`, and `state` if it is removed. */
  readonly network: pulumi.Output<Summary["network"]>;
  /** Whether kube-proxy is `managed` by Weft, and if so its `mode` and `image`. */
  readonly kubeProxy: pulumi.Output<Summary["kubeProxy"]>;
  /** The ranges of `pods` and of `services`. */
  readonly ranges: pulumi.Output<Summary["ranges"]>;
  /**
   * `nodes`, `nodesLeft` (free blocks of the pod range) and `podAddressesPerNode`. With Contiv: free addresses of
   * `contivh1`, and an even share of the pod range. Unset if no pod range is known.
   */
  readonly capacity: pulumi.Output<Summary["capacity"]>;
  /**
   * For each agent: `complete`, and the nodes that are `updated`, `pending` (a later wave) or `skipped` (down or
   * excluded). `migration` says the same of the nodes that are to move.
   */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: ClusterNetworkArgs, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:ClusterNetwork", name, new Unrecorded(args), opts);
    // Separate outputs, because a preview knows the summary but not how the rollouts will end.
    const summary = pulumi.output(this.getData().then((outcome) => outcome.summary));
    this.rollouts = pulumi.output(this.getData().then((outcome) => outcome.rollouts));
    this.network = summary.network;
    this.kubeProxy = summary.kubeProxy;
    this.ranges = summary.ranges;
    this.capacity = summary.capacity;
  }

  protected override async initialize(
    args: Unrecorded<ClusterNetworkArgs>,
    _opts: unknown,
    name: string,
  ): Promise<Outcome> {
    const { graph, plan } = await openCluster(name, this, {
      schema: stackSchema,
      args: args.value,
      parts: ["network", "kubeProxy", "hosts"],
      inspect: inspectStack,
      plan: planNetwork,
    });
    const { cluster } = graph;
    const { agents: plans, hosts, uninstall, migration } = plan;
    const last = declareNetwork(beforeAgents(afterRepair(graph, plans), migration), plan);
    const changes =
      plans.some(isDue) || changesNodes(hosts) || uninstall?.work !== undefined || isMigrationDue(migration);
    const rollouts = rolloutsAfter(last, {
      cluster,
      plans,
      changes,
      removed: uninstall?.plugin,
      migrates: migration !== undefined,
    });
    return { summary: cluster.isKubeconfigUnknown ? unknownOutput() : plan.summary, rollouts };
  }
}
