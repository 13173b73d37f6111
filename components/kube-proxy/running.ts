// The kube-proxy that the cluster has now, whoever manages it.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import type { Json } from "../../cluster/json";
import { agentOf } from "../../cluster/state/agents";
import type { Facts } from "../../cluster/state/facts";
import { readAdoptedProxy, runningProxy } from "../core/adoption/running-proxy";
import { Template } from "../core/adoption/template";
import { parseReference } from "../core/config/image-reference";
import type { PlanContext } from "../core/plan/context";
import { takeSnapshot } from "../core/plan/snapshot";
import { modes } from "./modes";

export function staticProxies({ staticPods }: Facts): V1Pod[] {
  return staticPods.filter(({ metadata }) => metadata?.name?.startsWith("kube-proxy-"));
}

/** For a stack that leaves kube-proxy alone. Only a warning, because one that systemd runs cannot be seen. */
export function warnIfNoProxy({ facts, diagnostics }: PlanContext): void {
  if (runningProxy(facts) ?? staticProxies(facts)[0]) return;
  diagnostics.warn(
    "The cluster shows no kube-proxy, and Services need one. With `weft:kubeProxy: {}` Weft installs it.",
  );
}

export interface ProxyDescription {
  readonly settings: Json;
  /** Where it reaches the API, if that can be told. */
  readonly server: string | undefined;
  /** Where an earlier stack has told it to. */
  readonly apiEndpoint: string | undefined;
}

export function describeKubeProxy(daemonSet: V1DaemonSet, facts: Facts): ProxyDescription {
  const found = readAdoptedProxy(new Template(takeSnapshot(daemonSet, facts)));
  const { image = found.image, config, extraArgs, apiEndpoint } = agentOf(daemonSet)?.settings ?? {};
  const { tag = "" } = parseReference(image);
  const decoded = (json: string | undefined): unknown => json && JSON.parse(json);
  const settings = {
    mode: modes.find((mode) => mode === found.mode),
    ...(/^v\d+\.\d+\.\d+$/.test(tag) ? { version: tag } : { image }),
    config: decoded(config),
    extraArgs: decoded(extraArgs),
  };
  return { settings, server: found.server, apiEndpoint };
}
