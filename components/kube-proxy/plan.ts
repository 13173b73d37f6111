import { liveAgent } from "../../cluster/agents";
import { isLoopback, isSameEndpoint } from "../../cluster/endpoint";
import type { Facts } from "../../cluster/facts";
import { listOf } from "../../cluster/wording";
import { refuseUntriedBalancers } from "../api-endpoint/checks";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { networksAmong, peculiaritiesOf } from "../known-networks";
import { stableJson } from "../kube/hashes";
import type { Agent, Settings } from "../rollout/agent";
import { type AgentPlan, planAgent } from "../rollout/plan";
import { type Snapshot, storedSnapshot, takeSnapshot } from "../rollout/snapshot";
import { settledSettings } from "../rollout/standing";
import { type AdoptedProxy, type ProxyChoices, readAdopted } from "./adopted";
import { worksBesideConfigFile } from "./flags";
import { asAdopted, inheritedTemplate, type Template } from "./inherited";
import { warnOfUnknownFields } from "./known-fields";
import { kubeadmAddon } from "./kubeadm";
import { effectsOf, lossesOf, modeChange, nodePortRange } from "./modes";
import { kubeProxyDaemonSet, kubeProxyObjects } from "./objects";
import { checkRemoval } from "./removal";
import { kubeProxyIdentity, runningProxy, staticProxies } from "./running";
import type { KubeProxySettings } from "./settings";
import { checkSkew, knowsNftables, wantedImage } from "./versions";

const repository = "registry.k8s.io/kube-proxy";

/** What the template comes from, unless it is Weft's own. The snapshot outlives the DaemonSet, and so do its settings. */
function snapshotOf(facts: Facts): Snapshot | undefined {
  const [running, live] = [runningProxy(facts), liveAgent(facts, kubeProxyIdentity.name)];
  // Only Weft's own template has the API's address among its settings.
  if (live?.settings.server !== undefined) return undefined;
  // A DaemonSet that has lost Weft's marks was rewritten, as an old kubeadm does, and is taken over afresh.
  const stored = running && !live ? undefined : storedSnapshot(kubeProxyIdentity.name, facts);
  return stored ?? (running && takeSnapshot(running, facts));
}

function adoptionOf(snapshot: Snapshot): Agent {
  const { mode, image } = readAdopted(snapshot);
  return { ...kubeProxyIdentity, ...asAdopted(snapshot), settings: { mode, image } };
}

function ownTemplate(choices: ProxyChoices, server: string, { ranges }: Survey): Template {
  const proxy = { ...choices, server, podCidrs: ranges.pods.map(({ cidr }) => cidr) };
  return { daemonSet: kubeProxyDaemonSet(proxy), objects: kubeProxyObjects(proxy) };
}

function apiAddress(settled: Settings | undefined, { facts, findings }: Survey): string {
  if (!settled?.server && !facts.discovery) {
    findings.warn(`The cluster publishes no address, so kube-proxy will reach the API at ${facts.server}.`);
  }
  return settled?.server ?? facts.discovery?.server ?? facts.server;
}

/** The stack's endpoint, unless kube-proxy's own config already leads there. It is given by flag, which beats that. */
function endpointInPlaceOf(server: string | undefined, { apiEndpoint }: Survey): string | undefined {
  return apiEndpoint && server && isSameEndpoint(apiEndpoint, server) ? undefined : apiEndpoint;
}

function checkChoices(
  { mode, image, config, flags }: ProxyChoices,
  adopted: AdoptedProxy | undefined,
  survey: Survey,
): void {
  const { findings } = survey;
  // Someone who runs it on 1.29 or 1.30 has opened its feature gate.
  const hasNftablesGate = adopted?.mode === "nftables";
  const hasConfigFile = !adopted || adopted.file !== undefined;
  checkSkew(image, survey);
  warnOfUnknownFields(config, findings);
  if (mode === "nftables" && !knowsNftables(image) && !hasNftablesGate) {
    const reason = `kube-proxy has this mode from 1.31.0, and the image is ${image}.`;
    findings.refuse({ path: settingPath("kubeProxy", "mode"), value: mode, reason, remedy: "Use iptables." });
  }
  const ignored = Object.keys(flags).filter((name) => hasConfigFile && !worksBesideConfigFile(name));
  if (ignored.length > 0) {
    findings.warn(
      `Beside its config file kube-proxy ignores ${listOf(ignored.map((name) => `--${name}`))}. Use weft:kubeProxy.config.`,
    );
  }
}

