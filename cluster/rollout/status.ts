import { liveAgent, runsOn } from "../state/agents";
import type { Progress } from "../state/facts";
import { journalAmong, nodesOf } from "../state/journal";
import { isLinux, namesOf } from "../state/nodes";
import { reasonToSkip } from "./policy";

export interface RolloutStatus {
  /** Every node runs what the stack asks for. */
  readonly complete: boolean;
  readonly updated: string[];
  /** The nodes that wait for a later wave. */
  readonly pending: string[];
  /** The nodes that are down or excluded, and due once they no longer are. */
  readonly skipped: string[];
}

/** Where an agent's rollout stands. For one that is being removed, a node is updated once the agent has left it. */
export function rolloutStatus(
  { nodes, daemonSets, configMaps }: Progress,
  { name, removed }: { readonly name: string; readonly removed?: boolean | undefined },
  exclude: readonly string[],
): RolloutStatus {
  const live = liveAgent({ daemonSets, configMaps }, name);
  const journal = journalAmong(configMaps, name);
  const listed = new Set(nodesOf(journal.behind));
  const running = new Set(nodes.filter((node) => live && runsOn(live, node)));
  const behind = new Set(nodes.filter((node) => listed.has(node.name) || (removed && running.has(node))));
  const updated = nodes.filter((node) => !behind.has(node) && (removed ? isLinux(node) : running.has(node)));
  return {
    complete: behind.size === 0 && !journal.rollout,
    updated: namesOf(updated),
    pending: namesOf([...behind].filter((node) => !reasonToSkip(node, { exclude }))),
    skipped: namesOf([...behind].filter((node) => reasonToSkip(node, { exclude }))),
  };
}
