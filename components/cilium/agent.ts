import type { LiveObject } from "../../cluster/state/global-objects";
import { settingPath } from "../core/config/diagnostics";
import { stableJson } from "../core/kube/encoding";
import { defaultCniBinDir, inSystem, type KubeObject, versionedConfigMap } from "../core/kube/objects";
import type { Agent, Loss, Settings } from "../core/plan/agent";
import { type Cilium, configOf, ports, tunnelPort } from "./config";
import { artifactsOf, hostNeedsOf } from "./host";
import { operatorChange, sharedConfig } from "./operator";
import { agentDaemonSet, agentLabels, agentName, configName, operatorDeployment } from "./pods";
import { rbacObjects } from "./rbac";

/** Keys of `config` that may be chosen at the install, each with the reason why all nodes must then keep it. */
export const immutableKeys: Readonly<Record<string, string>> = {
  "cluster-name": "a pod's identity holds it, and policies would not match pods of the other nodes",
  "cluster-id": "a pod's identity holds it, and policies would not match pods of the other nodes",
  "max-connected-clusters": "nodes would read each other's identities differently",
  "identity-allocation-mode": "nodes would not know each other's identities",
  kvstore: "nodes would not know each other's identities",
  "underlay-protocol": "each node's tunnel listens on one IP version",
  "datapath-mode": "the agent cannot take over the links of running pods",
};

const inNetwork = (key: string): string => settingPath("network", key);

const immutable = {
  podCidr: { path: settingPath("cluster", "podCidr"), because: "each node keeps the block that it was given" },
  encapsulation: { path: inNetwork("encapsulation"), because: "a node understands only its own kind of tunnel" },
  port: { path: inNetwork("port"), because: "each node sends to the port on which it listens itself" },
  ipam: { path: inNetwork("ipam"), because: "a node would get another block than its pods have addresses in" },
  ...Object.fromEntries(
    Object.entries(immutableKeys).map(([key, because]) => [
      key,
      { path: settingPath("network", "config", key), because },
    ]),
  ),
};

export function settingsOf(cilium: Cilium): Settings {
  const { version, encapsulation, ipam, pods, mtu, hubbleSecret, server, apiEndpoint, cniBinDir, config = {} } = cilium;
  const port = tunnelPort(cilium);
  const keys = Object.entries(config);
  const changeable = keys.filter(([key]) => !Object.hasOwn(immutableKeys, key));
  return {
    version,
    encapsulation,
    ...(port && { port: String(port) }),
    ipam,
    podCidr: pods.map(({ cidr }) => cidr).join(" and "),
    ...(mtu && { mtu: String(mtu) }),
    ...(cilium.wireguard && { wireguard: "true" }),
    ...(!cilium.hostPorts && { hostPorts: "false" }),
    ...(!cilium.hubble && { hubble: "false" }),
    ...(hubbleSecret && { hubbleSecret }),
    ...(cilium.kubeProxyReplacement && { kubeProxyReplacement: "true" }),
    ...(server && { server }),
    ...(apiEndpoint && { apiEndpoint }),
    ...(cilium.raisesMemlock && { memlock: "raised" }),
    ...(cilium.foreignLinks?.length && { ignoredLinks: cilium.foreignLinks.join(" and ") }),
    ...(cniBinDir !== defaultCniBinDir && { cniBinDir }),
    ...Object.fromEntries(keys.filter(([key]) => Object.hasOwn(immutableKeys, key))),
    ...(changeable.length > 0 && { config: stableJson(Object.fromEntries(changeable)) }),
  };
}

function effectsOf({ kubeProxyReplacement, hostPorts }: Cilium, from: Settings): (string | Loss)[] {
  const effects: (string | Loss)[] = [];
  if (kubeProxyReplacement !== (from.kubeProxyReplacement !== undefined)) {
    const words = "ends the open connections that enter each node at a NodePort, a host port or a load balancer";
    effects.push({ path: "connection", words });
  }
  if (!hostPorts && !kubeProxyReplacement && from.hostPorts === undefined) {
    effects.push({ path: "hostPort", words: "leaves new pods without their host ports" });
  }
  return effects;
}

function transportOf(cilium: Cilium): string {
  const port = cilium.wireguard ? ports.wireguard : tunnelPort(cilium);
  return port ? `Cilium needs UDP port ${port} open between them` : "native routing needs them on one layer-2 network";
}

/** Hubble Relay finds the agents through this Service. */
const hubblePeer: KubeObject = {
  apiVersion: "v1",
  kind: "Service",
  metadata: { ...inSystem("hubble-peer"), labels: agentLabels },
  spec: {
    selector: agentLabels,
    internalTrafficPolicy: "Local",
    ports: [{ name: "peer-service", port: 443, targetPort: ports.hubble, protocol: "TCP" }],
  },
};

export function ciliumAgent(cilium: Cilium, liveObjects: readonly LiveObject[]): Agent {
  const config = versionedConfigMap(inSystem(configName), configOf(cilium));
  const operator = operatorDeployment(cilium);
  return {
    name: agentName,
    section: "network",
    settings: settingsOf(cilium),
    immutable,
    effects: (from) => effectsOf(cilium, from),
    daemonSet: agentDaemonSet(cilium, config),
    objects: {
      ...rbacObjects(cilium.version),
      config,
      operator,
      ...(cilium.hubbleSecret && { "hubble-peer": hubblePeer }),
    },
    globals: [operatorChange(cilium.version, operator, sharedConfig(configOf(cilium)), liveObjects)],
    liveObjects,
    transport: transportOf(cilium),
    hostNeeds: hostNeedsOf(cilium),
    hostArtifacts: artifactsOf(cilium, cilium.pods),
    // A later install would take each node's block from its CiliumNode, whatever range it is given.
    runtimeState: ["ciliumnodes", "ciliumendpoints", "ciliumidentities"].map((kind) => `/apis/cilium.io/v2/${kind}`),
  };
}
