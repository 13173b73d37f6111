import { kubeProxyName } from "../core/adoption/running-proxy";
import { withFlags } from "../core/kube/containers";
import { toYaml } from "../core/kube/encoding";
import {
  clusterRoleBinding,
  fieldEnv,
  type KubeObject,
  nodeDaemonSet,
  type ObjectOf,
  serviceAccount,
  versionedConfigMap,
  xtablesLock,
} from "../core/kube/objects";
import type { ProxyChoices } from "./adoption";
import { overlay } from "./config-file";

/** A kube-proxy that Weft installs. */
interface NewKubeProxy extends ProxyChoices {
  /** The API's real address: its Service works only once kube-proxy does. */
  readonly server: string;
  readonly podCidrs: readonly string[];
}

export const kernelModules = {
  volume: { name: "lib-modules", hostPath: { path: "/lib/modules" } },
  mount: { name: "lib-modules", mountPath: "/lib/modules", readOnly: true },
} as const;

const configDir = "/var/lib/kube-proxy";
const accountDir = "/var/run/secrets/kubernetes.io/serviceaccount";

function kubeProxyConfig({ mode, server, podCidrs, config }: NewKubeProxy): ObjectOf<"ConfigMap"> {
  const name = "default";
  const defaults = {
    apiVersion: "kubeproxy.config.k8s.io/v1alpha1",
    kind: "KubeProxyConfiguration",
    mode,
    clusterCIDR: podCidrs.join(","),
    clientConnection: { kubeconfig: `${configDir}/kubeconfig.conf` },
  };
  return versionedConfigMap(kubeProxyName, {
    "config.conf": toYaml(overlay(defaults, config)),
    "kubeconfig.conf": toYaml({
      apiVersion: "v1",
      kind: "Config",
      "current-context": name,
      contexts: [{ name, context: { cluster: name, user: name } }],
      clusters: [{ name, cluster: { server, "certificate-authority": `${accountDir}/ca.crt` } }],
      users: [{ name, user: { tokenFile: `${accountDir}/token` } }],
    }),
  });
}

export function kubeProxyDaemonSet(proxy: NewKubeProxy): ObjectOf<"DaemonSet"> {
  const container = {
    name: "kube-proxy",
    image: proxy.image,
    command: ["/usr/local/bin/kube-proxy", `--config=${configDir}/config.conf`, "--hostname-override=$(NODE_NAME)"],
    env: [fieldEnv("NODE_NAME", "spec.nodeName")],
    securityContext: { privileged: true },
    volumeMounts: [{ name: "kube-proxy", mountPath: configDir }, kernelModules.mount, xtablesLock.mount],
  };
  const config = { name: "kube-proxy", configMap: { name: kubeProxyConfig(proxy).metadata?.name } };
  const pod = {
    serviceAccountName: kubeProxyName.name,
    containers: [withFlags(container, proxy.flags)],
    volumes: [config, kernelModules.volume, xtablesLock.volume],
  };
  return nodeDaemonSet(kubeProxyName, { "k8s-app": "kube-proxy" }, pod);
}

export function kubeProxyObjects(proxy: NewKubeProxy): Record<string, KubeObject> {
  return {
    account: serviceAccount(kubeProxyName),
    binding: clusterRoleBinding("kube-proxy", "system:node-proxier", kubeProxyName),
    config: kubeProxyConfig(proxy),
  };
}
