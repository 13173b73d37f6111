import { clusterConfigurationIn } from "../../cluster/discovery";
import { findConfigMap } from "../../cluster/facts";
import { systemNamespace, unverifiedTaint } from "../../cluster/marks";
import { namesOf } from "../../cluster/nodes";
import { listOf } from "../../cluster/wording";
import { directEndpoint, type EndpointPlan, planEndpoint } from "../api-endpoint/plan";
import type { Arrivals, Survey } from "../checks/survey";
import type { ClusterSettings } from "../config/cluster";
import { settingPath } from "../config/findings";
import { type CertificatePlan, planCertificates } from "../etcd/plan";
import { type MachineSettings, surveyMachines } from "../remote/machines";
import { type AgentPlan, isDue } from "../rollout/plan";
import { type Batch, batchesOf } from "./batches";
import { checkHosts } from "./checks";
import { Ledger } from "./ledger";
import type { HostPlanning } from "./planning";
import { announceRemovals, idleResets, planRemoval, type RemovalPlan } from "./removal-plan";
import { leavingHosts, nodeNamesOf, type Roster, takeRoster, withAllPutOff } from "./roster";
import { planRound, type RoundPlan } from "./round-plan";
import { type JoinSettings, joinSettingsOf } from "./settings";

export interface NodeJoinSettings extends MachineSettings {
  readonly cluster: ClusterSettings;
  readonly join: JoinSettings;
}

/** Some hosts leave, and then some join. */
export interface BatchPlan extends Pick<Batch, "waitsForAll"> {
  /** The names of the Nodes that leave. */
  readonly leaving: readonly string[];
  readonly removal: RemovalPlan;
  readonly round: RoundPlan;
}

export interface HostsPlan {
  /** The names of the Nodes that will appear. */
  readonly arrivals: Arrivals;
  readonly first: RoundPlan;
  /** They follow the first round and its probe. There is always one, and those that have no work come last. */
  readonly batches: readonly BatchPlan[];
  readonly endpoint: EndpointPlan;
  readonly certificates: CertificatePlan | undefined;
  /** How many more nodes the cluster has afterwards. */
  readonly growth: number;
}

export interface HostSurvey extends Survey {
  readonly roster: Roster;
  readonly machines: NonNullable<Survey["machines"]>;
}

const usualCertDir = "/etc/kubernetes/pki";

/** Adds what the agents must know of the hosts before they are planned. */
export function surveyHosts(settings: NodeJoinSettings, survey: Survey, putsOff = false): HostSurvey {
  const due = takeRoster(settings.hosts, survey.facts);
  const roster = putsOff ? withAllPutOff(due) : due;
  return {
    ...surveyMachines(settings, survey),
    roster,
    leaving: nodeNamesOf(leavingHosts(roster)),
    joining: nodeNamesOf([...roster.first, ...roster.late]),
  };
}

function announceJoins(
  endpoint: string | undefined,
  { roster, logins, survey: { facts, findings } }: HostPlanning,
): void {
  const due = [...roster.first, ...roster.late];
  const connected = namesOf([...due, ...roster.removed]);
  if (connected.length === 0) return;
  if (!facts.discovery || (due.length > 0 && endpoint === undefined)) {
    findings.refuse({
      path: settingPath("hosts"),
      value: connected,
      ...(facts.discovery
        ? { reason: "The cluster shows no address of its API but loopback.", remedy: "Set weft:cluster.apiEndpoint." }
        : {
            reason: "The cluster has no ConfigMap kube-public/cluster-info, which kubeadm needs.",
            remedy: "Run `kubeadm init phase bootstrap-token` on a control plane.",
          }),
    });
  }
  if (due.length > 0) {
    const users = listOf([...new Set(due.map((host) => logins.userOn(host)))]);
    const retried =
      roster.retried.length > 0 ? `; ${listOf(namesOf(roster.retried))} last, after a join that did not finish` : "";
    findings.announce(
      `join: ${listOf(namesOf(due))}, over SSH as ${users}, to ${endpoint ?? ""}; tainted ${unverifiedTaint.key} until traffic flows${retried}.`,
    );
  }
  findings.skip(
    `SSH access and what is installed on ${listOf(connected)}`,
    "that takes a connection; each script checks first",
  );
}

