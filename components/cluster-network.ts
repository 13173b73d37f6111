import * as pulumi from "@pulumi/pulumi";
import { type ClusterNetworkArgs, stackSchema } from "./config/schema";
import { KubeProxy } from "./kube-proxy";
import { planNetwork, type Summary } from "./network-plan";
import { NodeJoin } from "./node-join";
import { declareProbe } from "./rollout/probe";
import { openCluster, Planned } from "./target/open";
import { Unrecorded } from "./target/unrecorded";

/** A cluster's whole network layer: kube-proxy, a network plugin and the workers, checked together and put in order. */
export class ClusterNetwork extends pulumi.ComponentResource<Summary> {
  /** The plugin and its version. */
  readonly network: pulumi.Output<Summary["network"]>;
  /** Whether Weft manages kube-proxy, and if so its mode and image. */
  readonly kubeProxy: pulumi.Output<Summary["kubeProxy"]>;
  /** The pod and Service ranges. */
  readonly ranges: pulumi.Output<Summary["ranges"]>;
  /** How many more nodes the pod range has room for, and how many pod addresses each has. */
  readonly capacity: pulumi.Output<Summary["capacity"]>;

  constructor(name: string, args: ClusterNetworkArgs, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:ClusterNetwork", name, new Unrecorded(args), opts);
    const summary = pulumi.output(this.getData());
    this.network = summary.network;
    this.kubeProxy = summary.kubeProxy;
    this.ranges = summary.ranges;
    this.capacity = summary.capacity;
  }

  protected override async initialize(
    { value: args }: Unrecorded<ClusterNetworkArgs>,
    _opts: unknown,
    name: string,
  ): Promise<Summary> {
    const parts = ["network", "kubeProxy", "hosts"] as const;
    const { target, plan } = await openCluster(name, this, { schema: stackSchema, args, parts, plan: planNetwork });
    const opts = { parent: this };

    // The plugin reaches the API through its Service, so kube-proxy comes first. Workers join meanwhile.
    const kubeProxy = plan.kubeProxy
      ? [new KubeProxy(`${name}-kube-proxy`, new Planned(target, plan.kubeProxy), opts)]
      : [];
    const plugin = new plan.chosen.Component(`${name}-${plan.chosen.name}`, new Planned(target, plan.plugin), {
      ...opts,
      dependsOn: kubeProxy,
    });
    const workers = new NodeJoin(`${name}-join`, new Planned(target, plan.joins), opts);

    const probe = declareProbe(`${name}-probe`, target, plan.probe.registered, {
      ...opts,
      after: [...kubeProxy, plugin],
    });
    declareProbe(`${name}-admit`, target, plan.probe.afterJoins, { ...opts, after: [probe, workers] });
    return plan.summary;
  }
}
