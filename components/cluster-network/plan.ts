import { liveAgent } from "../../cluster/state/agents";
import type { Recording } from "../../cluster/steps/repair";
import type { Undo } from "../../cluster/steps/rollout";
import { kubeProxyIdentity } from "../core/adoption/running-proxy";
import { settingPath } from "../core/config/diagnostics";
import type { PlannedPlugin } from "../core/contract/plugin";
import { type Agent, isRemoved, type Settings } from "../core/plan/agent";
import type { Capacity } from "../core/plan/capacity";
import { type PlanContext, withoutDiagnostics } from "../core/plan/context";
import { lastAppliedSettings } from "../core/rollout/live-state";
import type { AgentPlan } from "../core/rollout/plan";
import type { PluginPlan } from "../core/rollout/plugin-plan";
import { planProbe, planWithoutProbe, type ProbePlan } from "../core/rollout/probe";
import { planRecord } from "../core/rollout/record";
import { withLostObjects } from "../core/rollout/repair";
import { planUndo } from "../core/rollout/undo";
import { planUninstall, type UninstallPlan } from "../core/uninstall/plan";
import { checkWithoutNetwork, refuseUnfinishedUninstall } from "../core/uninstall/refusals";
import { type KubeProxyPlan, planKubeProxy } from "../kube-proxy/plan";
import { checkRemoval } from "../kube-proxy/removal";
import { warnIfNoProxy } from "../kube-proxy/running";
import { type HostsPlan, planHosts, preparesNodes, withHosts } from "../node-join/plan";
import { loginProblems, warnOfPostponed } from "../node-join/postponed";
import type { InspectedStack } from "./inspect";
import { type MigrationPlan, phaseOf } from "./migration/phase";
import { afterPluginRollback, behind, proxyReplacement } from "./proxy-order";
import type { StackSettings } from "./settings";

/** The outputs that a preview already knows. */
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
  /** The plugins that run, or that this run installs. */
  readonly plugins: readonly PlannedPlugin[];
  readonly migration: MigrationPlan | undefined;
  /** Set if the stack wants its plugin removed. */
  readonly uninstall: UninstallPlan | undefined;
  /** The agents of kube-proxy, and of the plugin unless it is removed. */
  readonly agents: readonly AgentPlan[];
  readonly kubeProxy: KubeProxyPlan | undefined;
  /** For a stack that has dropped `weft:kubeProxy` in the middle of its rollout. */
  readonly kubeProxyUndo: Undo | undefined;
  /** The plugin takes over all Services, and only then is kube-proxy removed. */
  readonly isProxyLast: boolean;
  readonly hosts: HostsPlan;
  /** Whether the first join phase or the agents go first. Unset if they run in parallel. */
  readonly goesFirst: "joins" | "agents" | undefined;
  readonly probe: ProbePlan;
  readonly record: Recording | undefined;
  readonly summary: Summary;
}

/** A node that joined during a rollout could start from the old template, and would have no baseline for its gate. */
function orderOf(hosts: HostsPlan, agents: readonly AgentPlan[]): NetworkPlan["goesFirst"] {
  if (preparesNodes(hosts)) return "joins";
  const joining = hosts.joiningNodes.first;
  if (joining.length === 0 || !agents.some(({ undo, waves }) => [undo, ...waves].some(Boolean))) return undefined;
  const objects = agents.flatMap(({ globals }) => globals.after?.globals ?? []).flatMap((change) => change.entries);
  // A route reflector is labelled by the agent's own step, which waits for its node.
  return objects.some(({ name }) => joining.includes(name)) ? "joins" : "agents";
}

function summarise(
  settings: StackSettings,
  plugin: PluginPlan,
  proxy: Agent | undefined,
  nodes: number,
  { ranges }: PlanContext,
): Summary {
  const { name, state } = settings.network;
  const { mode, image }: Settings = proxy && isRemoved(proxy) ? { mode: "none" } : (proxy?.settings ?? {});
  return {
    network:
      state === "removed" ? { plugin: name, version: undefined, state } : { plugin: name, version: plugin.version },
    kubeProxy: proxy ? { managed: true, mode, image } : { managed: false },
    ranges: { pods: ranges.pods.map(({ cidr }) => cidr), services: [...ranges.services] },
    capacity: plugin.capacity(nodes),
  };
}

function modeOf(proxy: Agent): string | undefined {
  return isRemoved(proxy) ? "none" : proxy.settings.mode;
}

