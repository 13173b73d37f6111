// netmaster and the auth proxy in front of it, on every control plane. One netmaster leads, and the others pass requests on.
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { fieldEnv, hostVolume, nodeDaemonSet, plainEnv, versionedConfigMap } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import { imageOf, netctlDir, places, ports, storeUrl } from "./names";
import {
  answersAt,
  configMount,
  copyCommand,
  type Installation,
  kubernetesConfig,
  readiness,
  rbacObjects,
  settingsOf,
  startCommand,
} from "./pods";
import { defaults } from "./settings";

const place = places.netmaster;
const certsDir = "/var/contiv/certs";
const confined = { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } };

function netmaster(version: string): V1Container {
  return {
    name: place.name,
    image: imageOf("netplugin", version),
    command: startCommand("netmaster", defaults.forwardingMode),
    env: [
      fieldEnv("NODE_IP", "status.hostIP"),
      ...plainEnv({
        CONTIV_NETMASTER_MODE: "kubernetes",
        CONTIV_NETMASTER_ETCD_ENDPOINTS: storeUrl,
        // By default netmaster listens on every address of the machine.
        CONTIV_NETMASTER_EXTERNAL_ADDRESS: `127.0.0.1:${ports.netmaster}`,
      }),
      { name: "CONTIV_NETMASTER_INTERNAL_ADDRESS", value: `$(NODE_IP):${ports.netmaster}` },
    ],
    // netmaster answers this only once there is a leader.
    ...readiness(answersAt(ports.netmaster, "/api/v1/globals/global/")),
    resources: { requests: { cpu: "50m", memory: "64Mi" } },
    securityContext: confined,
    volumeMounts: [configMount],
  };
}

function authProxy(version: string, certificate: string): V1Container {
  return {
    name: "contiv-api-proxy",
    image: imageOf("auth_proxy", version),
    args: [
      `--tls-key-file=${certsDir}/tls.key`,
      `--tls-certificate=${certsDir}/tls.crt`,
      "--data-store-driver=etcd",
      `--data-store-address=${storeUrl}`,
      `--netmaster-address=127.0.0.1:${ports.netmaster}`,
    ],
    // Without the first, the proxy exits while netmaster is starting. The second restarts it for a new certificate.
    env: plainEnv({ NO_NETMASTER_STARTUP_CHECK: 1, WEFT_CERTIFICATE: certificate }),
    ...readiness(answersAt(ports.authProxy, "/api/v1/auth_proxy/health/", "HTTPS")),
    resources: { requests: { cpu: "10m", memory: "32Mi" } },
    securityContext: confined,
    volumeMounts: [{ name: "certs", mountPath: certsDir, readOnly: true }],
  };
}

export function netmasterAgent(installation: Installation, certificate: string): Agent {
  const { version } = installation;
  const config = versionedConfigMap({ ...place, name: `${place.name}-config` }, kubernetesConfig(installation));
  const nodeSelectorTerms = ["control-plane", "master"].map((role) => ({
    matchExpressions: [{ key: `node-role.kubernetes.io/${role}`, operator: "Exists" }],
  }));
  const pod: V1PodSpec = {
    serviceAccountName: place.name,
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } },
    initContainers: [
      {
        name: "install-netctl",
        image: imageOf("netplugin", version),
        command: copyCommand("/contiv/bin/netctl", "/host/netctl"),
        volumeMounts: [{ name: "netctl", mountPath: "/host" }],
      },
    ],
    containers: [netmaster(version), authProxy(version, certificate)],
    volumes: [
      hostVolume("netctl", netctlDir, "DirectoryOrCreate"),
      { name: configMount.name, configMap: { name: config.metadata?.name } },
      // A Secret's volume is in memory, so the key is never on a host's disk.
      { name: "certs", secret: { secretName: places.secret.name, defaultMode: 0o400 } },
    ],
  };
  // netmaster ignores NetworkPolicies, but logs an error every few seconds if it may not watch them.
  const rules = [{ apiGroups: ["networking.k8s.io"], resources: ["networkpolicies"], verbs: ["watch"] }];
  return {
    name: place.name,
    section: "network",
    settings: { ...settingsOf(installation), certificate },
    effects: () => ["no pod can start while the one that leads restarts"],
    daemonSet: nodeDaemonSet(place, { "k8s-app": place.name }, pod),
    objects: { ...rbacObjects(place, rules), config },
    hostFiles: [`${netctlDir}/netctl`],
  };
}
