// How far the uninstalling of a plugin has come.
import { annotations } from "../names";
import type { RolloutStatus } from "../rollout/status";
import { liveAgent } from "../state/agents";
import type { Facts, Progress } from "../state/facts";
import { isLinux, namesOf, type NodeFacts } from "../state/nodes";
import { type UninstallRecord, uninstallRecord } from "../state/uninstall-record";
import { listOf } from "../wording";

/** A node that lacks only a pod network is not Ready either, and yet runs a pod on the host's network. */
export function runsPods({ health, healthMessage }: NodeFacts): boolean {
  return health !== "down" && !/container runtime is down|PLEG is not healthy/.test(healthMessage);
}

export function uncleaned({ plugin, stage }: UninstallRecord, nodes: readonly NodeFacts[]): NodeFacts[] {
  return nodes.filter(
    (node) => isLinux(node) && (stage === "objects" || node.annotations[annotations.uncleaned] === plugin),
  );
}

export function notCleaned(down: readonly string[]): string {
  return `not cleaned off ${listOf(down)} (it is down; due when it returns)`;
}

/** An uninstall is finished if the last Nodes that it had to clean have been deleted. */
export function unfinishedUninstall({
  configMaps,
  nodes,
}: Pick<Facts, "configMaps" | "nodes">): UninstallRecord | undefined {
  const record = uninstallRecord.findIn(configMaps);
  return record && (record.stage === "objects" || uncleaned(record, nodes).length > 0) ? record : undefined;
}

/** A node is updated once it has been cleaned. */
export function uninstallStatus(facts: Progress, plugin: string): RolloutStatus {
  const nodes = facts.nodes.filter(isLinux);
  const record = unfinishedUninstall(facts);
  const left = record ? uncleaned(record, nodes) : liveAgent(facts, plugin) ? nodes : [];
  const waiting = new Set(left);
  return {
    complete: !record && left.length === 0,
    updated: namesOf(nodes.filter((node) => !waiting.has(node))),
    pending: namesOf(left.filter(runsPods)),
    skipped: namesOf(left.filter((node) => !runsPods(node))),
  };
}