function refuseSecondProxy({ facts, findings }: Survey): void {
  const nodes = staticProxies(facts).map(({ spec }) => spec?.nodeName ?? "");
  if (nodes.length === 0) return;
  findings.refuse({
    path: settingPath("kubeProxy"),
    reason: `kube-proxy already runs as a static pod on ${listOf(nodes)}.`,
    remedy:
      "Set weft:kubeProxy.handover.staticPod to its manifest. Or leave weft:kubeProxy out, and Weft leaves it alone.",
  });
}

export function planKubeProxy(settings: KubeProxySettings, survey: Survey): AgentPlan {
  const { facts } = survey;
  const snapshot = snapshotOf(facts);
  const adopted = snapshot && readAdopted(snapshot);
  const isForeign = runningProxy(facts) !== undefined && !liveAgent(facts, kubeProxyIdentity.name);
  // What an earlier run chose stays, so that upgrading the control plane restarts nothing.
  const settled = isForeign ? undefined : settledSettings(facts, kubeProxyIdentity.name);
  const earlierImage = settled?.image ?? adopted?.image ?? `${repository}:v${survey.version}`;
  const removed = settings.mode === "none";
  const server = snapshot ? undefined : apiAddress(settled, survey);
  const apiEndpoint = endpointInPlaceOf(server ?? adopted?.server, survey);
  const choices = {
    mode: (removed ? undefined : settings.mode) ?? settled?.mode ?? adopted?.mode ?? "iptables",
    image: wantedImage(settings, earlierImage),
    config: settings.config ?? {},
    flags: { ...settings.extraArgs, ...(apiEndpoint && { master: `https://${apiEndpoint}` }) },
  };
  if (!removed) checkChoices(choices, adopted, survey);
  if (!runningProxy(facts) && !removed && !settings.handover) refuseSecondProxy(survey);

  const template = snapshot ? inheritedTemplate(snapshot, choices, survey) : ownTemplate(choices, server ?? "", survey);
  const change = {
    ...choices,
    mode: settings.mode ?? choices.mode,
    earlierImage,
    busybox: survey.rollout.probe.image,
    nodePorts: nodePortRange(facts),
  };
  const agent: Agent = {
    ...kubeProxyIdentity,
    ...template,
    settings: {
      mode: choices.mode,
      image: choices.image,
      ...(server && { server }),
      ...(apiEndpoint && { apiEndpoint }),
      ...(settings.config && { config: stableJson(settings.config) }),
      ...(settings.extraArgs && { extraArgs: stableJson(settings.extraArgs) }),
    },
    ...(removed ? { removed } : { handover: settings.handover }),
    provenByTraffic: true,
    failureInLog: "sync failed",
    modeChange: modeChange(change),
    effects: (from) => effectsOf(change, from),
    losses: (from) => lossesOf(change, from, facts.nodes),
    kubeadmAddon: kubeadmAddon(survey),
    hostTraces: { links: ["kube-ipvs0"], chains: ["KUBE-"], tables: ["ip kube-proxy", "ip6 kube-proxy"] },
  };
  const plan = planAgent(agent, survey, isForeign && snapshot ? adoptionOf(snapshot) : undefined);
  if (plan.waves.some(Boolean) && peculiaritiesOf(facts.daemonSets).pinsClients) {
    survey.findings.skip("kube-proxy's rules", "this network serves pods' Services by itself, and so the probe's too");
  }
  return plan;
}

/** `ClusterNetwork` starts the balancers in the same run. Alone, kube-proxy moves only to balancers that have answered. */
export function planKubeProxyAlone(settings: KubeProxySettings, survey: Survey): AgentPlan {
  const plan = planKubeProxy(settings, survey);
  const { apiEndpoint } = plan.agent.settings;
  const isNew = apiEndpoint !== liveAgent(survey.facts, plan.agent.name)?.settings.apiEndpoint;
  if (apiEndpoint && isNew && isLoopback(apiEndpoint)) refuseUntriedBalancers(survey);
  checkRemoval(settings, plan, networksAmong(survey.facts.daemonSets)[0], survey);
  return plan;
}
