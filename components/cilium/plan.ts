import { liveAgent } from "../../cluster/state/agents";
import type { HelmRelease } from "../../cluster/state/helm";
import type { Readiness } from "../../cluster/steps/readiness";
import { findAdoption } from "../core/adoption/detect";
import { kubeProxyIdentity, runningProxy } from "../core/adoption/running-proxy";
import { settingPath } from "../core/config/diagnostics";
import type { Settings } from "../core/plan/agent";
import { checkCapacity, checkNodeBlocks } from "../core/plan/capacity";
import { freePort } from "../core/plan/coexistence";
import { type PlanContext, type PluginContext, stayingNodes } from "../core/plan/context";
import { directApiAddress } from "../core/plan/direct-api";
import { policyFor } from "../core/plan/policy";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import { singleAgent, type SingleAgentPlan } from "../core/rollout/plugin-plan";
import { planAdoptedCilium, planHidingFromHelm, resolveAdopted } from "./adoption/plan";
import { ciliumReader } from "./adoption/reader";
import { ciliumAgent, settingsOf } from "./agent";
import { coexistenceOf } from "./coexistence";
import { type Cilium, tunnelPort } from "./config";
import type { CiliumFacts } from "./inspect";
import { agentName } from "./pods";
import { type CiliumSettings, defaults, type GivenSettings, withDefaults } from "./settings";
import { checkKernels, checkKubernetesVersion, defaultVersion, hasKernelBefore, refuseVersionSkip } from "./versions";

export interface CiliumPlan extends SingleAgentPlan {
  /** Set if the nodes are about to hand their Services back to kube-proxy. */
  readonly awaitsProxy: Readiness | undefined;
  /** An adopted release that Helm still has. */
  readonly helmRelease: HelmRelease | undefined;
}

/** What an earlier run chose stays, so that a newer Weft or a newer kernel restarts nothing. */
function resolve(given: GivenSettings, lastApplied: Settings | undefined, context: PlanContext): Cilium {
  const { apiEndpoint, ranges, migration } = context;
  const settings = withDefaults<CiliumSettings>(given, defaults);
  const port = tunnelPort(settings);
  return {
    ...settings,
    port: given.port ?? (port && freePort(agentName, port, context)),
    foreignLinks: migration?.neighbour?.links,
    version: given.version ?? lastApplied?.version ?? defaultVersion,
    pods: ranges.pods,
    ...(given.kubeProxyReplacement && { server: directApiAddress(agentName, lastApplied, context), apiEndpoint }),
    raisesMemlock:
      lastApplied?.memlock !== undefined || stayingNodes(context).some((node) => hasKernelBefore("5.11.0", node)),
  };
}

function checkSettings({ port, encapsulation, hubble, hubbleSecret }: Cilium, { diagnostics }: PlanContext): void {
  const refuse = (key: string, value: unknown, reason: string): void =>
    diagnostics.refuse({ path: settingPath("network", key), value, reason, remedy: "Leave it out." });
  if (port !== undefined && encapsulation === "none") refuse("port", port, "Native routing has no tunnel.");
  if (hubbleSecret !== undefined && !hubble) refuse("hubbleSecret", hubbleSecret, "Hubble is turned off.");
}

function checkAddresses({ ipam, pods }: Cilium, context: PlanContext): void {
  const { diagnostics, joining } = context;
  if (pods.length === 0) {
    const remedy = "Set it to the range that pods are to have their addresses in.";
    diagnostics.refuse({
      path: settingPath("cluster", "podCidr"),
      reason: "The cluster does not show its pod range.",
      remedy,
    });
  } else if (ipam === "kubernetes") checkNodeBlocks("With ipam kubernetes, Cilium", context);
  else checkCapacity(pods, stayingNodes(context).length + joining.length, diagnostics);
}

/** Without the replacement Cilium serves no NodePort, and no Service to a host: not even the API's to itself. */
function checkServicesAreServed(isLeaving: boolean, { proxyMode, facts, diagnostics }: PlanContext): void {
  const hasNoProxy = proxyMode === undefined ? isLeaving && !runningProxy(facts) : proxyMode === "none";
  if (!hasNoProxy) return;
  diagnostics.refuse({
    path: settingPath("network", "kubeProxyReplacement"),
    reason: "With this off and no kube-proxy, nothing would serve NodePorts, or Services to the nodes themselves.",
    remedy: `Set it to true, or give ${settingPath("kubeProxy", "mode")} a mode such as iptables.`,
  });
}

function planOwn(cilium: Cilium, context: PluginContext<CiliumFacts>): AgentPlan {
  checkAddresses(cilium, context);
  const agent = ciliumAgent(cilium, context.inspected.objects);
  return planAgent({ ...agent, ...(cilium.ipam === "cluster-pool" && { ranges: cilium.pods }) }, context);
}

export function planCilium(given: GivenSettings, context: PluginContext<CiliumFacts>): CiliumPlan {
  const { facts, proxyMode } = context;
  const adoption = findAdoption(agentName, ciliumReader, given, context);
  const lastApplied = lastAppliedSettings(facts, agentName);
  const live = adoption?.foreign ? settingsOf(adoption.found) : liveAgent(facts, agentName)?.settings;
  const running = [lastApplied, live].filter((each) => each !== undefined);
  const cilium = adoption ? resolveAdopted(given, adoption, context) : resolve(given, lastApplied, context);
  const { version, kubeProxyReplacement } = cilium;
  const isLeaving = !kubeProxyReplacement && running.some((each) => each.kubeProxyReplacement);

  checkSettings(cilium, context);
  checkKubernetesVersion(version, context);
  refuseVersionSkip(
    running.flatMap((each) => each.version ?? []),
    version,
    context,
  );
  if (!kubeProxyReplacement) checkServicesAreServed(isLeaving, context);

  const serving = { ...context, ...(kubeProxyReplacement && { servesNodes: "Cilium" }) };
  const node = adoption ? planAdoptedCilium(cilium, adoption, serving) : planOwn(cilium, serving);
  const restarts = [node.undo, ...node.waves].some(Boolean);
  checkKernels([node.install, ...node.waves].some(Boolean), context);
  if (restarts && (kubeProxyReplacement || isLeaving)) {
    context.diagnostics.skip("externalTrafficPolicy Local", "Cilium sends a node's own requests to any endpoint");
  }
  const { exclude, nodeTimeoutMs: timeoutMs } = policyFor(context);
  return {
    ...singleAgent(node, context),
    coexistence: coexistenceOf(
      { ...cilium, pods: cilium.pods.length > 0 ? cilium.pods : context.ranges.pods },
      { ...adoption?.found.config, ...cilium.config },
    ),
    replacesProxy: kubeProxyReplacement,
    helmRelease: adoption && planHidingFromHelm(adoption, context),
    awaitsProxy:
      isLeaving && restarts && proxyMode !== undefined
        ? { agents: [kubeProxyIdentity.name], needs: "all", exclude, timeoutMs }
        : undefined,
  };
}
