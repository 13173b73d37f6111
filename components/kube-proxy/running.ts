// A kube-proxy that the stack does not manage: checks for one, and its description for `weft import`.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import type { Json } from "../../cluster/json";
import { agentOf } from "../../cluster/state/agents";
import type { Facts } from "../../cluster/state/facts";
import { listOf } from "../../cluster/wording";
import { readAdoptedProxy, runningProxy } from "../core/adoption/running-proxy";
import { Template } from "../core/adoption/template";
import { settingPath } from "../core/config/diagnostics";
import { parseReference } from "../core/config/image-reference";
import type { PlanContext } from "../core/plan/context";
import { takeSnapshot } from "../core/plan/snapshot";
import { modes } from "./modes";

export function staticProxies({ staticPods }: Facts): V1Pod[] {
  return staticPods.filter(({ metadata }) => metadata?.name?.startsWith("kube-proxy-"));
}

export function refuseSecondProxy({ facts, diagnostics }: PlanContext): void {
  const nodes = staticProxies(facts).map(({ spec }) => spec?.nodeName ?? "");
  if (nodes.length === 0) return;
  diagnostics.refuse({
    path: settingPath("kubeProxy"),
    reason: `kube-proxy already runs as a static pod on ${listOf(nodes)}.`,
    remedy:
      "Set weft:kubeProxy.handover.staticPod to its manifest. Or leave weft:kubeProxy out, and Weft leaves it alone.",
  });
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
  /** The API server in kube-proxy's flags or kubeconfig, if Weft can read it. */
  readonly server: string | undefined;
  /** The `apiEndpoint` that an earlier stack has set. */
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
