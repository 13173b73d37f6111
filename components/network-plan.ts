import { liveAgent } from "../cluster/agents";
import type { Recording } from "../cluster/steps/repair";
import type { Undo } from "../cluster/steps/roll";
import { type Capacity, capacityOf } from "./checks/capacity";
import type { Survey } from "./checks/survey";
import { settingPath } from "./config/findings";
import type { StackSettings } from "./config/schema";
import { modeOf } from "./kube-proxy/modes";
import { planKubeProxy } from "./kube-proxy/plan";
import { checkRemoval } from "./kube-proxy/removal";
import { kubeProxyIdentity, warnIfNoProxy } from "./kube-proxy/running";
import { type HostsPlan, planHosts, preparesNodes, surveyHosts } from "./node-join/plan";
import { loginProblems, warnOfPutOff } from "./node-join/put-off";
import type { ChosenPlugin } from "./plugin-definition";
import { outlineOf, type PluginPlan } from "./plugin-plan";
import type { Settings } from "./rollout/agent";
import type { AgentPlan } from "./rollout/plan";
import { planProbe, planWithoutProbe, type ProbePlan } from "./rollout/probe-plan";
import { planRecord } from "./rollout/record-plan";
import { withLostObjects } from "./rollout/repair-plan";
import { planUndo } from "./rollout/undo-plan";
import { planUninstall, unheard, type UninstallPlan } from "./uninstall/plan";
import { checkWithoutNetwork, refuseUnfinishedRemoval } from "./uninstall/refusals";

/** What a person wants to know of the network. */
export interface Summary {
  readonly network: { readonly plugin: string; readonly version: string | undefined; readonly state?: "removed" };
  readonly kubeProxy: {
    readonly managed: boolean;
    readonly mode?: string | undefined;
    readonly image?: string | undefined;
  };
  readonly ranges: { readonly pods: string[]; readonly services: string[] };
  /** Unset if the pod range is not known. */
  readonly capacity: Capacity | undefined;
}

export interface NetworkPlan {
  readonly chosen: ChosenPlugin;
  readonly plugin: PluginPlan;
  /** Set if the stack wants the plugin removed. `plugin` then only describes it, and is never declared. */
  readonly uninstall: UninstallPlan | undefined;
  /** Those of kube-proxy and of the plugin, unless that is removed. */
  readonly agents: readonly AgentPlan[];
  readonly kubeProxy: AgentPlan | undefined;
  /** For a stack that has dropped `weft:kubeProxy` in the middle of its rollout. */
  readonly kubeProxyUndo: Undo | undefined;
  readonly hosts: HostsPlan;
  /** What the other waits for. Unset if the first round of joins and the agents go side by side. */
  readonly goesFirst: "joins" | "agents" | undefined;
  readonly probe: ProbePlan;
  readonly record: Recording | undefined;
  readonly summary: Summary;
}

/** A node that joined during a rollout could start from the old template, and would have no baseline to be changed by. */
function orderOf(hosts: HostsPlan, agents: readonly AgentPlan[]): NetworkPlan["goesFirst"] {
  if (preparesNodes(hosts)) return "joins";
  const joining = hosts.arrivals.first;
  if (joining.length === 0 || !agents.some(({ undo, waves }) => [undo, ...waves].some(Boolean))) return undefined;
  const entries = agents.flatMap(({ shares }) => shares.after?.shares ?? []).flatMap((share) => share.entries);
  // A route reflector is marked by the agent's own step, which waits for its node.
  return entries.some(({ name }) => joining.includes(name)) ? "joins" : "agents";
}

