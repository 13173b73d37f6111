import type { V1DaemonSet } from "@kubernetes/client-node";
import type { Capacity } from "../plan/capacity";
import type { AgentPlan } from "./plan";
import type { Probing } from "./probe";

/** What the rest of a run must know of a plugin, which may have several agents or none. */
export interface PluginOutline {
  readonly agents: readonly AgentPlan[];
  readonly version: string | undefined;
  readonly usesEtcd: boolean;
  /** The one that gives pods their network, if that is known. */
  readonly daemonSet: V1DaemonSet | undefined;
  /** For a plugin that does not give each node a block. */
  readonly capacity?: (nodes: number) => Capacity;
  readonly probing?: Probing;
}

export type PluginPlan = AgentPlan | PluginOutline;

export function outlineOf(plan: PluginPlan): PluginOutline {
  if (!("agent" in plan)) return plan;
  const { settings, etcd, daemonSet } = plan.agent;
  return { agents: [plan], version: settings.version, usesEtcd: etcd !== undefined, daemonSet };
}

/** The agent that gives pods their network has the plugin's name. */
export function pluginNameOf({ agents, daemonSet }: PluginOutline): string | undefined {
  return agents.find(({ agent }) => agent.daemonSet === daemonSet)?.agent.name;
}
