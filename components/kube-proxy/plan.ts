import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import { coerce, lt } from "semver";
import type { Facts } from "../../cluster/facts";
import { annotations } from "../../cluster/marks";
import { listOf } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { stableJson } from "../kube/objects";
import type { Agent } from "../rollout/agent";
import { type AgentPlan, describeChange, liveAgent, planAgent, refuseChange } from "../rollout/plan";
import { snapshotObject, storedSnapshot, takeSnapshot } from "../rollout/snapshot";
import { readAdopted } from "./adopted";
import { overlay } from "./config-file";
import { kubeProxyDaemonSet, kubeProxyObjects, kubeProxyPlace } from "./objects";
import type { KubeProxySettings } from "./settings";

const identity = { name: "kube-proxy", section: "kubeProxy" };
const repository = "registry.k8s.io/kube-proxy";
/** Before this, nftables mode is behind a feature gate or absent. */
const oldestWithNftables = "1.31.0";

function tagOf(image: string): string | undefined {
  return /:([^:/]+)$/.exec(image.replace(/@.*$/, ""))?.[1];
}

/** `version` changes the tag and keeps the registry. */
function wantedImage({ image, version }: KubeProxySettings, current: string): string {
  if (image) return image;
  return version === undefined || version === tagOf(current)
    ? current
    : `${current.replace(/(:[^:/@]+)?(@.*)?$/, "")}:${version}`;
}

function runningProxy({ daemonSets }: Facts): V1DaemonSet | undefined {
  return daemonSets.find(
    ({ metadata }) => metadata?.namespace === kubeProxyPlace.namespace && metadata.name === kubeProxyPlace.name,
  );
}

function staticProxies({ staticPods }: Facts): V1Pod[] {
  return staticPods.filter(({ metadata }) => metadata?.name?.startsWith("kube-proxy-"));
}

/** For a stack that leaves kube-proxy alone. Only a warning, because one that systemd runs cannot be seen. */
export function warnIfNoProxy({ facts, findings }: Survey): void {
  if (runningProxy(facts) ?? staticProxies(facts)[0]) return;
  findings.warn("The cluster shows no kube-proxy, and Services need one. With `weft:kubeProxy: {}` Weft installs it.");
}

function adoptedAgent(settings: KubeProxySettings, running: V1DaemonSet, survey: Survey): Agent {
  const { facts } = survey;
  // A DaemonSet that has lost Weft's marks was rewritten, as `kubeadm upgrade` does, and is taken over afresh.
  const snapshot =
    (liveAgent(facts, identity.name) && storedSnapshot(kubeProxyPlace, facts)) ?? takeSnapshot(running, facts);
  const { config, ...current } = readAdopted(snapshot);
  const objects = { snapshot: snapshotObject(kubeProxyPlace, snapshot) };
  const agent = { ...identity, settings: current, daemonSet: snapshot.daemonSet, objects, adopted: true };

  const configDiffers = stableJson(overlay(config, settings.config ?? {})) !== stableJson(config);
  const wanted = {
    mode: settings.mode ?? current.mode,
    image: wantedImage(settings, current.image),
    ...(configDiffers && { config: stableJson(settings.config) }),
  };
  if (stableJson(wanted) !== stableJson(current)) refuseChange(agent, describeChange(current, wanted), survey);
  return agent;
}

function newAgent(settings: KubeProxySettings, { facts, ranges, version, findings }: Survey): Agent {
  // What an earlier run chose stays, so that upgrading the control plane restarts nothing.
  const earlier = liveAgent(facts, identity.name)?.settings;
  const mode = settings.mode ?? earlier?.mode ?? "iptables";
  const image = wantedImage(settings, earlier?.image ?? `${repository}:v${version}`);
  const server = earlier?.server ?? facts.discovery?.server ?? facts.server;
  if (!earlier && !facts.discovery) {
    findings.warn(`The cluster publishes no address, so kube-proxy will reach the API at ${server}.`);
  }

  if (mode === "nftables" && lt(coerce(tagOf(image)) ?? oldestWithNftables, oldestWithNftables)) {
    const reason = `kube-proxy has this mode from ${oldestWithNftables}, and the image is ${image}.`;
    findings.refuse({ path: settingPath("kubeProxy", "mode"), value: mode, reason, remedy: "Use iptables." });
  }
  const staticPods = staticProxies(facts);
  if (staticPods.length > 0) {
    findings.refuse({
      path: settingPath("kubeProxy"),
      reason: `kube-proxy already runs as a static pod on ${listOf(staticPods.map(({ spec }) => spec?.nodeName ?? ""))}.`,
      remedy: "Leave weft:kubeProxy out, and Weft leaves it alone.",
    });
  }

  const proxy = { mode, image, server, podCidrs: ranges.pods.map(({ cidr }) => cidr), config: settings.config ?? {} };
  return {
    ...identity,
    settings: { mode, image, server, ...(settings.config && { config: stableJson(settings.config) }) },
    daemonSet: kubeProxyDaemonSet(proxy),
    objects: kubeProxyObjects(proxy),
  };
}

export function planKubeProxy(settings: KubeProxySettings, survey: Survey): AgentPlan {
  const running = runningProxy(survey.facts);
  const builtByWeft = running?.spec?.template.metadata?.annotations?.[annotations.revision] !== undefined;
  return planAgent(
    running && !builtByWeft ? adoptedAgent(settings, running, survey) : newAgent(settings, survey),
    survey,
  );
}
