import { settingPath } from "../core/config/diagnostics";
import { describeInterface } from "../core/config/interface";
import { type Agent, restartOrHandover, type Settings } from "../core/plan/agent";
import type { Coexistence } from "../core/plan/coexistence";
import type { PlanContext } from "../core/plan/context";
import { chosenEtcd, datastoreSettings, immutableDatastore } from "../core/plan/datastore";
import { mtuEffects } from "../core/rollout/messages";
import { backends, type FlannelNetwork, transportOf, tunnelOf } from "./config-files";
import { defaultPrefix, etcdLeases } from "./etcd";
import { annotationPrefix, artifactsOf, hostNeedsOf, installedFiles, tunnelDevices } from "./host";
import { flannelDaemonSet, flannelObjects } from "./objects";
import { defaults, type FlannelSettings } from "./settings";

export const name = "flannel";

export const immutable = {
  podCidr: { path: settingPath("cluster", "podCidr"), because: "each node routes only to the range that it knows" },
  backend: { path: settingPath("network", "backend"), because: "flanneld ignores a node that has another back end" },
  ...immutableDatastore,
  etcdPrefix: { path: settingPath("etcd", "prefix"), because: "each node sees only the leases under its own prefix" },
  vni: { path: settingPath("network", "vni"), because: "a node drops packets that carry another VNI" },
  port: { path: settingPath("network", "port"), because: "each node sends to the port on which it listens itself" },
};

export function flanneldSettings(network: FlannelNetwork, etcdPrefix: string | undefined): Settings {
  const { backend, mtu, interface: choice, podCidrs } = network;
  const { vni, port } = tunnelOf(network);
  return {
    backend,
    podCidr: podCidrs.join(" and "),
    ...(vni && { vni: String(vni) }),
    ...(port && { port: String(port) }),
    ...(mtu && { mtu: String(mtu) }),
    ...(choice && { interface: describeInterface(choice) }),
    ...(etcdPrefix && { etcdPrefix }),
  };
}

export function settingsOf(network: FlannelNetwork): Settings {
  const { version, cniBinDir, etcd } = network;
  return {
    version,
    ...flanneldSettings(network, etcd?.prefix),
    ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
    ...datastoreSettings(etcd),
  };
}

export function flannelAgent(network: FlannelNetwork): Agent {
  const { mtu, handover, etcd } = network;
  return {
    name,
    section: "network",
    settings: settingsOf(network),
    immutable,
    effects: (from) => mtuEffects(from, mtu),
    strategy: restartOrHandover(handover),
    tunnelDevices: tunnelDevices(network),
    hostFiles: installedFiles(network),
    daemonSet: flannelDaemonSet(network),
    objects: flannelObjects(network),
    hostNeeds: hostNeedsOf(network),
    hostArtifacts: artifactsOf(network),
    nodeAnnotations: [annotationPrefix],
    leases: etcd && etcdLeases(etcd),
    transport: transportOf(network),
  };
}

/** For Flannel or Canal, whether installed or adopted. */
export function coexistenceOf({ settings }: Agent): Coexistence {
  const { backend = "", podCidr = "", etcdPrefix } = settings;
  const port = Number(settings.port ?? Object.entries(backends).find(([key]) => key === backend)?.[1].port);
  return {
    mode: etcdPrefix === undefined ? backend : `${backend}, on etcd`,
    ranges: podCidr.split(" and "),
    udpPorts: port ? [port] : [],
    links: ["flannel*", "cni0"],
    enforcesPolicy: false,
  };
}

export function flannelNetwork(settings: FlannelSettings & { version: string }, context: PlanContext): FlannelNetwork {
  const { pods } = context.ranges;
  const etcd = chosenEtcd(settings.datastore, context);
  const nodePrefixes = pods.map(({ nodePrefix }) => nodePrefix);
  return {
    ...settings,
    podCidrs: pods.map(({ cidr }) => cidr),
    etcd: etcd && { ...etcd, prefix: etcd.prefix ?? defaultPrefix, nodePrefixes },
  };
}
