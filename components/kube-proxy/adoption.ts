// Reading someone else's kube-proxy, and changing it while keeping all that Weft does not know.
import type { V1Container } from "@kubernetes/client-node";
import { parse } from "yaml";
import { commandWordsOf, flagValue } from "../../cluster/command-line";
import { configMapReferences } from "../../cluster/state/config-maps";
import { findConfigMap } from "../../cluster/state/facts";
import { settingPath } from "../core/config/diagnostics";
import type { Flags } from "../core/config/flags";
import { isMap } from "../core/config/section";
import { configFileAt, withFlags } from "../core/kube/containers";
import { stableJson, toYaml } from "../core/kube/encoding";
import { type ObjectOf, versionedConfigMap } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import type { PlanContext } from "../core/plan/context";
import { type Snapshot, snapshotObject } from "../core/plan/snapshot";
import { overlay, type ProxyConfig } from "./config-file";
import { kubeProxyPlace } from "./objects";

interface ConfigFile {
  readonly configMap: string;
  readonly key: string;
  readonly fields: ProxyConfig;
}

export interface AdoptedProxy {
  /** `unknown` if its config file is where Weft cannot read it. */
  readonly mode: string;
  readonly image: string;
  readonly container: V1Container;
  /** `undefined` if it has only flags. */
  readonly file: ConfigFile | "unreadable" | undefined;
  /** Its whole command line is one `sh -c` argument, in which no flag can be changed safely. */
  readonly inShell: boolean;
  /** Where it reaches the API, if that can be told. */
  readonly server: string | undefined;
}

function readConfigFile(container: V1Container, path: string, snapshot: Snapshot): ConfigFile | "unreadable" {
  const place = configFileAt(snapshot.daemonSet, container, path);
  try {
    const fields: unknown = place && parse(snapshot.configMaps[place.configMap]?.[place.key] ?? "", { version: "1.1" });
    return place && isMap(fields) ? { ...place, fields } : "unreadable";
  } catch {
    return "unreadable";
  }
}

export function readAdopted(snapshot: Snapshot): AdoptedProxy {
  const containers = snapshot.daemonSet.spec?.template.spec?.containers ?? [];
  const container = containers.find(({ name }) => name === "kube-proxy") ?? containers[0] ?? { name: "" };
  const words = commandWordsOf(container);
  const path = flagValue(words, "config");
  const file = path === undefined ? undefined : readConfigFile(container, path, snapshot);
  // With a config file kube-proxy ignores --proxy-mode.
  const stated = file === "unreadable" ? "unknown" : file ? file.fields.mode : flagValue(words, "proxy-mode");
  const mode = typeof stated === "string" && stated !== "" ? stated : "iptables";
  const mounted = Object.values(snapshot.configMaps).flatMap((files) => Object.values(files));
  const server = flagValue(words, "master") ?? /^\s*server:\s*["']?(https:[^\s"']+)/m.exec(mounted.join("\n"))?.[1];
  const inShell = /(^|\/)(ba|da)?sh$/.test(words[0] ?? "");
  return { mode, image: container.image ?? "", container, file, inShell, server };
}

export interface ProxyChoices {
  readonly mode: string;
  readonly image: string;
  readonly config: ProxyConfig;
  readonly flags: Flags;
}

export interface Derived {
  readonly daemonSet: ObjectOf<"DaemonSet">;
  /** A copy of the adopted ConfigMap with the changes in it. That one is never edited: running pods would see it. */
  readonly config: ObjectOf<"ConfigMap"> | undefined;
  /** Whether any choice differs from what was adopted. */
  readonly differs: boolean;
}

export function derive(snapshot: Snapshot, { mode, image, config, flags }: ProxyChoices): Derived {
  const adopted = readAdopted(snapshot);
  const file = typeof adopted.file === "object" ? adopted.file : undefined;
  const newMode = mode === adopted.mode ? undefined : mode;
  const container = withFlags(
    { ...adopted.container, image },
    { ...flags, ...(!file && newMode && { "proxy-mode": newMode }) },
  );
  const fields = file && overlay(file.fields, { ...config, ...(newMode && { mode: newMode }) });
  const copy =
    file && versionedConfigMap(kubeProxyPlace, { ...snapshot.configMaps[file.configMap], [file.key]: toYaml(fields) });

  const daemonSet = structuredClone(snapshot.daemonSet);
  const pod = daemonSet.spec?.template.spec ?? { containers: [] };
  pod.containers = pod.containers.map((each) => (each.name === container.name ? container : each));
  for (const helper of pod.initContainers ?? []) if (helper.image === adopted.image) helper.image = image;
  for (const reference of configMapReferences({ spec: pod })) {
    if (file && reference.name === file.configMap) reference.name = copy?.metadata?.name;
  }
  const differs = stableJson([container, fields]) !== stableJson([adopted.container, file?.fields]);
  return { daemonSet, config: copy, differs };
}

export type Template = Pick<Agent, "daemonSet" | "objects" | "adopted" | "inherited">;

export function asAdopted(snapshot: Snapshot): Template {
  return {
    daemonSet: snapshot.daemonSet,
    objects: { snapshot: snapshotObject(snapshot) },
    adopted: true,
    inherited: true,
  };
}

function refuseUnreachable(
  { file, inShell, mode }: AdoptedProxy,
  choices: ProxyChoices,
  { diagnostics }: PlanContext,
): void {
  const refuse = (key: string, reason: string, remedy: string): void =>
    diagnostics.refuse({ path: settingPath("kubeProxy", key), reason, remedy });
  const anew = "Leave it out, or change that in the DaemonSet before Weft takes it over.";
  const [newMode, hasConfig] = [choices.mode !== mode, Object.keys(choices.config).length > 0];
  if (file === "unreadable" && (newMode || hasConfig)) {
    refuse(
      newMode ? "mode" : "config",
      "The running kube-proxy's config file is not in a ConfigMap that Weft can read.",
      anew,
    );
  }
  if (!file && hasConfig) {
    refuse(
      "config",
      "The running kube-proxy is set up by flags, which a config file would silence.",
      "Use weft:kubeProxy.extraArgs.",
    );
  }
  if (inShell && ((!file && newMode) || Object.keys(choices.flags).length > 0)) {
    refuse(!file && newMode ? "mode" : "extraArgs", "The running kube-proxy's flags are inside a shell command.", anew);
  }
}

/** The adopted template itself for as long as the settings agree with it, and its config is still there. */
export function inheritedTemplate(snapshot: Snapshot, choices: ProxyChoices, context: PlanContext): Template {
  const adopted = readAdopted(snapshot);
  refuseUnreachable(adopted, choices, context);
  const { daemonSet, config, differs } = derive(snapshot, choices);
  const original = asAdopted(snapshot);

  const name = typeof adopted.file === "object" ? adopted.file.configMap : undefined;
  const live = name === undefined ? undefined : findConfigMap(context.facts.configMaps, kubeProxyPlace.namespace, name);
  if (live && stableJson(live.data) !== stableJson(snapshot.configMaps[name ?? ""]) && !differs) {
    context.diagnostics.warn(
      `ConfigMap ${kubeProxyPlace.namespace}/${name ?? ""} has been edited since Weft took kube-proxy over. ` +
        "The first change that Weft makes will drop the edit; move it to weft:kubeProxy.config.",
    );
  }
  if (!differs && (live || name === undefined)) return original;
  return { daemonSet, objects: { ...original.objects, ...(config && { config }) }, inherited: true };
}
