import * as pulumi from "@pulumi/pulumi";
import { type ClusterNetworkArgs, stackSchema } from "./config/schema";
import { KubeProxy } from "./kube-proxy";
import { planNetwork, type Summary } from "./network-plan";
import { NodeJoin } from "./node-join";
import { isDue } from "./rollout/plan";
import { declareProbe } from "./rollout/probe";
import { type Rollouts, rolloutsAfter } from "./rollout/status";
import { openCluster, Planned } from "./target/open";
import { declareStep } from "./target/step";
import { Unrecorded } from "./target/unrecorded";

interface Outcome {
  readonly summary: Summary;
  readonly rollouts: pulumi.Output<Rollouts>;
}

/** A cluster's whole network layer: kube-proxy, a network plugin and the workers, checked together and put in order. */
export class ClusterNetwork extends pulumi.ComponentResource<Outcome> {
  /** The plugin and its version. */
  readonly network: pulumi.Output<Summary["network"]>;
  /** Whether Weft manages kube-proxy, and if so its mode and image. */
  readonly kubeProxy: pulumi.Output<Summary["kubeProxy"]>;
  /** The pod and Service ranges. */
  readonly ranges: pulumi.Output<Summary["ranges"]>;
  /** How many more nodes the pod range has room for, and how many pod addresses each has. */
  readonly capacity: pulumi.Output<Summary["capacity"]>;
  /** For each agent: whether its rollout is complete, and which nodes are updated, pending or skipped. */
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
    const { target, plan } = await openCluster(name, this, { schema: stackSchema, args, parts, plan: planNetwork });
    const opts = { parent: this };

    // The plugin reaches the API through its Service, so kube-proxy comes first. Workers join meanwhile.
    const kubeProxy = plan.kubeProxy
      ? new KubeProxy(`${name}-kube-proxy`, new Planned(target, plan.kubeProxy), opts)
      : declareStep(
          `${name}-kube-proxy-undo`,
          target,
          { step: "undo", input: plan.kubeProxyUndo },
          { ...opts, dependsOn: target.claim },
        );
    const plugin = new plan.chosen.Component(`${name}-${plan.chosen.name}`, new Planned(target, plan.plugin), {
      ...opts,
      dependsOn: kubeProxy,
    });
    const workers = new NodeJoin(`${name}-join`, new Planned(target, plan.joins), opts);

    const probe = declareProbe(`${name}-probe`, target, plan.probe.registered, {
      ...opts,
      after: [kubeProxy, plugin],
    });
    const admit = declareProbe(`${name}-admit`, target, plan.probe.afterJoins, { ...opts, after: [probe, workers] });
    const plans = plan.kubeProxy ? [plan.kubeProxy, plan.plugin] : [plan.plugin];
    const changes = plans.some(isDue) || plan.joins.joining.length > 0;
    return { summary: plan.summary, rollouts: rolloutsAfter(admit, { target, plans, changes }) };
  }
}
