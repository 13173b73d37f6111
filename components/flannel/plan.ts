import { lt } from "semver";
import type { EtcdSeed, EtcdWork } from "../../cluster/nodes/etcd";
import { liveAgent } from "../../cluster/state/agents";
import { findAdoption } from "../core/adoption/detect";
import { settingPath } from "../core/config/diagnostics";
import { type Capacity, checkCapacity } from "../core/plan/capacity";
import { freePort } from "../core/plan/coexistence";
import { type PlanContext, type PluginContext, stayingNodes } from "../core/plan/context";
import { etcdWork } from "../core/plan/etcd";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import { singleAgent, type SingleAgentPlan } from "../core/rollout/plugin-plan";
import { flannelReader, planAdoptedFlannel } from "./adoption";
import { coexistenceOf, flannelAgent, flannelNetwork, name } from "./agent";
import { checkFlannel } from "./checks";
import { backends } from "./config-files";
import { etcdSeed } from "./etcd";
import { defaults, type FlannelSettings } from "./settings";

const oldestInstalled = "v0.26.4";

export interface FlannelPlan extends SingleAgentPlan {
  /** The network configuration, if it must be in etcd before Flannel first starts. */
  readonly seed: (EtcdWork & EtcdSeed) | undefined;
}

/** The plan of Flannel or Canal. On etcd, flanneld never gives out the first subnet of the pod range. */
export function flanneldPlan(node: AgentPlan, context: PlanContext): SingleAgentPlan {
  const plan = singleAgent(node, context);
  const { settings, isAdopted, ranges = context.ranges.pods } = node.agent;
  if (settings.etcdPrefix === undefined) return plan;
  const { joining, diagnostics } = context;
  // An adopted flanneld's subnet length is in etcd, which a preview cannot read, so only a join is refused on a guess.
  const isDue = !isAdopted || joining.length > 0;
  const hasBadLength = diagnostics.problems.some(({ path }) => path === settingPath("network", "subnetLength"));
  if (isDue && !hasBadLength) checkCapacity(ranges, stayingNodes(context).length + joining.length, diagnostics, 1);
  const capacity = (nodes: number): Capacity | undefined => {
    const all = plan.capacity(nodes);
    return all && { ...all, nodesLeft: all.nodesLeft - 1 };
  };
  return { ...plan, capacity };
}

export function planFlannel(settings: FlannelSettings, context: PluginContext): FlannelPlan {
  const { facts, diagnostics } = context;
  const adoption = findAdoption(name, flannelReader, settings, context);
  // A newer default in a newer Weft must not restart anything.
  const version =
    settings.version ?? lastAppliedSettings(facts, name)?.version ?? adoption?.found.version ?? defaults.version;
  const usualPort = backends[settings.backend].port;
  const port = settings.port ?? [freePort(name, usualPort, context)].find((free) => free !== usualPort);
  const network = flannelNetwork({ ...settings, version, port }, context);
  checkFlannel(network, !adoption && settings.handover !== undefined && !liveAgent(facts, name), context);
  if (!adoption && lt(version, oldestInstalled, { loose: true })) {
    diagnostics.refuse({
      path: settingPath("network", "version"),
      value: version,
      reason: `Weft installs Flannel ${oldestInstalled} and later.`,
      remedy: `Leave it out to get ${defaults.version}.`,
    });
  }
  const node = adoption ? planAdoptedFlannel(network, adoption, context) : planAgent(flannelAgent(network), context);
  const { etcd } = network;
  const seed = etcd && node.isNew ? { ...etcdWork(etcd, context), ...etcdSeed(network, etcd) } : undefined;
  return { ...flanneldPlan(node, context), seed, coexistence: coexistenceOf(node.agent) };
}