const noBatch: Batch = { leaving: [], joining: [], waitsForAll: true, awaited: [] };

/** Adds the resources that earlier runs have made, which stay for as long as their hosts are listed. */
function withIdle(due: BatchPlan[], planIdle: () => BatchPlan, planning: HostPlanning): BatchPlan[] {
  const { roster, ledger } = planning;
  // A worker that has since joined by other means gets no resource.
  const own = roster.hosts.filter(({ state, nodeName }) => state !== "present" || ledger.get(nodeName)?.stage);
  const last = Math.max(0, ...own.map(({ nodeName }) => ledger.get(nodeName)?.batch ?? 0));
  return Array.from({ length: Math.max(due.length, last + 1) }, (_, index) => {
    const batch = due[index] ?? planIdle();
    const resets = [...batch.removal.resets, ...(index === 0 ? idleResets(planning) : [])];
    return { ...batch, removal: { ...batch.removal, resets } };
  });
}

/**
 * Everything that happens to hosts and their Nodes outside a rollout.
 * @param uninstalled Agents that no longer run, of which a host that leaves may still have traces.
 */
export function planHosts(
  settings: NodeJoinSettings,
  agents: readonly AgentPlan[],
  survey: HostSurvey,
  uninstalled: readonly AgentPlan[] = [],
): HostsPlan {
  const described = [...agents, ...uninstalled].map(({ agent }) => agent);
  const { roster, facts } = survey;
  const { cluster, hosts } = settings;
  const kubeadm = clusterConfigurationIn(findConfigMap(facts.configMaps, systemNamespace, "kubeadm-config"));
  const planning: HostPlanning = {
    survey,
    roster,
    ledger: new Ledger(roster.records),
    logins: survey.machines.logins,
    terms: {
      caPem: facts.discovery?.caPem ?? "",
      certDir: kubeadm.certificatesDir ?? usualCertDir,
      agents: described,
    },
    settingsOf: (host) => joinSettingsOf(host.join, settings.join),
  };
  const arrivals = { first: nodeNamesOf(roster.first), late: nodeNamesOf(roster.late) };
  const direct = directEndpoint(cluster, survey);
  const needsBlocks = agents.every(({ agent }) => agent.ranges?.length !== 0);
  const batches = batchesOf(roster, survey.rollout.maxUnavailable);
  checkHosts(roster, batches, needsBlocks, survey);
  announceJoins(direct, planning);
  announceRemovals(batches, planning);

  const endpoint = planEndpoint(cluster, arrivals, agents.some(isDue), survey);
  const usesBalancer = cluster.apiEndpoint === "local";
  const server = usesBalancer ? undefined : cluster.apiEndpoint;
  const extras = {
    endpoint: direct ?? facts.server,
    server,
    usesBalancer,
    balancer: endpoint.balancer,
    etcd: survey.etcd,
  };
  const leases = described.map(({ etcd }) => etcd?.leases).find(Boolean);
  const gone = leavingHosts(roster).filter(({ nodeName }) => roster.nodes.has(nodeName));
  const planBatch = (batch: Batch, index: number): BatchPlan => ({
    leaving: nodeNamesOf(batch.leaving),
    waitsForAll: batch.waitsForAll,
    removal: planRemoval(batch, index, leases, planning),
    round: planRound("late", batch.joining, extras, planning),
  });
  const plan = {
    arrivals,
    first: planRound("first", roster.first, extras, planning),
    batches: withIdle(batches.map(planBatch), () => planBatch(noBatch, 0), planning),
    endpoint,
    certificates:
      settings.etcd && planCertificates(settings.etcd, { hosts, logins: planning.logins, arrivals }, survey),
    growth: roster.first.length + roster.late.length - gone.length,
  };
  planning.ledger.checkSize(survey.findings);
  return plan;
}

/** Whether the agents need something of the first round. Otherwise they do not wait for its joins. */
export function preparesNodes({ endpoint, certificates }: HostsPlan): boolean {
  return endpoint.first !== undefined || (certificates?.due.first.length ?? 0) > 0;
}

export function changesNodes({ first, batches }: HostsPlan): boolean {
  return first.joining.length > 0 || batches.some(({ leaving, round }) => leaving.length + round.joining.length > 0);
}
