import * as pulumi from "@pulumi/pulumi";
import { type ClusterNetworkArgs, stackSchema } from "./settings";
import { KubeProxy } from "../kube-proxy";
import { inspectKubeProxy } from "../kube-proxy/removal";
import { planNetwork, type Summary } from "./plan";
import { NodeJoin } from "../node-join";
import { declareBatches, declareFirstRound } from "../node-join";
import { changesNodes } from "../node-join/plan";
import { afterRepair, declareRecord } from "../core/resources/agent";
import { isDue } from "../core/rollout/plan";
import { declareProbe } from "../core/resources/agent";
import { type Rollouts, rolloutsAfter } from "../core/resources/outputs";
import { openCluster, Planned } from "../core/resources/connect";
import { declareStep } from "../core/resources/step";
import { unknownOutput } from "../core/resources/engine";
import { Unrecorded } from "../core/resources/arguments";
import { declareUninstall } from "../core/resources/agent";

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
  /** Those of `pods` and of `services`. */
  readonly ranges: pulumi.Output<Summary["ranges"]>;
  /**
   * `nodes`, `nodesLeft` (free blocks of the pod range) and `podAddressesPerNode`. With Contiv: free addresses of
   * `contivh1`, and an even share of the pod range. Unset if no pod range is known.
   */
  readonly capacity: pulumi.Output<Summary["capacity"]>;
  /**
   * For each agent: `complete`, and the nodes that are `updated`, `pending` (a later wave) or `skipped` (down or
   * excluded).
   */
  readonly rollouts: pulumi.Output<Rollouts>;

  constructor(name: string, args: ClusterNetworkArgs, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:ClusterNetwork", name, new Unrecorded(args), opts);
    // Apart, because a preview knows the summary but not how the rollouts will end.
    const summary = pulumi.output(this.getData().then((outcome) => outcome.summary));
    this.rollouts = pulumi.output(this.getData().then((outcome) => outcome.rollouts));
    this.network = summary.network;
    this.kubeProxy = summary.kubeProxy;
    this.ranges = summary.ranges;
    this.capacity = summary.capacity;
  }

  protected override async initialize(
    { value: args }: Unrecorded<ClusterNetworkArgs>,
    _opts: unknown,
    name: string,
  ): Promise<Outcome> {
    const parts = ["network", "kubeProxy", "hosts"] as const;
    const { target: claimed, plan } = await openCluster(name, this, {
      schema: stackSchema,
      args,
      parts,
      inspect: async ({ network, kubeProxy }, api, facts) => ({
        ...(await network.inspect(api, facts)),
        ...(await inspectKubeProxy(kubeProxy, api, facts)),
      }),
      plan: planNetwork,
    });
    const opts = { parent: this };
    const target = afterRepair(name, claimed, plan.agents, this);
    const hosts = new Planned(target, plan.hosts);
    const join = `${name}-join`;
    const workers = new NodeJoin(join, hosts, opts);
    const joinAfter = (...after: pulumi.Resource[]): pulumi.Resource =>
      declareFirstRound(join, hosts, { parent: workers, after });
    const early = plan.goesFirst === "agents" ? undefined : joinAfter();

    // The plugin reaches the API through its Service, so kube-proxy comes first. Workers join meanwhile, if they can.
    const prepared = { ...opts, dependsOn: plan.goesFirst === "joins" ? early : target.start };
    const kubeProxy = plan.kubeProxy
      ? new KubeProxy(`${name}-kube-proxy`, new Planned(target, plan.kubeProxy), prepared)
      : declareStep(`${name}-kube-proxy-undo`, target, { step: "undo", input: plan.kubeProxyUndo }, prepared);
    const { Component, name: chosen } = plan.chosen;
    const plugin =
      Component && !plan.uninstall
        ? [new Component(`${name}-${chosen}`, new Planned(target, plan.plugin), { ...opts, dependsOn: kubeProxy })]
        : [];
    declareRecord(name, target, plan.record, { ...opts, after: [kubeProxy, ...plugin] });
    const first = early ?? joinAfter(kubeProxy, ...plugin);
    const probe = declareProbe(`${name}-probe`, target, plan.probe.first, {
      ...opts,
      after: [first, kubeProxy, ...plugin],
    });

    // New nodes take workloads before old ones are drained.
    const admissions = { name: `${name}-admit`, parent: this, inputs: plan.probe.batches };
    const admit = declareBatches(join, hosts, admissions, { parent: workers, after: [probe] });

    // The network goes last: pods that a drain evicts still need it.
    const { uninstall, agents: plans } = plan;
    const last = uninstall
      ? declareUninstall(name, new Planned(target, uninstall), { ...opts, after: [admit] })
      : admit;
    const changes = plans.some(isDue) || changesNodes(plan.hosts) || uninstall?.work !== undefined;
    const rollouts = rolloutsAfter(last, { target, plans, changes, removed: uninstall?.plugin });
    return { summary: target.isKubeconfigUnknown ? unknownOutput() : plan.summary, rollouts };
  }
}
