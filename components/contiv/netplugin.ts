// netplugin, which programs Open vSwitch on every node and answers the CNI plugin there.
import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { cniConfDir } from "../../cluster/names";
import { fieldEnv, hostVolume, nodeDaemonSet, plainEnv, versionedConfigMap, xtablesLock } from "../core/kube/objects";
import type { Agent } from "../core/plan/agent";
import { imageOf, places, pluginName, ports, storeUrl } from "./names";
import { ovsRun, ovsSockets } from "./ovs";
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
import { type ContivSettings, defaults } from "./settings";

const place = places.netplugin;
const runDir = "/run/contiv";
const confName = "1-contiv.conf";

const rules = [
  // For the labels that name a pod's tenant and network.
  { apiGroups: [""], resources: ["pods"], verbs: ["get"] },
  // To balance Services in the switch.
  { apiGroups: [""], resources: ["services", "endpoints"], verbs: ["watch"] },
];

function netplugin(image: string, { forwardingMode, uplinks }: ContivSettings): V1Container {
  const { database, switch: socket } = ovsSockets;
  const isStale = `[ ${socket} -nt ${socket}.seen ] || [ ${database} -nt ${socket}.seen ]`;
  return {
    name: place.name,
    image,
    command: startCommand("netplugin", "", socket),
    env: [
      fieldEnv("CONTIV_NETPLUGIN_VTEP_IP", "status.hostIP"),
      fieldEnv("CONTIV_NETPLUGIN_CONTROL_IP", "status.hostIP"),
      ...plainEnv({
        CONTIV_NETPLUGIN_MODE: "kubernetes",
        CONTIV_NETPLUGIN_ETCD_ENDPOINTS: storeUrl,
        CONTIV_NETPLUGIN_FORWARD_MODE: forwardingMode,
        CONTIV_NETPLUGIN_NET_MODE: forwardingMode === "bridge" ? "vlan" : "vxlan",
        CONTIV_NETPLUGIN_VLAN_UPLINKS: uplinks?.join(","),
      }),
    ],
    // netplugin listens only once the switch has connected and the stored networks are set up.
    ...readiness(answersAt(ports.netplugin, "/svcstats")),
    // A switch that has restarted has no flows. netplugin does not notice, and writes them only when it starts.
    livenessProbe: {
      exec: { command: ["sh", "-c", `! { ${isStale}; }`] },
      periodSeconds: 5,
      timeoutSeconds: 30,
      failureThreshold: 1,
    },
    resources: { requests: { cpu: "100m", memory: "64Mi" } },
    securityContext: { privileged: true },
    volumeMounts: [configMount, { name: "run", mountPath: runDir }, ovsRun.mount, xtablesLock.mount],
  };
}

/** @param subnets The subnets to which netplugin adds routes on a node. */
export function netpluginAgent(
  installation: Installation,
  settings: ContivSettings,
  subnets: readonly string[],
): Agent {
  const { forwardingMode, uplinks, cniBinDir } = settings;
  const image = imageOf("netplugin", installation.version);
  const cniConf = { cniVersion: "0.3.1", name: "contiv-net", type: "contivk8s" };
  const config = versionedConfigMap(
    { ...place, name: "contiv-config" },
    { ...kubernetesConfig(installation), [confName]: JSON.stringify(cniConf, null, 2) },
  );
  const installer = (name: string, from: string, to: string): V1Container => ({
    name: `install-${name}`,
    image,
    command: copyCommand(from, `/host/${to}`),
    volumeMounts: [configMount, { name, mountPath: "/host" }],
  });
  const pod: V1PodSpec = {
    serviceAccountName: place.name,
    // netplugin enters a pod's network namespace by the pod's process ID.
    hostPID: true,
    initContainers: [
      installer("cni-plugin", "/contiv/bin/contivk8s", "contivk8s"),
      installer("cni", `${configMount.mountPath}/${confName}`, confName),
    ],
    containers: [netplugin(image, settings)],
    volumes: [
      { name: configMount.name, configMap: { name: config.metadata?.name } },
      hostVolume("cni-plugin", cniBinDir, "DirectoryOrCreate"),
      hostVolume("cni", cniConfDir, "DirectoryOrCreate"),
      hostVolume("run", runDir, "DirectoryOrCreate"),
      ovsRun.volume,
      xtablesLock.volume,
    ],
  };
  const hostFiles = [`${cniConfDir}/${confName}`, `${cniBinDir}/contivk8s`];
  return {
    name: pluginName,
    section: "network",
    settings: {
      ...settingsOf(installation),
      forwardingMode,
      ...(uplinks && { uplinks: uplinks.join(" and ") }),
      ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
    },
    daemonSet: nodeDaemonSet(place, { "k8s-app": place.name }, pod),
    objects: { ...rbacObjects(place, rules), config },
    hostFiles,
    ranges: [],
    hostArtifacts: { paths: [...hostFiles, runDir, "/var/log/contivk8s.log"], routes: subnets, chains: ["CONTIV-"] },
    transport: "Contiv needs UDP port 4789, and TCP ports 9001 to 9004 and 9999, open between all nodes",
  };
}
