import { liveAgent } from "../../cluster/agents";
import { isLinux, namesOf, type NodeFacts } from "../../cluster/nodes";
import { listOf } from "../../cluster/wording";
import { checkNoOtherNetwork } from "../checks/other-networks";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import type { Agent } from "../rollout/agent";
import { type AgentPlan, planAgent } from "../rollout/plan";
import { settledSettings } from "../rollout/standing";
import { type FlannelEtcd, type FlannelNetwork, rangeOf, transportOf, tunnelOf } from "./config-files";
import { defaultPrefix, etcdUse } from "./etcd";
import { bridgeSysctl, delegatePlugins, flannelDaemonSet, flannelObjects, installedFiles, tracesOf } from "./objects";
import { defaults, type FlannelSettings } from "./settings";

const name = "flannel";
const leastIpv6Mtu = 1280;

const fixed = {
  podCidr: { path: settingPath("cluster", "podCidr"), because: "each node routes only to the range that it knows" },
  backend: { path: settingPath("network", "backend"), because: "flanneld ignores a node that has another back end" },
  datastore: { path: settingPath("network", "datastore"), because: "nodes on one do not see the nodes on the other" },
  etcdPrefix: { path: settingPath("etcd", "prefix"), because: "each node sees only the leases under its own prefix" },
  vni: { path: settingPath("network", "vni"), because: "a node drops packets that carry another VNI" },
  port: { path: settingPath("network", "port"), because: "each node sends to the port on which it listens itself" },
};

export function flannelAgent(network: FlannelNetwork): Agent {
  const { version, backend, mtu, interface: choice, cniBinDir, podCidrs, handover, etcd } = network;
  const { vni, port } = tunnelOf(network);
  return {
    name,
    section: "network",
    settings: {
      version,
      backend,
      podCidr: podCidrs.join(" and "),
      ...(vni && { vni: String(vni) }),
      ...(port && { port: String(port) }),
      ...(mtu && { mtu: String(mtu) }),
      ...(choice && { interface: typeof choice === "string" ? choice : JSON.stringify(choice) }),
      ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
      ...(etcd && { datastore: "etcd", etcdEndpoints: etcd.endpoints.join(" and "), etcdPrefix: etcd.prefix }),
      ...(etcd?.files && { etcdCertificate: etcd.generation ? `generation ${etcd.generation}` : etcd.files.cert }),
    },
    fixed,
    effects: (from) =>
      from.mtu === mtu?.toString()
        ? []
        : ["existing pods keep the old MTU until they are made again, and a tunnel device until its node reboots"],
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

/** Without etcd, flanneld takes each node's block from its Node, where kube-controller-manager puts it. */
function checkBlocks({ etcd }: FlannelNetwork, { facts, ranges, findings }: Survey): void {
  const nodes = etcd ? [] : facts.nodes.filter(isLinux);
  const lacking = nodes.filter(({ podCidrs }) => podCidrs.length < Math.max(ranges.pods.length, 1));
  if (lacking.length === 0 && ranges.pods.length > 0) return;
  const path = settingPath("cluster", "podCidr");
  if (lacking.length === 0) {
    findings.refuse({
      path,
      reason: "The cluster does not show its pod range.",
      remedy: "Set it to kube-controller-manager's --cluster-cidr.",
    });
    return;
  }
  findings.refuse({
    path,
    reason: `Flannel needs a block of each pod range on every Node, and these lack one: ${listOf(namesOf(lacking))}.`,
    remedy:
      "kube-controller-manager needs --allocate-node-cidrs and --cluster-cidr, which kubeadm's --pod-network-cidr sets.",
  });
}

function checkFamilies(network: FlannelNetwork, { findings }: Survey): void {
  const { mtu, interface: choice } = network;
  const ipv6 = rangeOf(network, 6) !== undefined;
  if (ipv6 && mtu !== undefined && mtu < leastIpv6Mtu) {
    findings.refuse({
      path: settingPath("network", "mtu"),
      value: mtu,
      reason: "IPv6 cannot run with it.",
      remedy: `Give at least ${leastIpv6Mtu}.`,
    });
  }
  if (typeof choice === "object" && choice.cidr && (ipv6 || choice.cidr.includes(":"))) {
    findings.refuse({
      path: settingPath("network", "interface", "cidr"),
      value: choice.cidr,
      reason: "Flannel can choose an interface by range only where all is IPv4.",
      remedy: "Use the interface's name, regex or canReach.",
    });
  }
}

function checkTunnel({ backend, vni, port }: FlannelNetwork, { findings }: Survey): void {
  const unused = { vni: backend === "vxlan" ? undefined : vni, port: backend === "host-gw" ? port : undefined };
  for (const [key, value] of Object.entries(unused)) {
    if (value === undefined) continue;
    findings.refuse({
      path: settingPath("network", key),
      value,
      reason: `The back end ${backend} has none.`,
      remedy: "Leave it out.",
    });
  }
}

/** A flanneld that keeps its leases in the Nodes says there how it is set up. One that uses etcd has other blocks. */
function checkOldFlannel({ backend, vni = 1 }: FlannelNetwork, { facts, findings }: Survey): void {
  const agrees = ({ annotations }: NodeFacts): boolean =>
    annotations["flannel.alpha.coreos.com/backend-type"] === backend &&
    Number(/"VNI":(\d+)/.exec(annotations["flannel.alpha.coreos.com/backend-data"] ?? "")?.[1] ?? vni) === vni;
  const others = facts.nodes.filter((node) => isLinux(node) && node.health === "ready" && !agrees(node));
  if (others.length === 0) return;
  findings.refuse({
    path: settingPath("network", "handover"),
    reason: `What networks ${listOf(namesOf(others))} is no Flannel with this back end and VNI on the Kubernetes datastore. A handover would split the network.`,
    remedy: "Give the stack the running Flannel's settings. One that keeps its data in etcd needs `datastore: etcd`.",
  });
}

function etcdFor({ datastore }: FlannelSettings, { etcd, ranges, findings }: Survey): FlannelEtcd | undefined {
  if (datastore !== "etcd") return undefined;
  if (etcd) {
    return {
      ...etcd,
      prefix: etcd.prefix ?? defaultPrefix,
      nodePrefixes: ranges.pods.map(({ nodePrefix }) => nodePrefix),
    };
  }
  findings.refuse({
    path: settingPath("network", "datastore"),
    value: datastore,
    reason: "Nothing says where etcd is.",
    remedy: "Set weft:etcd.endpoints. In a program of your own, use ClusterNetwork and its `etcd`.",
  });
  return undefined;
}

export function planFlannel(settings: FlannelSettings, survey: Survey): AgentPlan {
  const { facts, ranges, findings } = survey;
  const network: FlannelNetwork = {
    ...settings,
    // A newer default in a newer Weft must not restart anything.
    version: settings.version ?? settledSettings(facts, name)?.version ?? defaults.version,
    podCidrs: ranges.pods.map(({ cidr }) => cidr),
    etcd: etcdFor(settings, survey),
  };
  checkNoOtherNetwork(name, facts, findings, settings.handover !== undefined);
  if (settings.handover && !network.etcd && !liveAgent(facts, name)) checkOldFlannel(network, survey);
  checkTunnel(network, survey);
  checkBlocks(network, survey);
  checkFamilies(network, survey);
  return planAgent(flannelAgent(network), survey);
}
