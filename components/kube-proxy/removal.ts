import type { V1DaemonSet } from "@kubernetes/client-node";
import { settingPath } from "../core/config/diagnostics";
import type { PlanContext } from "../core/plan/context";
import { pathToApi } from "../core/plan/direct-api";
import { type AgentPlan, isDue } from "../core/rollout/plan";
import type { KubeProxySettings } from "./settings";

/** @param network The network plugin's DaemonSet, if it is known. */
export function checkRemoval(
  { mode, pluginReachesApi }: KubeProxySettings,
  plan: AgentPlan,
  network: V1DaemonSet | undefined,
  context: PlanContext,
): void {
  const { diagnostics } = context;
  if (mode !== "none") return;
  const override = settingPath("kubeProxy", "pluginReachesApi");
  const path = network
    ? pathToApi(network, context)
    : {
        reason: "Weft finds no DaemonSet of a network plugin, and so cannot tell how that reaches the API.",
        remedy: `Install it first, or name it in ${settingPath("network", "daemonSet")}.`,
      };
  if ("way" in path) {
    if (isDue(plan)) diagnostics.announce(`kube-proxy: the network plugin ${path.way}.`);
  } else if (pluginReachesApi) {
    if (isDue(plan)) diagnostics.skip("that the network plugin starts without kube-proxy", `${override} says so`);
  } else if (isDue(plan)) {
    diagnostics.refuse({
      path: settingPath("kubeProxy", "mode"),
      value: mode,
      reason: `${path.reason} Without kube-proxy a node's network would work only until its next reboot.`,
      remedy: `${path.remedy}\nIf the plugin has another way to the API, set ${override}: true.`,
    });
  } else if (network) {
    diagnostics.warn(`${path.reason} There is no kube-proxy, so it may not start after a reboot. ${path.remedy}`);
  }
}
