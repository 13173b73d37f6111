import { liveAgent } from "../../cluster/state/agents";
import type { Recording } from "../../cluster/steps/repair";
import type { Undo } from "../../cluster/steps/rollout";
import { type Capacity, capacityOf } from "../core/plan/capacity";
import type { PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import type { StackSettings } from "./settings";
import { modeOf } from "../kube-proxy/modes";
import { planKubeProxy } from "../kube-proxy/plan";
import { checkRemoval } from "../kube-proxy/removal";
import { kubeProxyIdentity, warnIfNoProxy } from "../kube-proxy/running";
import { type HostsPlan, planHosts, preparesNodes, withHosts } from "../node-join/plan";
import { loginProblems, warnOfPostponed } from "../node-join/postponed";
import type { ChosenPlugin } from "../core/plugin";
import { outlineOf, type PluginPlan } from "../core/rollout/plugin-plan";
import type { Settings } from "../core/plan/agent";
import type { AgentPlan } from "../core/rollout/plan";
import { planProbe, planWithoutProbe, type ProbePlan } from "../core/rollout/probe";
import { planRecord } from "../core/rollout/record";
import { withLostObjects } from "../core/rollout/repair";
import { planUndo } from "../core/rollout/plan";
import { planUninstall, withoutDiagnostics, type UninstallPlan } from "../core/uninstall/plan";
import { checkWithoutNetwork, refuseUnfinishedUninstall } from "../core/uninstall/refusals";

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
  const joining = hosts.joiningNodes.first;
  if (joining.length === 0 || !agents.some(({ undo, waves }) => [undo, ...waves].some(Boolean))) return undefined;
  const entries = agents.flatMap(({ globals }) => globals.after?.globals ?? []).flatMap((share) => share.entries);
  // A route reflector is marked by the agent's own step, which waits for its node.
  return entries.some(({ name }) => joining.includes(name)) ? "joins" : "agents";
}

function planAll(settings: StackSettings, found: PlanContext, postponesHosts: boolean): NetworkPlan {
  const context = withHosts(settings, found, postponesHosts);
  const { facts, ranges, diagnostics } = context;
  const kubeProxy = settings.kubeProxy && planKubeProxy(settings.kubeProxy, context);
  const isRemoved = settings.network.state === "removed";
  const plugin = settings.network.plan({
    ...(isRemoved ? withHosts(settings, withoutDiagnostics(found), postponesHosts) : context),
    proxyMode: kubeProxy && modeOf(kubeProxy.agent),
  });
  const outline = outlineOf(plugin);
  const uninstall = isRemoved ? planUninstall(outline, context) : undefined;
  const kubeProxyUndo = kubeProxy ? undefined : planUndo(kubeProxyIdentity.name, context);
  if (isRemoved) checkWithoutNetwork(kubeProxy, kubeProxyUndo, context);
  else refuseUnfinishedUninstall(context);
  const running = isRemoved ? [] : outline.agents;
  if (!kubeProxy && running.some(({ agent }) => !liveAgent(facts, agent.name))) warnIfNoProxy(context);
  if (settings.kubeProxy && kubeProxy) checkRemoval(settings.kubeProxy, kubeProxy, outline.daemonSet, context);
  const agents = [...(kubeProxy ? [kubeProxy] : []), ...running];
  const hosts = planHosts(settings, agents, context, isRemoved ? outline.agents : []);
  if (!kubeProxy && hosts.endpoint.first) {
    diagnostics.warn("kube-proxy keeps the API address that it has, because the stack has no weft:kubeProxy.");
  }
  if (settings.etcd && !outline.usesEtcd) {
    diagnostics.refuse({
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
      ? { first: planWithoutProbe(agents, context), batches: [] }
      : planProbe(agents, hosts, context, outline.probing),
    record: planRecord(agents, isRemoved ? ["kubeProxy"] : ["kubeProxy", "network"], facts),
    summary,
  };
}

/** Whether the run changes or repairs a network that is in use. */
function maybeUrgent({ agents, kubeProxyUndo }: NetworkPlan): boolean {
  const changes = ({ install, undo, waves, globals, repair }: AgentPlan): boolean =>
    !install && [undo, ...waves, globals.before?.serving, globals.after?.serving, repair].some(Boolean);
  return kubeProxyUndo !== undefined || agents.some(changes);
}

/** Decides everything that the run will do, and declares nothing. A host that cannot be logged in to holds up no rollout. */
export function planNetwork(settings: StackSettings, surveyed: PlanContext): NetworkPlan {
  const { kubeProxy, network } = settings;
  const found = withLostObjects(surveyed, [
    ...(kubeProxy && kubeProxy.mode !== "none" ? (["kubeProxy"] as const) : []),
    ...(network.Component ? (["network"] as const) : []),
  ]);
  const problems = loginProblems(settings, found);
  const postponesHosts = problems.length > 0 && maybeUrgent(planAll(settings, withoutDiagnostics(found), true));
  if (postponesHosts) warnOfPostponed(problems, settings, found);
  return planAll(settings, found, postponesHosts);
}
