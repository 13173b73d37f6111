import { lt } from "semver";
import { liveAgent } from "../../cluster/state/agents";
import { addressBits, familyOf, prefixOf } from "../../cluster/cidr";
import { findAdoption } from "../core/adoption/detect";
import { commonParts } from "../calico/agent";
import { coreOf } from "../calico/core";
import { checkCapacity } from "../core/plan/capacity";
import { stayingNodes, type PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { checkFlannel } from "../flannel/checks";
import type { FlannelNetwork } from "../flannel/config-files";
import { etcdUse } from "../flannel/etcd";
import { immutable, flannelNetwork, settingsOf } from "../flannel/agent";
import { defaults } from "../flannel/settings";
import type { Agent, EtcdUse } from "../core/plan/agent";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { canalReader } from "./adoption";
import { planAdoptedCanal } from "./adoption";
import { immutableEtcdApi, name, onHosts } from "./agent";
import { filesIn } from "./objects";
import { etcdApiOf, planNetworkConfig } from "./network-config";
import { type Canal, canalDaemonSet, canalObjects, confName } from "./objects";
import { type CanalSettings, defaultCertDir } from "./settings";

const immutableOnEtcd = {
  subnetLength: { path: settingPath("network", "subnetLength"), because: "it would strand the leases that nodes hold" },
  ...immutableEtcdApi,
};

/** The first Flannel that can do what a setting asks. */
function checkAge(
  { version, backend, interface: choice, podCidrs }: FlannelNetwork,
  { diagnostics }: PlanContext,
): void {
  const needs = [
    ["v0.17.0", "the back end wireguard", backend === "wireguard"],
    ["v0.18.0", "IPv6", podCidrs.some((cidr) => familyOf(cidr) === 6)],
    ["v0.19.0", "interface.canReach", typeof choice === "object" && choice.canReach !== undefined],
  ] as const;
  for (const [first, what] of needs.filter(([since, , asked]) => asked && lt(version, since, { loose: true }))) {
    const path = settingPath("network", "flannelVersion");
    diagnostics.refuse({ path, value: version, reason: `It lacks ${what}.`, remedy: `Use ${first} or later.` });
  }
}

function withSubnets(network: FlannelNetwork, settings: CanalSettings, context: PlanContext): FlannelNetwork {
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
      refuse(
        "subnetLength",
        `Flannel cannot cut ${cidr} into subnets of /${length}.`,
        `Give from ${least} to ${most}.`,
      );
    } else {
      // Flannel never gives out the first subnet.
      checkCapacity(
        [{ cidr, nodePrefix: length }],
        stayingNodes(context).length + context.joining.length + 1,
        context.diagnostics,
      );
    }
    return length;
  });
  return { ...network, etcd: { ...etcd, nodePrefixes } };
}

function useOfEtcd(network: FlannelNetwork, context: PlanContext): EtcdUse | undefined {
  const { etcd, version } = network;
  if (!etcd) return undefined;
  const { seed, leases } = etcdUse(network, etcd);
  const config = { ...seed, leasePrefix: leases.prefix, flannelVersion: version };
  // A lease in the v2 key space is left to run out, which takes a day.
  return { seed: () => planNetworkConfig(config, etcd, context), ...(etcdApiOf(version) === 3 && { leases }) };
}

export function planCanal(settings: CanalSettings, context: PlanContext): AgentPlan {
  const { facts } = context;
  const adoption = findAdoption(name, canalReader, settings.handover, context);
  if (adoption) return planAdoptedCanal(settings, adoption, context);
  const core = coreOf(name, settings.datastore === "etcd" ? "canal-node" : "canal", settings, context);
  const version = settings.flannelVersion ?? lastAppliedSettings(facts, name)?.flannelVersion ?? defaults.version;
  const network = withSubnets(flannelNetwork({ ...settings, version }, context), settings, context);
  checkFlannel(network, settings.handover !== undefined && !liveAgent(facts, name), context);
  checkAge(network, context);

  const { etcd } = network;
  const canal: Canal = { core, network, certDir: settings.certDir ?? defaultCertDir };
  const certificates = etcd?.files ? Object.values<string>({ ...filesIn(canal.certDir) }) : [];
  const common = commonParts(core, settings, context);
  const hosts = onHosts(canal, confName, certificates);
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
    etcd: useOfEtcd(network, context),
  };
  return planAgent(agent, context);
}
