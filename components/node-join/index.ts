import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Routing } from "../../cluster/steps/api-endpoint";
import { listOf } from "../../cluster/wording";
import { clusterSchema } from "../core/config/cluster";
import { etcdSchema } from "../core/config/etcd";
import { hostsSchema } from "../core/config/hosts";
import { imagesSchema } from "../core/config/images";
import { joinSchema } from "../core/config/join";
import { rolloutSchema } from "../core/config/rollout";
import { section } from "../core/config/section";
import { sshSchema } from "../core/config/ssh";
import { declareProbe } from "../core/resources/agent";
import { Unrecorded } from "../core/resources/arguments";
import { openCluster, Planned } from "../core/resources/connect";
import { declareHostCommand } from "../core/resources/remote-command";
import { declareStep } from "../core/resources/step";
import { planProbe, type ProbePlan } from "../core/rollout/probe";
import { declareCertificates } from "./etcd-certificates";
import type { JoinPhasePlan } from "./join-plan";
import { type BatchPlan, type HostsPlan, planHosts, withHosts } from "./plan";
import type { RemovalPlan } from "./removal-plan";

interface Position {
  readonly parent: pulumi.Resource;
  readonly after: readonly pulumi.Resource[];
}

interface Names {
  /** A host's resources have one name in every round and batch. */
  readonly hosts: string;
  readonly steps: string;
}

function routingFor({ joining }: JoinPhasePlan, all: Routing | undefined): Routing | undefined {
  const waves = all?.waves
    .map((wave) => wave.filter(({ node }) => joining.includes(node)))
    .filter((wave) => wave.length > 0);
  return all && waves?.length ? { ...all, waves } : undefined;
}

/** Joins a round's hosts side by side, and gives the nodes what their agents will need. Returns what comes last. */
function declareRound(
  names: Names,
  { target, plan }: Planned<HostsPlan>,
  round: JoinPhasePlan,
  { parent, after }: Position,
): pulumi.Resource {
  const { opening, joins, closing, labelling } = round;
  const isFirst = round === plan.first;
  const following = (...dependsOn: pulumi.Resource[]): { parent: pulumi.Resource; dependsOn: pulumi.Resource[] } => ({
    parent,
    dependsOn,
  });

  const token = declareStep(
    `${names.steps}-token`,
    target,
    { step: "openJoins", input: opening, secret: true },
    following(target.start, ...after),
  );
  const hosts = joins.map(({ name, work }) =>
    declareHostCommand(`${names.hosts}-${name}`, target, work, { ...following(token), host: name }),
  );
  const revoke = declareStep(
    `${names.steps}-revoke`,
    target,
    { step: "closeJoins", input: closing },
    following(token, ...hosts),
  );
  const labels = declareStep(`${names.steps}-labels`, target, { step: "label", input: labelling }, following(revoke));
  const endpoint = declareStep(
    `${names.steps}-endpoint`,
    target,
    { step: "route", input: isFirst ? plan.endpoint.first : routingFor(round, plan.endpoint.late) },
    following(labels),
  );
  if (!plan.certificates) return endpoint;
  return declareCertificates(
    { shared: `${names.hosts}-etcd`, round: `${names.steps}-etcd` },
    new Planned(target, plan.certificates),
    isFirst ? "first" : round.joining,
    following(endpoint),
  );
}

export function declareFirstRound(name: string, hosts: Planned<HostsPlan>, position: Position): pulumi.Resource {
  return declareRound({ hosts: name, steps: name }, hosts, hosts.plan.first, position);
}

/** Takes hosts out of the cluster. Returns what comes last. */
function declareRemoval(
  names: Names,
  { target, plan }: Planned<RemovalPlan>,
  { parent, after }: Position,
): pulumi.Resource {
  const drained = declareStep(
    `${names.steps}-drain`,
    target,
    { step: "drain", input: plan.drain },
    { parent, dependsOn: [...after] },
  );
  // No host's name has a colon.
  const hosts = plan.resets.map(({ name, work }) =>
    declareHostCommand(`${names.hosts}-${name}:reset`, target, work, { parent, dependsOn: [drained], host: name }),
  );
  return declareStep(
    `${names.steps}-depart`,
    target,
    { step: "depart", input: plan.nodeRemoval },
    { parent, dependsOn: [drained, ...hosts] },
  );
}

/** What an error adds once these batches have left. */
function describeGone(batches: readonly BatchPlan[]): string | undefined {
  const rejoining = new Set(batches.flatMap(({ round }) => round.joining));
  const gone = batches.flatMap(({ leaving }) => leaving);
  const [removed, reset] = [gone.filter((node) => !rejoining.has(node)), gone.filter((node) => rejoining.has(node))];
  const parts = [
    ...(removed.length > 0 ? [`removed ${listOf(removed)}`] : []),
    ...(reset.length > 0 ? [`reset ${listOf(reset)} to rejoin`] : []),
  ];
  return parts.length > 0 ? `This run has already ${parts.join(", and ")}.` : undefined;
}

/** The probes that end the batches. They belong to whoever declares the first probe. */
interface Admissions {
  readonly name: string;
  readonly parent: pulumi.Resource;
  readonly inputs: ProbePlan["batches"];
}

/** Takes nodes off their balancers, and then lets hosts leave and join, batch by batch. Returns the last probe. */
export function declareBatches(
  name: string,
  { target, plan }: Planned<HostsPlan>,
  admissions: Admissions,
  { parent, after }: Position,
): pulumi.CustomResource {
  const retreat = declareStep(
    `${name}-retreat`,
    target,
    { step: "route", input: plan.endpoint.retreat },
    { parent, dependsOn: [...after] },
  );
  return plan.batches.reduce<pulumi.CustomResource>((previous, { removal, round }, index) => {
    const suffix = index === 0 ? "" : `-${index + 1}`;
    const [before, since] = [index, index + 1].map((end) => ({
      ...target,
      afterword: describeGone(plan.batches.slice(0, end)),
    })) as [typeof target, typeof target];
    const names = (steps: string): Names => ({ hosts: name, steps });
    const gone = declareRemoval(names(name + suffix), new Planned(before, removal), { parent, after: [previous] });
    const joined = declareRound(names(`${name}${suffix}-late`), new Planned(since, plan), round, {
      parent,
      after: [gone],
    });
    return declareProbe(admissions.name + suffix, since, admissions.inputs[index], {
      parent: admissions.parent,
      after: [joined],
    });
  }, retreat);
}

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
        const context = withHosts(settings, found);
        const hosts = planHosts(settings, [], context);
        return { hosts, probe: planProbe([], hosts, context) };
      },
    });
    const hosts = new Planned(target, plan.hosts);
    const first = declareFirstRound(name, hosts, { parent: this, after: [] });
    const probe = declareProbe(`${name}-probe`, target, plan.probe.first, { parent: this, after: [first] });
    const admissions = { name: `${name}-admit`, parent: this, inputs: plan.probe.batches };
    declareBatches(name, hosts, admissions, { parent: this, after: [probe] });
  }
}
