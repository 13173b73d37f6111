import { isLinux, namesOf } from "../../cluster/nodes";
import { listOf } from "../../cluster/wording";
import { checkNoOtherNetwork } from "../checks/other-networks";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import type { Agent } from "../rollout/agent";
import { type AgentPlan, liveAgent, planAgent } from "../rollout/plan";
import { backends, type FlannelNetwork, rangeOf } from "./config-files";
import { bridgeSysctl, delegatePlugins, flannelDaemonSet, flannelObjects } from "./objects";
import { defaults, type FlannelSettings } from "./settings";

const name = "flannel";
const leastIpv6Mtu = 1280;

export function flannelAgent(network: FlannelNetwork): Agent {
  const { version, backend, mtu, interface: choice, cniBinDir, podCidrs } = network;
  return {
    name,
    section: "network",
    settings: {
      version,
      backend,
      podCidr: podCidrs.join(" and "),
      ...(mtu && { mtu: String(mtu) }),
      ...(choice && { interface: typeof choice === "string" ? choice : JSON.stringify(choice) }),
      ...(cniBinDir !== defaults.cniBinDir && { cniBinDir }),
    },
    daemonSet: flannelDaemonSet(network),
    objects: flannelObjects(network),
    hostNeeds: {
      executables: delegatePlugins.map((plugin) => `${cniBinDir}/${plugin}`),
      modules: { br_netfilter: bridgeSysctl(network) },
    },
    transport: backends[backend].transport,
  };
}

/** flanneld takes each node's block from its Node, where kube-controller-manager puts it. */
function checkBlocks({ facts, ranges, findings }: Survey): void {
  const nodes = facts.nodes.filter(isLinux);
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

export function planFlannel(settings: FlannelSettings, survey: Survey): AgentPlan {
  const { facts, ranges, findings } = survey;
  const network: FlannelNetwork = {
    ...settings,
    // A newer default in a newer Weft must not restart anything.
    version: settings.version ?? liveAgent(facts, name)?.settings.version ?? defaults.version,
    podCidrs: ranges.pods.map(({ cidr }) => cidr),
  };
  checkNoOtherNetwork(name, facts, findings);
  checkBlocks(survey);
  checkFamilies(network, survey);
  return planAgent(flannelAgent(network), survey);
}
