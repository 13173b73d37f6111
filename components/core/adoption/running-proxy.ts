// The kube-proxy that the cluster has now, whoever manages it. Plugins need its mode too.
import type { V1Container, V1DaemonSet } from "@kubernetes/client-node";
import { parse } from "yaml";
import { commandWordsOf, flagValue } from "../../../cluster/command-line";
import { isMap, type Json } from "../../../cluster/json";
import { systemNamespace } from "../../../cluster/names";
import { liveAgent } from "../../../cluster/state/agents";
import type { Facts } from "../../../cluster/state/facts";
import { parseReference } from "../config/image-reference";
import { takeSnapshot } from "../plan/snapshot";
import { type Document, Template } from "./template";

export const kubeProxyName = { namespace: systemNamespace, name: "kube-proxy" };

export const kubeProxyIdentity = { name: "kube-proxy", section: "kubeProxy" };

export function runningProxy({ daemonSets }: Facts): V1DaemonSet | undefined {
  return daemonSets.find(
    ({ metadata }) => metadata?.namespace === kubeProxyName.namespace && metadata.name === kubeProxyName.name,
  );
}

interface ConfigFile extends Document {
  readonly fields: Json;
}

export interface AdoptedProxy {
  /** `unknown` if the config file is where Weft cannot read it. */
  readonly mode: string;
  /** Neither a flag nor the config file names the mode, so it is the version's default. */
  readonly hasEmptyMode: boolean;
  readonly image: string;
  readonly container: V1Container;
  /** `undefined` if kube-proxy has only flags. */
  readonly file: ConfigFile | "unreadable" | undefined;
  /** The whole command line is one `sh -c` argument, in which no flag can be changed safely. */
  readonly inShell: boolean;
  /** Where kube-proxy reaches the API, if that can be told. */
  readonly server: string | undefined;
}

function readConfigFile(document: Document | undefined): ConfigFile | "unreadable" {
  try {
    const fields: unknown = document && parse(document.text, { version: "1.1" });
    return document && isMap(fields) ? { ...document, fields } : "unreadable";
  } catch {
    return "unreadable";
  }
}

/** What an empty `mode` means to the kube-proxy of this image. */
export function defaultModeOf(image: string): string {
  return Number(/^v?1\.(\d+)\./.exec(parseReference(image).tag ?? "")?.[1]) >= 40 ? "nftables" : "iptables";
}

export function readAdoptedProxy(template: Template): AdoptedProxy {
  const { containers } = template.pod;
  const container = containers.find(({ name }) => name === "kube-proxy") ?? containers[0] ?? { name: "" };
  const words = commandWordsOf(container);
  const path = flagValue(words, "config");
  const file = path === undefined ? undefined : readConfigFile(template.file(container, path));
  // With a config file kube-proxy ignores --proxy-mode.
  const stated = file === "unreadable" ? "unknown" : file ? file.fields.mode : flagValue(words, "proxy-mode");
  const image = container.image ?? "";
  const hasEmptyMode = typeof stated !== "string" || stated === "";
  const mode = hasEmptyMode ? defaultModeOf(image) : stated;
  const mounted = Object.values(template.snapshot.configMaps).flatMap((files) => Object.values(files));
  const server = flagValue(words, "master") ?? /^\s*server:\s*["']?(https:[^\s"']+)/m.exec(mounted.join("\n"))?.[1];
  const inShell = /(^|\/)(ba|da)?sh$/.test(words[0] ?? "");
  return { mode, hasEmptyMode, image, container, file, inShell, server };
}

/** The mode of the kube-proxy that runs, if that can be told. */
export function runningMode(facts: Facts): string | undefined {
  const running = runningProxy(facts);
  return (
    liveAgent(facts, kubeProxyIdentity.name)?.settings.mode ??
    (running && readAdoptedProxy(new Template(takeSnapshot(running, facts))).mode)
  );
}
