// The stack's settings, laid over an adopted kube-proxy.
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { adoptedManifests, type AdoptedManifests, checkOriginals } from "../core/adoption/plan";
import {
  type AdoptedProxy,
  defaultModeOf,
  kubeProxyIdentity,
  kubeProxyName,
  readAdoptedProxy,
} from "../core/adoption/running-proxy";
import { Template } from "../core/adoption/template";
import { settingPath } from "../core/config/diagnostics";
import type { Flags } from "../core/config/flags";
import { withFlags } from "../core/kube/containers";
import { stableJson, toYaml } from "../core/kube/encoding";
import type { PlanContext } from "../core/plan/context";
import type { Snapshot } from "../core/plan/snapshot";
import { overlay, type ProxyConfig } from "./config-file";

export interface ProxyChoices {
  readonly mode: string;
  readonly image: string;
  readonly config: ProxyConfig;
  readonly flags: Flags;
}

/** An adopted kube-proxy that knows a pod range gets the one that a migration has brought. The stack's own choice wins. */
export function withMigratedRange(
  choices: ProxyChoices,
  adopted: AdoptedProxy | undefined,
  { ranges }: PlanContext,
): ProxyChoices {
  if (!adopted || !ranges.isMigrated) return choices;
  const { file, container } = adopted;
  const range = ranges.pods.map(({ cidr }) => cidr).join();
  if (typeof file === "object" && file.fields.clusterCIDR) {
    return { ...choices, config: { clusterCIDR: range, ...choices.config } };
  }
  const hasFlag = !file && flagValue(commandWordsOf(container), "cluster-cidr");
  return hasFlag ? { ...choices, flags: { "cluster-cidr": range, ...choices.flags } } : choices;
}

function refuseUnchangeable(
  { file, inShell, mode }: AdoptedProxy,
  choices: ProxyChoices,
  { diagnostics }: PlanContext,
): void {
  const refuse = (key: string, reason: string, remedy: string): void =>
    diagnostics.refuse({ path: settingPath("kubeProxy", key), reason, remedy });
  const leaveOut = "Leave it out, or change that in the DaemonSet before Weft adopts it.";
  const [newMode, hasConfig] = [choices.mode !== mode, Object.keys(choices.config).length > 0];
  if (file === "unreadable" && (newMode || hasConfig)) {
    const reason = "The running kube-proxy's config file is not in a ConfigMap that Weft can read.";
    refuse(newMode ? "mode" : "config", reason, leaveOut);
  }
  if (!file && hasConfig) {
    const reason = "The running kube-proxy is set up by flags, which a config file would silence.";
    refuse("config", reason, "Use weft:kubeProxy.extraArgs.");
  }
  const needsModeFlag = !file && newMode;
  if (inShell && (needsModeFlag || Object.keys(choices.flags).length > 0)) {
    refuse(
      needsModeFlag ? "mode" : "extraArgs",
      "The running kube-proxy's flags are inside a shell command.",
      leaveOut,
    );
  }
}

/** The adopted template stays as it is while the settings agree with it. Any change also copies its ConfigMap. */
export function adoptedProxyManifests(
  snapshot: Snapshot,
  choices: ProxyChoices,
  context: PlanContext,
): AdoptedManifests {
  const template = new Template(snapshot);
  const adopted = readAdoptedProxy(template);
  refuseUnchangeable(adopted, choices, context);
  const { image } = choices;
  const file = typeof adopted.file === "object" ? adopted.file : undefined;
  // An empty mode is written out before it reaches a version to which it means another.
  const implied = adopted.hasEmptyMode ? defaultModeOf(image) : adopted.mode;
  const mode = choices.mode === implied ? undefined : choices.mode;
  const flags = { ...choices.flags, ...(!file && mode && { "proxy-mode": mode }) };
  for (const init of template.pod.initContainers ?? []) if (init.image === adopted.image) init.image = image;
  Object.assign(adopted.container, withFlags({ ...adopted.container, image }, flags));
  const fields = file && overlay(file.fields, { ...choices.config, ...(mode && { mode }) });

  const { configMap = "" } = file ?? {};
  const differs = stableJson([template.daemonSet, fields]) !== stableJson([snapshot.daemonSet, file?.fields]);
  if (!differs && !checkOriginals(snapshot, kubeProxyIdentity.name, context).includes(configMap)) {
    return adoptedManifests(snapshot);
  }
  file?.write(toYaml(fields));
  const { daemonSet, copies } = template.result([configMap], kubeProxyName.name);
  const config = copies[configMap];
  return adoptedManifests(snapshot, daemonSet, config && { config });
}
