// Decides kube-proxy's template, whether Weft's own or an adopted one, and how a change reaches the nodes.
import { parse } from "yaml";
import { isLoopback, isSameEndpoint } from "../../cluster/endpoint";
import { systemNamespace } from "../../cluster/names";
import { liveAgent } from "../../cluster/state/agents";
import { apiRouteOf } from "../../cluster/state/api-route";
import { type Facts, findConfigMap } from "../../cluster/state/facts";
import { isLinux, namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { adoptedManifests } from "../core/adoption/plan";
import { type AdoptedProxy, kubeProxyIdentity, readAdoptedProxy, runningProxy } from "../core/adoption/running-proxy";
import { Template } from "../core/adoption/template";
import { settingPath } from "../core/config/diagnostics";
import { defaultProbeSeconds } from "../core/config/rollout";
import { stableJson } from "../core/kube/encoding";
import { type Agent, restartOrHandover } from "../core/plan/agent";
import type { PlanContext } from "../core/plan/context";
import { directApiAddress } from "../core/plan/direct-api";
import { networksAmong, quirksOf } from "../core/plan/known-networks";
import { type Snapshot, storedSnapshot, takeSnapshot } from "../core/plan/snapshot";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import { adoptedProxyManifests, type ProxyChoices, withMigratedRange } from "./adoption";
import { overlay, warnOfUnknownFields, worksBesideConfigFile } from "./config-file";
import { checkMode, warnOfEmptyMode } from "./mode-checks";
import { adoptedFields, withCarriedSettings } from "./mode-settings";
import { artifactsOf, effectsOf, lossesOf, modeChange, nodePortRange } from "./modes";
import { kubeProxyDaemonSet, kubeProxyObjects } from "./objects";
import { checkRemoval } from "./removal";
import { refuseSecondProxy } from "./running";
import type { KubeProxySettings } from "./settings";
import { checkSkew, knowsNftables, wantedImage } from "./versions";

export interface KubeProxyPlan extends AgentPlan {
  /** kubeadm has yet to be told to leave kube-proxy alone. */
  readonly disablesKubeadmAddon: boolean;
}

const repository = "registry.k8s.io/kube-proxy";

/** The snapshot of an adopted kube-proxy, which outlives its DaemonSet. Unset for Weft's own template. */
function snapshotOf(facts: Facts): Snapshot | undefined {
  const [running, live] = [runningProxy(facts), liveAgent(facts, kubeProxyIdentity.name)];
  // Only Weft's own template has the API's address among its settings.
  if (live?.settings.server !== undefined) return undefined;
  // A DaemonSet that has lost Weft's annotations was rewritten, as an old kubeadm does, and is adopted again.
  const stored = running && !live ? undefined : storedSnapshot(kubeProxyIdentity.name, facts);
  return stored ?? (running && takeSnapshot(running, facts));
}

function agentAsFound(snapshot: Snapshot): Agent {
  const { mode, image } = readAdoptedProxy(new Template(snapshot));
  return { ...kubeProxyIdentity, ...adoptedManifests(snapshot), settings: { mode, image } };
}

/** The stack's endpoint, unless kube-proxy's own config already leads there. `--master` overrides that config. */
function endpointInPlaceOf(server: string | undefined, { apiEndpoint }: PlanContext): string | undefined {
  return apiEndpoint && server && isSameEndpoint(apiEndpoint, server) ? undefined : apiEndpoint;
}

const metrics = { usualPort: 10249 };

/** By default kube-proxy serves its metrics on loopback alone. An address that the stack gives wins. */
function withMetrics(choices: ProxyChoices, adopted: AdoptedProxy | undefined, { pods }: PlanContext): ProxyChoices {
  const port = pods.metricsPort(kubeProxyIdentity.name, metrics);
  if (port === undefined) return choices;
  return adopted && !adopted.file
    ? { ...choices, flags: { "metrics-bind-address": `0.0.0.0:${port}`, ...choices.flags } }
    : { ...choices, config: { metricsBindAddress: `0.0.0.0:${port}`, ...choices.config } };
}

function checkChoices(
  { mode, image, config, flags }: ProxyChoices,
  adopted: AdoptedProxy | undefined,
  context: PlanContext,
): void {
  const { diagnostics } = context;
  // A kube-proxy 1.29 or 1.30 that already runs in this mode has the feature gate on.
  const hasNftablesGate = adopted?.mode === "nftables";
  const hasConfigFile = !adopted || adopted.file !== undefined;
  checkSkew(image, context);
  warnOfUnknownFields(config, diagnostics);
  if (mode === "nftables" && !knowsNftables(image) && !hasNftablesGate) {
    const reason = `kube-proxy has this mode from 1.31.0, and the image is ${image}.`;
    diagnostics.refuse({ path: settingPath("kubeProxy", "mode"), value: mode, reason, remedy: "Use iptables." });
  }
  const ignored = Object.keys(flags).filter((name) => hasConfigFile && !worksBesideConfigFile(name));
  if (ignored.length > 0) {
    diagnostics.warn(
      `Beside its config file kube-proxy ignores ${listOf(ignored.map((name) => `--${name}`))}. Use weft:kubeProxy.config.`,
    );
  }
}

/** Whether `kubeadm upgrade` would still write a kube-proxy of its own, and can be told not to. */
function planKubeadmAddon({ facts, diagnostics }: PlanContext): boolean {
  const text = findConfigMap(facts.configMaps, systemNamespace, "kubeadm-config")?.data?.ClusterConfiguration;
  const config = parse(text ?? "") as { apiVersion?: string; proxy?: { disabled?: boolean } | null } | null;
  if (!config || config.proxy?.disabled) return false;
  if (/\/v1beta[1-3]$/.test(config.apiVersion ?? "")) {
    diagnostics.warn(
      "This cluster's kubeadm is too old to be told to leave kube-proxy alone (it takes 1.31). " +
        "`kubeadm upgrade` will undo Weft's settings and restart kube-proxy on every node; run `pulumi up` after it.",
    );
    return false;
  }
  diagnostics.announce("kubeadm: told to leave kube-proxy alone (proxy.disabled in ConfigMap kubeadm-config).");
  return true;
}

export function planKubeProxy(settings: KubeProxySettings, context: PlanContext): KubeProxyPlan {
  const { facts } = context;
  const snapshot = snapshotOf(facts);
  const adopted = snapshot && readAdoptedProxy(new Template(snapshot));
  const live = liveAgent(facts, kubeProxyIdentity.name)?.settings;
  const isForeign = runningProxy(facts) !== undefined && !live;
  // What an earlier run chose stays, so that upgrading the control plane restarts nothing.
  const lastApplied = isForeign ? undefined : lastAppliedSettings(facts, kubeProxyIdentity.name);
  const earlierImage = lastApplied?.image ?? adopted?.image ?? `${repository}:v${context.version}`;
  const removed = settings.mode === "none";
  const server = snapshot ? undefined : directApiAddress(kubeProxyIdentity.name, lastApplied, context);
  const apiEndpoint = endpointInPlaceOf(server ?? adopted?.server, context);
  const earlierMode = lastApplied?.mode ?? adopted?.mode;
  const stated = {
    mode: (removed ? undefined : settings.mode) ?? earlierMode ?? "iptables",
    image: wantedImage(settings, earlierImage),
    config: settings.config ?? {},
    flags: { ...settings.extraArgs, ...(apiEndpoint && { master: `https://${apiEndpoint}` }) },
  };
  // A rollout that is under way goes on with what it has begun.
  const current = live?.mode === stated.mode && lastApplied?.mode !== stated.mode ? live : lastApplied;
  const firstMode = current?.firstMode ?? current?.mode ?? adopted?.mode ?? stated.mode;
  const { carried, ...choices } = withCarriedSettings(
    withMetrics(withMigratedRange(stated, adopted, context), adopted, context),
    firstMode,
    adopted,
    context,
  );
  if (!removed) checkChoices(stated, adopted, context);
  if (!runningProxy(facts) && !removed && !settings.handover) refuseSecondProxy(context);

  const proxy = { ...choices, server: server ?? "", podCidrs: context.ranges.pods.map(({ cidr }) => cidr) };
  const manifests = snapshot
    ? adoptedProxyManifests(snapshot, choices, context)
    : { daemonSet: kubeProxyDaemonSet(proxy), objects: kubeProxyObjects(proxy) };
  const change = {
    ...stated,
    mode: settings.mode ?? choices.mode,
    fields: overlay(adoptedFields(adopted), choices.config),
    earlierImage,
    syncSeconds: context.rollout.probe.timeout ?? defaultProbeSeconds,
    busybox: context.rollout.probe.image,
    nodePorts: nodePortRange(facts),
  };
  const agent: Agent = {
    ...kubeProxyIdentity,
    ...manifests,
    settings: {
      mode: choices.mode,
      image: choices.image,
      ...(firstMode !== choices.mode && { firstMode }),
      ...(context.ranges.isMigrated && { podCidr: proxy.podCidrs.join(" and ") }),
      ...(server && { server }),
      ...(apiEndpoint && { apiEndpoint }),
      ...(settings.config && { config: stableJson(settings.config) }),
      ...(settings.extraArgs && { extraArgs: stableJson(settings.extraArgs) }),
    },
    strategy: {
      ...(removed ? { kind: "remove" } : restartOrHandover(settings.handover)),
      ...modeChange(change),
      provenByTraffic: true,
      failureInLog: "sync failed",
    },
    effects: (from) => [
      ...effectsOf(change, from),
      ...(from.mode !== choices.mode && carried.length > 0 ? [`to behave as before it gets ${listOf(carried)}`] : []),
      ...lossesOf(change, from, facts.nodes),
    ],
    hostArtifacts: artifactsOf(change),
  };
  checkMode(change, choices, runningProxy(facts) && earlierMode, adopted, context);
  if (isForeign && adopted?.hasEmptyMode && settings.mode === undefined) warnOfEmptyMode(adopted.mode, context);
  const disablesKubeadmAddon = planKubeadmAddon(context);
  const plan = planAgent(
    agent,
    { ...context, metrics },
    { asFound: isForeign && snapshot ? agentAsFound(snapshot) : undefined },
  );
  const { pinsClients, servesNodes } = quirksOf(facts.daemonSets);
  if (plan.waves.some(Boolean) && (pinsClients ?? (servesNodes && !removed))) {
    context.diagnostics.skip(
      "kube-proxy's rules",
      "this network serves pods' Services by itself, and so the probe's too",
    );
  }
  return { ...plan, disablesKubeadmAddon };
}

function refuseUntriedBalancers({ facts, diagnostics }: PlanContext): void {
  const untried = facts.nodes.filter((node) => isLinux(node) && node.health !== "down" && !apiRouteOf(node));
  if (untried.length === 0) return;
  diagnostics.refuse({
    path: settingPath("cluster", "apiEndpoint"),
    value: "local",
    reason: `No balancer has answered yet on ${listOf(namesOf(untried))}.`,
    remedy: "Use ClusterNetwork. Or give this setting to NodeJoin first, and to KubeProxy in a later run.",
  });
}

/** `ClusterNetwork` starts the balancers in the same run. Alone, kube-proxy moves only to balancers that have answered. */
export function planKubeProxyAlone(settings: KubeProxySettings, context: PlanContext): KubeProxyPlan {
  const plan = planKubeProxy(settings, context);
  const { apiEndpoint } = plan.agent.settings;
  const isNew = apiEndpoint !== liveAgent(context.facts, plan.agent.name)?.settings.apiEndpoint;
  if (apiEndpoint && isNew && isLoopback(apiEndpoint)) refuseUntriedBalancers(context);
  checkRemoval(settings, plan, networksAmong(context.facts.daemonSets)[0], context);
  return plan;
}