function planAll(settings: StackSettings, found: Survey, putsOffHosts: boolean): NetworkPlan {
  const survey = surveyHosts(settings, found, putsOffHosts);
  const { facts, ranges, findings } = survey;
  const kubeProxy = settings.kubeProxy && planKubeProxy(settings.kubeProxy, survey);
  const isRemoved = settings.network.state === "removed";
  const plugin = settings.network.plan({
    ...(isRemoved ? surveyHosts(settings, unheard(found), putsOffHosts) : survey),
    proxyMode: kubeProxy && modeOf(kubeProxy.agent),
  });
  const outline = outlineOf(plugin);
  const uninstall = isRemoved ? planUninstall(outline, survey) : undefined;
  const kubeProxyUndo = kubeProxy ? undefined : planUndo(kubeProxyIdentity.name, survey);
  if (isRemoved) checkWithoutNetwork(kubeProxy, kubeProxyUndo, survey);
  else refuseUnfinishedRemoval(survey);
  const running = isRemoved ? [] : outline.agents;
  if (!kubeProxy && running.some(({ agent }) => !liveAgent(facts, agent.name))) warnIfNoProxy(survey);
  if (settings.kubeProxy && kubeProxy) checkRemoval(settings.kubeProxy, kubeProxy, outline.daemonSet, survey);
  const agents = [...(kubeProxy ? [kubeProxy] : []), ...running];
  const hosts = planHosts(settings, agents, survey, isRemoved ? outline.agents : []);
  if (!kubeProxy && hosts.endpoint.first) {
    findings.warn("kube-proxy keeps the API address that it has, because the stack has no weft:kubeProxy.");
  }
  if (settings.etcd && !outline.usesEtcd) {
    findings.refuse({
      path: settingPath("etcd"),
      reason: `${settings.network.name} does not use etcd, and credentials for it would lie on every node for nothing.`,
      remedy: "Leave it out, or set weft:network.datastore: etcd.",
    });
  }

  const proxy: Settings | undefined = kubeProxy?.agent.removed ? { mode: "none" } : kubeProxy?.agent.settings;
  const nodes = facts.nodes.length + hosts.growth;
  const blocks = outline.agents.map(({ agent }) => agent.ranges).find(Boolean) ?? ranges.pods;
  const summary = {
    network: isRemoved
      ? { plugin: settings.network.name, version: undefined, state: "removed" as const }
      : { plugin: settings.network.name, version: outline.version },
    kubeProxy: proxy ? { managed: true, mode: proxy.mode, image: proxy.image } : { managed: false },
    ranges: { pods: ranges.pods.map(({ cidr }) => cidr), services: [...ranges.services] },
    capacity: outline.capacity?.(nodes) ?? (blocks.length > 0 ? capacityOf(blocks, nodes) : undefined),
  };
  return {
    chosen: settings.network,
    plugin,
    uninstall,
    agents,
    kubeProxy,
    kubeProxyUndo,
    hosts,
    goesFirst: orderOf(hosts, agents),
    probe: isRemoved
      ? { first: planWithoutProbe(agents, survey), batches: [] }
      : planProbe(agents, hosts, survey, outline.probing),
    record: planRecord(agents, isRemoved ? ["kubeProxy"] : ["kubeProxy", "network"], facts),
    summary,
  };
}

/** Whether the run changes or repairs a network that is in use. */
function maybeUrgent({ agents, kubeProxyUndo }: NetworkPlan): boolean {
  const changes = ({ install, undo, waves, shares, repair }: AgentPlan): boolean =>
    !install && [undo, ...waves, shares.before?.serving, shares.after?.serving, repair].some(Boolean);
  return kubeProxyUndo !== undefined || agents.some(changes);
}

/** Decides everything that the run will do, and declares nothing. A host that cannot be logged in to holds up no rollout. */
export function planNetwork(settings: StackSettings, surveyed: Survey): NetworkPlan {
  const { kubeProxy, network } = settings;
  const found = withLostObjects(surveyed, [
    ...(kubeProxy && kubeProxy.mode !== "none" ? (["kubeProxy"] as const) : []),
    ...(network.Component ? (["network"] as const) : []),
  ]);
  const problems = loginProblems(settings, found);
  const putsOffHosts = problems.length > 0 && maybeUrgent(planAll(settings, unheard(found), true));
  if (putsOffHosts) warnOfPutOff(problems, settings, found);
  return planAll(settings, found, putsOffHosts);
}
