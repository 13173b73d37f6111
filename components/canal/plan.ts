import { addressBits, familyOf, prefixOf } from "../../cluster/cidr";
import { liveAgent } from "../../cluster/state/agents";
import { commonParts } from "../calico/agent";
import { felixModes, podLinks } from "../calico/coexistence";
import { type Core, coreOf } from "../calico/core";
import type { CalicoContext } from "../calico/inspect";
import { followsProxy } from "../calico/nftables";
import { findAdoption } from "../core/adoption/detect";
import { settingPath } from "../core/config/diagnostics";
import type { Agent } from "../core/plan/agent";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import type { SingleAgentPlan } from "../core/rollout/plugin-plan";
import type { HostWork } from "../core/ssh/invocation";
import { coexistenceOf, flannelNetwork, immutable, settingsOf } from "../flannel/agent";
import { checkFeatures, checkFlannel } from "../flannel/checks";
import type { FlannelNetwork } from "../flannel/config-files";
import { etcdLeases, etcdSeed } from "../flannel/etcd";
import { flanneldPlan } from "../flannel/plan";
import { defaults } from "../flannel/settings";
import { canalReader, planAdoptedCanal } from "./adoption";
import { immutableEtcdApi, name, hostParts } from "./agent";
import { etcdApiOf, leasesOf, planNetworkConfig } from "./network-config";
import { type Canal, canalDaemonSet, canalObjects, confName, filesIn } from "./objects";
import { type CanalSettings, defaultCertDir } from "./settings";

const immutableOnEtcd = {
  subnetLength: { path: settingPath("network", "subnetLength"), because: "it would strand the leases that nodes hold" },
  ...immutableEtcdApi,
};

function withSubnets(network: FlannelNetwork, settings: CanalSettings, context: CalicoContext): FlannelNetwork {
  const { etcd, podCidrs } = network;
  const refuse = (key: "subnetLength" | "certDir", reason: string, remedy: string): void =>
    context.diagnostics.refuse({ path: settingPath("network", key), value: settings[key], reason, remedy });
  if (settings.datastore !== "etcd") {
    if (settings.subnetLength) {
      refuse("subnetLength", "Without etcd a node's subnet is its Node's block.", "Leave it out.");
    }
    if (settings.certDir) refuse("certDir", "Without etcd Canal has no certificates.", "Leave it out.");
  }
  if (!etcd) return network;
  if ((settings.subnetLength?.length ?? 0) > podCidrs.length) {
    refuse("subnetLength", "There are more lengths than pod ranges.", "Give one for each.");
  }
  const nodePrefixes = podCidrs.map((cidr, index) => {
    const length = settings.subnetLength?.[index] ?? etcd.nodePrefixes[index] ?? 0;
    const [least, most] = [prefixOf(cidr) + 2, addressBits[familyOf(cidr)] - 2];
    if (length < least || length > most) {
      const reason = `Flannel cannot cut ${cidr} into subnets of /${length}.`;
      refuse("subnetLength", reason, `Give from ${least} to ${most}.`);
    }
    return length;
  });
  return { ...network, etcd: { ...etcd, nodePrefixes } };
}

export interface CanalPlan extends SingleAgentPlan {
  /** Set for a Canal that Weft has installed on etcd. The work is due only before Canal first starts. */
  readonly networkConfig?: { readonly work: HostWork | undefined };
}

function planOf(node: AgentPlan, core: Core, context: CalicoContext): SingleAgentPlan {
  const ofFlannel = coexistenceOf(node.agent);
  const parts = [ofFlannel.mode, node.agent.settings.rules ?? [], felixModes(core, context)].flat();
  const mode = [...new Set(parts.flatMap((part) => part.split(", ")))].join(", ");
  return {
    ...flanneldPlan(node, context),
    ...followsProxy,
    coexistence: { ...ofFlannel, mode, podLinks, enforcesPolicy: true },
  };
}

export function planCanal(settings: CanalSettings, context: CalicoContext): CanalPlan {
  const { facts } = context;
  const adoption = findAdoption(name, canalReader, settings, context);
  if (adoption) {
    const { node, core } = planAdoptedCanal(settings, adoption, context);
    return planOf(node, core, context);
  }
  const core = coreOf(name, settings.datastore === "etcd" ? "canal-node" : "canal", settings, context);
  const version = settings.flannelVersion ?? lastAppliedSettings(facts, name)?.flannelVersion ?? defaults.version;
  const network = withSubnets(flannelNetwork({ ...settings, version }, context), settings, context);
  checkFlannel(network, settings.handover !== undefined && !liveAgent(facts, name), context);
  checkFeatures(network, "flannelVersion", context);

  const { etcd } = network;
  const canal: Canal = { core, network, certDir: settings.certDir ?? defaultCertDir };
  const certificates = etcd?.files ? Object.values<string>({ ...filesIn(canal.certDir) }) : [];
  const common = commonParts(core, settings, context);
  const hosts = hostParts(canal, confName, certificates);
  const agent: Agent = {
    ...common,
    settings: {
      ...settingsOf(network),
      ...common.settings,
      flannelVersion: version,
      ...(etcd && { subnetLength: etcd.nodePrefixes.join(" and "), etcdApi: `v${etcdApiOf(version)}` }),
      ...(canal.certDir !== defaultCertDir && { certDir: canal.certDir }),
    },
    immutable: { ...immutable, ...immutableOnEtcd },
    daemonSet: canalDaemonSet(canal),
    objects: { ...common.objects, ...canalObjects(canal) },
    ...hosts,
    hostFiles: [...hosts.hostFiles, ...common.hostFiles],
    ranges: etcd && network.podCidrs.map((cidr, index) => ({ cidr, nodePrefix: etcd.nodePrefixes[index] ?? 0 })),
    leases: leasesOf(network),
  };
  const plan = planOf(planAgent(agent, context), core, context);
  if (!etcd) return plan;
  const config = { ...etcdSeed(network, etcd), leasePrefix: etcdLeases(etcd).prefix, flannelVersion: version };
  return { ...plan, networkConfig: { work: plan.node.isNew ? planNetworkConfig(config, etcd, context) : undefined } };
}
