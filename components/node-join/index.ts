import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { clusterSchema } from "../config/cluster";
import { hostsSchema } from "../config/hosts";
import { section } from "../config/section";
import { etcdSchema } from "../etcd/settings";
import { imagesSchema } from "../images/settings";
import { sshSchema } from "../remote/settings";
import { declareProbe } from "../rollout/probe";
import { planProbe } from "../rollout/probe-plan";
import { rolloutSchema } from "../rollout/settings";
import { openCluster, Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { declareBatches, declareFirstRound } from "./declare";
import { type HostsPlan, planHosts, surveyHosts } from "./plan";
import { joinSchema } from "./settings";

const schema = section({
  /** How to reach the cluster. Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  cluster: clusterSchema.prefault({}),
  /** The machines, by name. */
  hosts: hostsSchema,
  /** How to log in to a host that must be joined or reset. */
  ssh: sshSchema.prefault({}),
  /** How to join or reset it. */
  join: joinSchema.prefault({}),
  /** Gives each node a client certificate, in `/var/lib/weft/etcd/current`, for a plugin that something else installs. */
  etcd: etcdSchema.optional(),
  /** Decides when a new node is admitted, and how many kubelets restart at a time. */
  rollout: rolloutSchema.prefault({}),
  /** Where the images of its probe, jobs and balancer come from. */
  images: imagesSchema.prefault({}),
});

export type NodeJoinArgs = z.input<typeof schema>;

/** A worker's whole life: it joins, is opened to workloads once traffic flows on it, and leaves when it is told to. */
export class NodeJoin extends pulumi.ComponentResource<unknown> {
  constructor(name: string, args: NodeJoinArgs | Planned<HostsPlan>, opts?: pulumi.ComponentResourceOptions) {
    super("weft:index:NodeJoin", name, new Unrecorded(args), opts);
  }

  protected override async initialize(
    { value: args }: Unrecorded<NodeJoinArgs | Planned<HostsPlan>>,
    _opts: unknown,
    name: string,
  ): Promise<void> {
    // `ClusterNetwork` declares the children itself, around its agents.
    if (args instanceof Planned) return;

    const { target, plan } = await openCluster(name, this, {
      schema,
      args,
      parts: ["hosts"],
      plan: (settings, found) => {
        const survey = surveyHosts(settings, found);
        const hosts = planHosts(settings, [], survey);
        return { hosts, probe: planProbe([], hosts, survey) };
      },
    });
    const hosts = new Planned(target, plan.hosts);
    const first = declareFirstRound(name, hosts, { parent: this, after: [] });
    const probe = declareProbe(`${name}-probe`, target, plan.probe.first, { parent: this, after: [first] });
    const admissions = { name: `${name}-admit`, parent: this, inputs: plan.probe.batches };
    declareBatches(name, hosts, admissions, { parent: this, after: [probe] });
  }
}
