import { parse } from "yaml";
import { findConfigMap } from "../../cluster/facts";
import { systemNamespace } from "../../cluster/marks";
import type { Survey } from "../checks/survey";
import type { Agent } from "../rollout/agent";

/** Whether `kubeadm upgrade` would still write a kube-proxy of its own, and can be told not to. */
export function kubeadmAddon({ facts, findings }: Survey): NonNullable<Agent["kubeadmAddon"]> {
  const text = findConfigMap(facts.configMaps, systemNamespace, "kubeadm-config")?.data?.ClusterConfiguration;
  const config = parse(text ?? "") as { apiVersion?: string; proxy?: { disabled?: boolean } | null } | null;
  if (!config || config.proxy?.disabled) return "settled";
  if (/\/v1beta[1-3]$/.test(config.apiVersion ?? "")) {
    findings.warn(
      "This cluster's kubeadm is too old to be told to leave kube-proxy alone (it takes 1.31). " +
        "`kubeadm upgrade` will undo Weft's settings and restart kube-proxy on every node; run `pulumi up` after it.",
    );
    return "settled";
  }
  findings.announce("kubeadm: told to leave kube-proxy alone (proxy.disabled in ConfigMap kubeadm-config).");
  return "enabled";
}
