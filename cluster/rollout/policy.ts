import type { GateKind } from "../state/agents";
import { isControlPlane, type NodeFacts } from "../state/nodes";
import type { Path } from "../probe/checks";
import type { ProbeSettings } from "../probe/settings";
import type { TransportNeeds } from "../probe/verdict";
import type { UserCheck } from "../user-checks/check";

/** A number of nodes, or a percentage of them. */
export type Amount = number | `${number}%`;

export interface Policy {
  /** How many nodes are done after each wave. The last wave is all nodes. */
  readonly waves: readonly Amount[];
  readonly maxUnavailable: Amount;
  readonly onFailure: "rollback" | "pause";
  readonly canary: readonly string[];
  readonly exclude: readonly string[];
  readonly soakMs: number;
  readonly nodeTimeoutMs: number;
  /** Set if each node is drained before it changes. */
  readonly drainTimeoutMs?: number | undefined;
  readonly gate: GateKind;
  readonly probe: ProbeSettings;
  /** The stack leaves the probe's timeout to Weft. */
  readonly failsFirstBatchEarly?: boolean;
  readonly transport: TransportNeeds;
  /** The name under which `weft:rollout.acceptLoss` accepts a loss for this change. */
  readonly change?: string;
  /** The paths that this change may close. */
  readonly accepted?: readonly Path[];
  /** The user checks, which may hold credentials. */
  readonly checks?: readonly UserCheck[];
}

/** A percentage rounds up, as it does for a DaemonSet's own `maxUnavailable`. */
export function nodesIn(amount: Amount, total: number): number {
  return Math.min(total, typeof amount === "number" ? amount : Math.ceil((parseFloat(amount) * total) / 100));
}

export function batchSize({ maxUnavailable }: Pick<Policy, "maxUnavailable">, total: number): number {
  return Math.max(1, nodesIn(maxUnavailable, total));
}

/** How many of a rollout's nodes are done after each wave. The first holds every canary. */
export function waveGoals({ waves, canary }: Pick<Policy, "waves" | "canary">, nodes: readonly string[]): number[] {
  let goal = nodes.filter((node) => canary.includes(node)).length;
  return waves.map((wave) => (goal = Math.max(goal, nodesIn(wave, nodes.length))));
}

/** Why a rollout skips a node, if it does. */
export function reasonToSkip(node: NodeFacts, { exclude }: Pick<Policy, "exclude">): "excluded" | "down" | undefined {
  if (exclude.includes(node.name)) return "excluded";
  return node.health === "down" ? "down" : undefined;
}

/** Sorts by each preference in turn, then workers before control planes, then by name. */
export function inOrder(nodes: readonly NodeFacts[], ...preferences: ((name: string) => boolean)[]): string[] {
  const rank = (node: NodeFacts): string =>
    [...preferences.map((prefers) => !prefers(node.name)), isControlPlane(node)].map(Number).join("");
  return nodes
    .map((node) => ({ name: node.name, key: `${rank(node)} ${node.name}` }))
    .sort((a, b) => a.key.localeCompare(b.key, "en", { numeric: true }))
    .map(({ name }) => name);
}