function planAll(settings: InspectedStack, given: PlanContext, postponesHosts: boolean): NetworkPlan {
  const phase = phaseOf(settings, given);
  const found = phase?.context ?? given;
  const context = withHosts(settings, found, postponesHosts);
  const { facts, diagnostics } = context;
  const { network } = settings;
  const replacement = proxyReplacement(settings, context);
  const proxyContext = behind(replacement, { ...context, ranges: phase?.proxyRanges ?? context.ranges });
  const proxy = settings.kubeProxy && planKubeProxy(settings.kubeProxy, proxyContext);
  const proxyUndo = proxy ? proxy.undo : planUndo(kubeProxyIdentity.name, context);
  const proxyMode = proxy ? modeOf(proxy.agent) : proxyUndo && lastAppliedSettings(facts, kubeProxyIdentity.name)?.mode;

  // A plugin that is to be removed is planned only to learn what it consists of.
  const uninstalls = network.state === "removed";
  const chosen = network.plan({
    ...(uninstalls ? withHosts(settings, withoutDiagnostics(found), postponesHosts) : context),
    proxyMode,
    migration: phase?.role,
  });
  const migration = phase?.plan(chosen, { ...context, proxyMode });
  const undo = uninstalls ? proxyUndo : afterPluginRollback(proxyUndo, proxyMode, chosen, context);
  const [kubeProxy, kubeProxyUndo] = proxy ? [{ ...proxy, undo }, undefined] : [undefined, undo];
  const uninstall = uninstalls ? planUninstall(network.name, chosen, context) : undefined;
  if (uninstalls) checkWithoutNetwork(kubeProxy, kubeProxyUndo, context);
  else refuseUnfinishedUninstall(context);

  const plugins = uninstalls
    ? []
    : [{ ...chosen, isStarting: chosen.isStarting || !!migration?.removal }, ...(migration?.plugins ?? [])];
  const running = plugins.flatMap((plugin) => plugin.agents);
  const isInstalling = running.some(({ agent }) => !liveAgent(facts, agent.name));
  if (!kubeProxy && isInstalling && !chosen.replacesProxy) warnIfNoProxy(context);
  if (settings.kubeProxy && kubeProxy) checkRemoval(settings.kubeProxy, kubeProxy, chosen.daemonSet, context);

  const agents = [...(kubeProxy ? [kubeProxy] : []), ...running];
  const hosts = planHosts(settings, agents, context, uninstalls ? chosen.agents : []);
  if (!kubeProxy && hosts.endpoint.first) {
    diagnostics.warn("kube-proxy keeps the API address that it has, because the stack has no weft:kubeProxy.");
  }
  if (settings.etcd && !chosen.usesEtcd) {
    diagnostics.refuse({
      path: settingPath("etcd"),
      reason: `${network.name} does not use etcd, and credentials for it would lie on every node for nothing.`,
      remedy: "Leave it out, or set weft:network.datastore: etcd.",
    });
  }

  return {
    plugins,
    migration,
    uninstall,
    agents,
    kubeProxy,
    kubeProxyUndo,
    isProxyLast: replacement !== undefined,
    hosts,
    goesFirst: orderOf(hosts, agents),
    probe: uninstalls
      ? { first: planWithoutProbe(agents, context), batches: [] }
      : planProbe(agents, hosts, context, plugins),
    record: planRecord(agents, uninstalls ? ["kubeProxy"] : ["kubeProxy", "network"], facts),
    summary: summarise(settings, chosen, kubeProxy?.agent, facts.nodes.length + hosts.growth, context),
  };
}

/** Whether the run changes or repairs a network that is in use. */
function maybeUrgent({ agents, kubeProxyUndo }: NetworkPlan): boolean {
  const changes = ({ install, undo, waves, globals, repair }: AgentPlan): boolean =>
    !install && [undo, ...waves, globals.before?.serving, globals.after?.serving, repair].some(Boolean);
  return kubeProxyUndo !== undefined || agents.some(changes);
}

/** Decides everything that the run will do, and declares nothing. A host that cannot be logged in to holds up no rollout. */
export function planNetwork(settings: InspectedStack, given: PlanContext): NetworkPlan {
  const { kubeProxy, network } = settings;
  const found = withLostObjects(given, [
    ...(kubeProxy && kubeProxy.mode !== "none" ? (["kubeProxy"] as const) : []),
    ...(network.isManaged ? (["network"] as const) : []),
  ]);
  const problems = loginProblems(settings, found);
  const postponesHosts = problems.length > 0 && maybeUrgent(planAll(settings, withoutDiagnostics(found), true));
  if (postponesHosts) warnOfPostponed(problems, settings, found);
  return planAll(settings, found, postponesHosts);
}
