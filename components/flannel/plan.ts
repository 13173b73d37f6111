import { liveAgent } from "../../cluster/agents";
import { checkNoOtherNetwork } from "../checks/other-networks";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { describeInterface } from "../config/interface";
import { chosenEtcd, datastoreSettings, fixedDatastore } from "../etcd/datastore";
import type { Agent, Settings } from "../rollout/agent";
import { type AgentPlan, planAgent } from "../rollout/plan";
import { mtuEffects } from "../rollout/sentences";
import { settledSettings } from "../rollout/standing";
import { checkFlannel } from "./checks";
import { type FlannelNetwork, transportOf, tunnelOf } from "./config-files";
import { defaultPrefix, etcdUse } from "./etcd";
import { bridgeSysctl, delegatePlugins, flannelDaemonSet, flannelObjects, installedFiles, tracesOf } from "./objects";
import { defaults, type FlannelSettings } from "./settings";

const name = "flannel";

export const fixed = {
  podCidr: { path: settingPath("cluster", "podCidr"), because: "each node routes only to the range that it knows" },
  backend: { path: settingPath("network", "backend"), because: "flanneld ignores a node that has another back end" },
  ...fixedDatastore,
  etcdPrefix: { path: settingPath("etcd", "prefix"), because: "each node sees only the leases under its own prefix" },
  vni: { path: settingPath("network", "vni"), because: "a node drops packets that carry another VNI" },
  port: { path: settingPath("network", "port"), because: "each node sends to the port on which it listens itself" },
};

export function settingsOf(network: FlannelNetwork): Settings {
  const { version, backend, mtu, interface: choice, cniBinDir, podCidrs, etcd } = network;
  const { vni, port } = tunnelOf(network);
  return {
    version,
    backend,
    podCidr: podCidrs.join(" and "),
    ...(vni && { vni: String(vni) }),
    ...(port && { port: String(port) }),
    ...(mtu && { mtu: String(mtu) }),
    ...(choice && { interface: describeInterface(choice) }),
    ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
    ...datastoreSettings(etcd),
    ...(etcd && { etcdPrefix: etcd.prefix }),
  };
}

export function flannelAgent(network: FlannelNetwork): Agent {
  const { mtu, cniBinDir, handover, etcd } = network;
  return {
    name,
    section: "network",
    settings: settingsOf(network),
    fixed,
    effects: (from) => mtuEffects(from, mtu),
    handover,
    hostFiles: installedFiles(network),
    daemonSet: flannelDaemonSet(network),
    objects: flannelObjects(network),
    hostNeeds: {
      executables: delegatePlugins.map((plugin) => `${cniBinDir}/${plugin}`),
      modules: { br_netfilter: bridgeSysctl(network) },
    },
    hostTraces: tracesOf(network),
    etcd: etcd && etcdUse(network, etcd),
    transport: transportOf(network),
  };
}

export function flannelNetwork(settings: FlannelSettings & { version: string }, survey: Survey): FlannelNetwork {
  const { pods } = survey.ranges;
  const etcd = chosenEtcd(settings.datastore, survey);
  const nodePrefixes = pods.map(({ nodePrefix }) => nodePrefix);
  return {
    ...settings,
    podCidrs: pods.map(({ cidr }) => cidr),
    etcd: etcd && { ...etcd, prefix: etcd.prefix ?? defaultPrefix, nodePrefixes },
  };
}

export function planFlannel(settings: FlannelSettings, survey: Survey): AgentPlan {
  const { facts, findings } = survey;
  // A newer default in a newer Weft must not restart anything.
  const version = settings.version ?? settledSettings(facts, name)?.version ?? defaults.version;
  const network = flannelNetwork({ ...settings, version }, survey);
  checkNoOtherNetwork(name, facts, findings, settings.handover !== undefined);
  checkFlannel(network, settings.handover !== undefined && !liveAgent(facts, name), survey);
  return planAgent(flannelAgent(network), survey);
}
