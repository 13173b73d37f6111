import type { local, remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import { clusterSchema } from "../core/config/cluster";
import { etcdSchema } from "../core/config/etcd";
import { hostsSchema } from "../core/config/hosts";
import { imagesSchema } from "../core/config/images";
import { joinSchema } from "../core/config/join";
import { rolloutSchema } from "../core/config/rollout";
import { section } from "../core/config/section";
import { sshSchema } from "../core/config/ssh";
import { Unrecorded } from "../core/resources/arguments";
import { valueIfKnown } from "../core/resources/engine";
import type { After, Graph } from "../core/resources/graph";
import { openCluster } from "../core/resources/open-cluster";
import type { Command } from "../core/resources/ordering";
import type { Step } from "../core/resources/step";
import { planProbe, type ProbePlan } from "../core/rollout/probe";
import { routingFor } from "./api-endpoint/routing";
import { declareCertificates } from "./etcd-certificates";
import type { JoinPhasePlan } from "./join-plan";
import { describeGone, type HostsPlan, planHosts, withHosts } from "./plan";
import type { RemovalPlan } from "./removal-plan";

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

export const nodeJoinType = "weft:index:NodeJoin";

/** A Command's output is only a status line, which a terminal overwrites. Warnings stay, in the run's diagnostics. */
async function repeatWarnings(host: string, join: remote.Command): Promise<void> {
  // A join that has failed has no output, and its error is Pulumi's to report.
  const output = await valueIfKnown(join.stdout).catch(() => undefined);
  const warnings = [...(output?.value ?? "").matchAll(/^warning: (.*)/gm)].map(([, text = ""]) => `${host}: ${text}`);
  if (warnings.length > 0) await pulumi.log.warn(warnings.join("\n"), join);
}

/**
 * Joins one phase's hosts in parallel, and gives the nodes what their agents will need. Returns the last step.
 * A host's Command has one name, whichever phase it runs in, so its place in the order holds only for this run.
 */
function declarePhase(
  hosts: Graph,
  steps: Graph,
  plan: HostsPlan,
  phase: JoinPhasePlan,
  token: local.Command,
): local.Command {
  const isFirst = phase === plan.first;
  const joins = phase.joins.map(({ name, work }) => {
    const join = hosts.hostCommand(name, work, [], { host: name, afterInThisRun: [token] });
    if (work && !pulumi.runtime.isDryRun()) void repeatWarnings(name, join);
    return join;
  });
  const revoke = steps.step("revoke", { step: "closeJoins", input: phase.closing }, token, { afterInThisRun: joins });
  const labels = steps.step("labels", { step: "label", input: phase.labelling }, revoke);
  const routing = isFirst ? plan.endpoint.first : routingFor(phase.joining, plan.endpoint.late);
  const endpoint = steps.step("endpoint", { step: "route", input: routing }, labels);
  if (!plan.certificates) return endpoint;
  const etcd = { hosts: hosts.prefixed("etcd"), steps: steps.prefixed("etcd") };
  return declareCertificates(etcd, plan.certificates, isFirst ? "first" : phase.joining, endpoint);
}

function tokenStep({ opening }: JoinPhasePlan): Step<"openJoins"> {
  return { step: "openJoins", input: opening };
}

/** The first join phase, which has the new workers. */
export function declareJoins(graph: Graph, plan: HostsPlan, afterInThisRun: readonly Command[] = []): local.Command {
  const token = graph.step("token", tokenStep(plan.first), [], { afterInThisRun });
  return declarePhase(graph, graph, plan, plan.first, token);
}

/** Drains and resets one batch's hosts, and deletes their Nodes. */
function declareRemoval(hosts: Graph, steps: Graph, plan: RemovalPlan, after: After): local.Command {
  const drain = steps.step("drain", { step: "drain", input: plan.drain }, after);
  const resets = plan.resets.map(({ name, work }) =>
    hosts.hostCommand(`${name}:reset`, work, [], { host: name, afterInThisRun: [drain] }),
  );
  return steps.step("depart", { step: "depart", input: plan.nodeRemoval }, drain, { afterInThisRun: resets });
}

/**
 * Probes and admits the new nodes. Only then do hosts leave and rejoin, batch by batch, so that new nodes take workloads
 * before old ones are drained. Returns the last probe.
 * @param probes The component that has the probe's steps: `ClusterNetwork`, or `NodeJoin` when it is used alone.
 */
export function declareProbesAndBatches(
  graph: Graph,
  probes: Graph,
  { hosts: plan, probe }: { readonly hosts: HostsPlan; readonly probe: ProbePlan },
  after: After,
): local.Command {
  const probed = probes.step("probe", { step: "verify", input: probe.first }, after);
  const offBalancers = graph.step("retreat", { step: "route", input: plan.endpoint.offBalancers }, probed);
  return plan.batches.reduce((previous, { removal, joinPhase }, index) => {
    const number = index === 0 ? "" : String(index + 1);
    const leaving = graph.with({ afterword: describeGone(plan.batches.slice(0, index)) });
    const gone = declareRemoval(leaving, leaving.prefixed(number), removal, previous);

    const afterword = describeGone(plan.batches.slice(0, index + 1));
    const joining = graph.with({ afterword });
    const late = joining.prefixed(number).prefixed("late");
    const joined = declarePhase(joining, late, plan, joinPhase, late.step("token", tokenStep(joinPhase), gone));
    return probes
      .with({ afterword })
      .prefixed("admit")
      .step(number, { step: "verify", input: probe.batches[index] }, joined);
  }, offBalancers);
}

/** A worker's whole life: it joins, is opened to workloads once traffic flows on it, and leaves when it is told to. */
export class NodeJoin extends pulumi.ComponentResource<unknown> {
  constructor(name: string, args: NodeJoinArgs, opts?: pulumi.ComponentResourceOptions) {
    super(nodeJoinType, name, new Unrecorded(args), opts);
  }

  protected override async initialize(args: Unrecorded<NodeJoinArgs>, _opts: unknown, name: string): Promise<void> {
    const { graph, plan } = await openCluster(name, this, {
      schema,
      args: args.value,
      parts: ["hosts"],
      plan: (settings, given) => {
        const context = withHosts(settings, given);
        const hosts = planHosts(settings, [], context);
        return { hosts, probe: planProbe([], hosts, context) };
      },
    });
    declareProbesAndBatches(graph, graph, plan, declareJoins(graph, plan.hosts));
  }
}
