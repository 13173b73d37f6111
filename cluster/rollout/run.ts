// All that walking forward or back needs from a cluster. The walks know nothing else, so they can be tested without one.
import type { Failures } from "../failures-by-node";
import type { GateKind } from "../state/agents";
import type { PreviousNodeState, Journal, OutdatedNode, Rollout } from "../state/journal";
import type { NodeFacts } from "../state/nodes";
import type { Policy } from "./policy";

export interface Pass {
  /** `readiness` if traffic was not checked, or fails as it did before. The run's last probe then decides. */
  readonly passed: GateKind;
  readonly words: string;
}

export interface Verdict {
  readonly passes: Map<string, Pass>;
  readonly failures: Failures;
}

/** The `canary` is any batch that is changed before a node has passed. A `recheck` is of nodes that have passed. */
export type Occasion = "canary" | "later" | "recheck" | "rollback";

export interface Gate {
  /** Starts what must be there before these nodes are changed. Returns those that could not be checked afterwards. */
  prepare(nodes: readonly string[]): Promise<Failures>;
  /**
   * A node gets neither a pass nor a failure if an agent crashes first on any of `watched`, or in a recheck, if it has
   * no room for the probe.
   */
  judge(nodes: readonly string[], watched: readonly string[], occasion: Occasion): Promise<Verdict>;
  /** Throws if one of the stack's own checks fails. */
  requireUserChecks(): Promise<void>;
  /** Watches the nodes' agents for a while. */
  watch(nodes: readonly string[], durationMs: number): Promise<Failures>;
}

/** Changes single nodes. Each method can be repeated, and throws what went wrong. */
export interface NodeUpdater {
  describe(outdated: OutdatedNode): PreviousNodeState;
  isReady(node: string): boolean;
  /** The node has a pod of the agent, and that is not Ready. */
  isAgentDown(node: string): boolean;
  forward(before: PreviousNodeState, from: OutdatedNode): Promise<void>;
  /** What is left to do once the node has passed the gate. */
  conclude(before: PreviousNodeState): Promise<void>;
  /** Must come before `back`, for nodes that all ran the same template. */
  prepareBack(before: PreviousNodeState): Promise<void>;
  back(before: PreviousNodeState): Promise<void>;
  /** Notes on the node that it has passed with what it now runs. */
  record(node: string, passed: GateKind): Promise<void>;
}

export interface RolloutRun {
  readonly policy: Policy;
  readonly journal: Journal & { readonly rollout: Rollout };
  readonly updater: NodeUpdater;
  readonly gate: Gate;
  readonly signal: AbortSignal;
  readonly nodes: () => readonly NodeFacts[];
  readonly save: () => Promise<void>;
  readonly report: (line: string) => void;
}
