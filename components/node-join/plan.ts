import { clusterConfigurationIn } from "../../cluster/state/discovery";
import { findConfigMap } from "../../cluster/state/facts";
import { systemNamespace, unverifiedTaint } from "../../cluster/names";
import { namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { directEndpoint, type EndpointPlan, planEndpoint } from "./api-endpoint/plan";
import type { JoiningNodes, PlanContext } from "../core/plan/context";
import type { ClusterSettings } from "../core/config/cluster";
import { settingPath } from "../core/config/diagnostics";
import type { Host } from "../core/config/hosts";
import { type CertificatePlan, planCertificates } from "../core/plan/etcd";
import { type MachineSettings, withMachines } from "../core/plan/machines";
import { type AgentPlan, isDue } from "../core/rollout/plan";
import { type Batch, batchesOf } from "./batches";
import { checkHosts } from "./checks";
import { type HostPlanning, type HostsContext, PlannedHostRecords } from "./host-records";
import { announceRemovals, idleResets, planRemoval, type RemovalPlan } from "./removal-plan";
import { leavingHosts, nodeNamesOf, takeInventory, withAllPostponed } from "./inventory";
import { planJoinPhase, type JoinPhasePlan } from "./join-plan";
import { type JoinSettings, joinSettingsOf } from "../core/config/join";

interface NodeJoinSettings extends MachineSettings {
  readonly cluster: ClusterSettings;
  readonly join: JoinSettings;
}

/** Some hosts leave, and then some join. */
export interface BatchPlan extends Pick<Batch, "waitsForAll"> {
  /** The names of the Nodes that leave. */
  readonly leaving: readonly string[];
  readonly removal: RemovalPlan;
  readonly joinPhase: JoinPhasePlan;
}

export interface HostsPlan {
  /** The names of the Nodes that will appear. */
  readonly joiningNodes: JoiningNodes;
  readonly first: JoinPhasePlan;
  /** The batches follow the first join phase and its probe. There is always one, and those that have no work come last. */
  readonly batches: readonly BatchPlan[];
  readonly endpoint: EndpointPlan;
  readonly certificates: CertificatePlan | undefined;
  /** How many more nodes the cluster has afterwards. */
  readonly growth: number;
}

const usualCertDir = "/etc/kubernetes/pki";

/** Adds what the agents must know of the hosts before they are planned. */
export function withHosts(settings: NodeJoinSettings, context: PlanContext, postpones = false): HostsContext {
  const withLogins = withMachines(settings, context);
  const due = takeInventory(settings.hosts, context.facts);
  // Nodes are matched by address, and only a host that is due is worth asking ssh what its alias stands for.
  const connected = new Set([...due.first, ...due.late, ...due.removed]);
  const resolve = (host: Host): Host => (connected.has(host) ? withLogins.machines.logins.resolve(host) : host);
  const inventory = postpones ? withAllPostponed(due) : takeInventory(settings.hosts.map(resolve), context.facts);
  return {
    ...withLogins,
    inventory,
    leaving: nodeNamesOf(leavingHosts(inventory)),
    joining: nodeNamesOf([...inventory.first, ...inventory.late]),
  };
}

function announceJoins(
  endpoint: string | undefined,
  { inventory, logins, context: { facts, diagnostics } }: HostPlanning,
): void {
  const due = [...inventory.first, ...inventory.late];
  const connected = namesOf([...due, ...inventory.removed]);
  if (connected.length === 0) return;
  if (!facts.discovery || (due.length > 0 && endpoint === undefined)) {
    diagnostics.refuse({
      path: settingPath("hosts"),
      value: connected,
      ...(facts.discovery
        ? { reason: "The cluster shows no address of its API but loopback.", remedy: "Set weft:cluster.apiEndpoint." }
        : {
            reason: "The cluster has no ConfigMap kube-public/cluster-info, from which Weft takes its CA.",
            remedy: "Run `kubeadm init phase bootstrap-token` on a control plane.",
          }),
    });
  }
  if (due.length > 0) {
    const users = listOf([...new Set(due.map((host) => logins.userOn(host)))]);
    const retried =
      inventory.retried.length > 0
        ? `; ${listOf(namesOf(inventory.retried))} last, after a join that did not finish`
        : "";
    diagnostics.announce(
      `join: ${listOf(namesOf(due))}, over SSH as ${users}, to ${endpoint ?? ""}; tainted ${unverifiedTaint.key} until traffic flows${retried}.`,
      { kind: "join", subject: "hosts", nodes: namesOf(due) },
    );
  }
  diagnostics.skip(
    `SSH access and what is installed on ${listOf(connected)}`,
    "that takes a connection; each script checks first",
  );
}

const noBatch: Batch = { leaving: [], joining: [], waitsForAll: true, awaited: [] };

/** Adds the resources that earlier runs have made, which stay for as long as their hosts are listed. */
function withIdle(due: BatchPlan[], planIdle: () => BatchPlan, planning: HostPlanning): BatchPlan[] {
  const { inventory, hostRecords } = planning;
  // A worker that has since joined by other means gets no resource.
  const own = inventory.hosts.filter(({ state, nodeName }) => state !== "present" || hostRecords.get(nodeName)?.stage);
  const last = Math.max(0, ...own.map(({ nodeName }) => hostRecords.get(nodeName)?.batch ?? 0));
  return Array.from({ length: Math.max(due.length, last + 1) }, (_, index) => {
    const batch = due[index] ?? planIdle();
    const resets = [...batch.removal.resets, ...(index === 0 ? idleResets(planning) : [])];
    return { ...batch, removal: { ...batch.removal, resets } };
  });
}

/**
 * Everything that happens to hosts and their Nodes outside a rollout.
 * @param uninstalled Agents that no longer run, whose artifacts may still be on a host that leaves.
 */
export function planHosts(
  settings: NodeJoinSettings,
  agents: readonly AgentPlan[],
  context: HostsContext,
  uninstalled: readonly AgentPlan[] = [],
): HostsPlan {
  const described = [...agents, ...uninstalled].map(({ agent }) => agent);
  const { inventory, facts } = context;
  const { cluster, hosts } = settings;
  const kubeadm = clusterConfigurationIn(findConfigMap(facts.configMaps, systemNamespace, "kubeadm-config"));
  const planning: HostPlanning = {
    context,
    inventory,
    hostRecords: new PlannedHostRecords(inventory.records),
    logins: context.machines.logins,
    options: {
      caPem: facts.discovery?.caPem ?? "",
      certDir: kubeadm.certificatesDir ?? usualCertDir,
      agents: described,
    },
    settingsOf: (host) => joinSettingsOf(host.join, settings.join),
  };
  const joiningNodes = { first: nodeNamesOf(inventory.first), late: nodeNamesOf(inventory.late) };
  const direct = directEndpoint(cluster, context);
  const needsBlocks = agents.every(({ agent }) => agent.ranges?.length !== 0);
  const batches = batchesOf(inventory, context.rollout.maxUnavailable);
  checkHosts(batches, needsBlocks, context);
  announceJoins(direct, planning);
  announceRemovals(batches, planning);

  const endpoint = planEndpoint(cluster, joiningNodes, agents.some(isDue), context);
  const usesBalancer = cluster.apiEndpoint === "local";
  const server = usesBalancer ? undefined : cluster.apiEndpoint;
  const extras = {
    endpoint: direct ?? facts.server,
    server,
    usesBalancer,
    balancer: endpoint.balancer,
    etcd: context.etcd,
  };
  const leases = described.map((agent) => agent.leases).find(Boolean);
  const gone = leavingHosts(inventory).filter(({ nodeName }) => inventory.nodes.has(nodeName));
  const planBatch = (batch: Batch, index: number): BatchPlan => ({
    leaving: nodeNamesOf(batch.leaving),
    waitsForAll: batch.waitsForAll,
    removal: planRemoval(batch, index, leases, planning),
    joinPhase: planJoinPhase("late", batch.joining, extras, planning),
  });
  const plan = {
    joiningNodes,
    first: planJoinPhase("first", inventory.first, extras, planning),
    batches: withIdle(batches.map(planBatch), () => planBatch(noBatch, 0), planning),
    endpoint,
    certificates:
      settings.etcd && planCertificates(settings.etcd, { hosts, logins: planning.logins, joiningNodes }, context),
    growth: inventory.first.length + inventory.late.length - gone.length,
  };
  planning.hostRecords.checkSize(context.diagnostics);
  return plan;
}

/** Whether the agents need something from the first join phase. Otherwise they do not wait for its joins. */
export function preparesNodes({ endpoint, certificates }: HostsPlan): boolean {
  return endpoint.first !== undefined || (certificates?.due.first.length ?? 0) > 0;
}

export function changesNodes({ first, batches }: HostsPlan): boolean {
  return (
    first.joining.length > 0 || batches.some(({ leaving, joinPhase }) => leaving.length + joinPhase.joining.length > 0)
  );
}

/** The sentence that an error ends with once these batches have left. */
export function describeGone(batches: readonly BatchPlan[]): string | undefined {
  const rejoining = new Set(batches.flatMap(({ joinPhase }) => joinPhase.joining));
  const gone = batches.flatMap(({ leaving }) => leaving);
  const [removed, reset] = [gone.filter((node) => !rejoining.has(node)), gone.filter((node) => rejoining.has(node))];
  const parts = [
    ...(removed.length > 0 ? [`removed ${listOf(removed)}`] : []),
    ...(reset.length > 0 ? [`reset ${listOf(reset)} to rejoin`] : []),
  ];
  return parts.length > 0 ? `This run has already ${parts.join(", and ")}.` : undefined;
}
