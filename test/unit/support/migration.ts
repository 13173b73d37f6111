// Clusters in a migration, made by playing each run's plan.
import { expect } from "vitest";
import type { NetworkedPod } from "../../../cluster/migration/pods";
import { agentsAmong, probeRecord } from "../../../cluster/state/agents";
import { arrivalOf, arrivalRecords, migrationRecord } from "../../../cluster/state/migration";
import type { NodeFacts } from "../../../cluster/state/nodes";
import { planNetwork } from "../../../components/cluster-network/plan";
import { stackSchema } from "../../../components/cluster-network/settings";
import { describeProblems } from "../../../components/core/config/diagnostics";
import { parseSettings } from "../../../components/core/config/section";
import { createPlanContext } from "../../../components/core/plan/context";
import { facts, type Inspected, nodesUpTo } from "./facts";

export type Cluster = Inspected & { pods?: NetworkedPod[]; policies?: object[]; ofPlugins?: any[] | "forbidden" };

export const toCilium = (nodes: unknown, more: object = {}, sections: object = {}) => ({
  network: { plugin: "flannel" },
  migration: { to: { plugin: "cilium" }, podCidr: "10.245.0.0/16", nodes, ...more },
  ...sections,
});
export const finished = { network: { plugin: "cilium" }, cluster: { podCidr: "10.245.0.0/16" } };

export function check(stack: object, cluster: Cluster) {
  const parsed = parseSettings(stackSchema, stack);
  if (parsed.problems) throw new Error(describeProblems(parsed.problems));
  const { pods = [], policies: standard = [], ofPlugins = [] } = cluster;
  const policies = ofPlugins === "forbidden" ? ofPlugins : { standard, ofPlugins };
  const context = createPlanContext(parsed.settings, cluster);
  const plan = planNetwork({ ...parsed.settings, usage: { pods, policies } }, context);
  const { problems, notices } = context.diagnostics;
  const waves = plan.migration?.mixed?.waves.map((wave) => wave?.moves) ?? [];
  return {
    plan,
    problems,
    refusal: describeProblems(problems),
    notices: notices.map(({ text }) => text).join("\n"),
    /** The nodes that each wave moves, with `-` before those that go back. */
    waves: waves.map((moves) => [...(moves?.from.map((node) => `-${node}`) ?? []), ...(moves?.to ?? [])]),
  };
}

export const withNode = (cluster: Cluster, name: string, change: Partial<NodeFacts>): Cluster => ({
  ...cluster,
  nodes: cluster.nodes.map((node) => (node.name === name ? { ...node, ...change } : node)),
});

/** The cluster after a run that succeeds. */
export function after(stack: object, cluster: Cluster): Cluster {
  const { plan, problems } = check(stack, cluster);
  expect(problems).toEqual([]);
  const agents = plan.agents.map(({ agent }) => JSON.parse(JSON.stringify(agent)));
  const daemonSets = agents.map(({ daemonSet }) => daemonSet);
  const annotations = Object.fromEntries(
    agentsAmong(daemonSets, []).map((agent) => [`weft/probed-${agent.name}`, probeRecord(agent, "traffic")]),
  );
  const { mixed, removal } = plan.migration ?? {};
  const stored = migrationRecord.findIn(cluster.configMaps);
  const record = removal ? undefined : (mixed?.opening?.record ?? stored);
  const arrivals =
    removal?.side === "from"
      ? new Map([[stored!.to.plugin, arrivalOf(stored!)]])
      : arrivalRecords.allIn(cluster.configMaps);
  const moves = [mixed?.resume, ...(mixed?.waves ?? [])].flatMap((wave) => wave?.moves ?? []);
  const labelsOf = ({ name, labels: { "weft/network": before, ...others } }: NodeFacts) => {
    const side = (["from", "to"] as const).find((each) => moves.some((move) => move[each].includes(name)));
    return record ? { ...others, "weft/network": side ? record[side].plugin : (before ?? record.from.plugin) } : others;
  };
  return {
    ...cluster,
    daemonSets,
    configMaps: [
      ...agents.flatMap(({ objects }) => Object.values<any>(objects)).filter(({ kind }) => kind === "ConfigMap"),
      ...(record ? [migrationRecord.toConfigMap(record)] : []),
      ...[...arrivals].map(([plugin, arrival]) => arrivalRecords.toConfigMap(arrival, plugin)),
    ],
    nodes: cluster.nodes.map((node) => ({ ...node, health: "ready", annotations, labels: labelsOf(node) })),
  };
}

export const running = (network: object = { plugin: "flannel" }, total = 5, sections: object = {}) =>
  after({ network, ...sections }, facts({ nodes: nodesUpTo(total) }));

export const pod = (node: string, obstacles: NetworkedPod["obstacles"] = [], address = "10.244.9.9"): NetworkedPod => ({
  namespace: "shop",
  name: `on-${node}`,
  node,
  addresses: [address],
  obstacles,
});
