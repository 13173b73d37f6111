import type { V1DaemonSet } from "@kubernetes/client-node";
import { type Capacity, capacityOf } from "../plan/capacity";
import type { Coexistence } from "../plan/coexistence";
import type { PlanContext } from "../plan/context";
import type { AgentPlan } from "./plan";

/** What the rest of a run knows of a plugin, which may have several agents or none. */
export interface PluginPlan {
  readonly agents: readonly AgentPlan[];
  /** The DaemonSet that gives pods their network, if that is known. */
  readonly daemonSet: V1DaemonSet | undefined;
  readonly version: string | undefined;
  readonly usesEtcd: boolean;
  /** The pod network comes up in this run, so every node is probed, whatever it has passed before. */
  readonly isStarting: boolean;
  /** A mode of kube-proxy that the plugin enters after kube-proxy, and so must leave before it. */
  readonly followsProxyInto?: string;
  /** The plugin serves all Services, so kube-proxy is removed only after the plugin has changed. */
  readonly replacesProxy?: boolean;
  /** Unset for a plugin that takes part in no migration. */
  readonly coexistence?: Coexistence;
  /** Unset if the pod range is not known. */
  readonly capacity: (nodes: number) => Capacity | undefined;
}

/** The plan of a plugin that is one DaemonSet. */
export interface SingleAgentPlan extends PluginPlan {
  readonly node: AgentPlan;
}

export function singleAgent(node: AgentPlan, { ranges }: PlanContext): SingleAgentPlan {
  const { daemonSet, settings, ranges: blocks = ranges.pods } = node.agent;
  return {
    node,
    agents: [node],
    daemonSet,
    version: settings.version,
    usesEtcd: settings.etcdEndpoints !== undefined,
    isStarting: node.install !== undefined,
    capacity: (nodes) => capacityOf(blocks, nodes),
  };
}
