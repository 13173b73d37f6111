// All that rolling forward or back needs from a cluster, so that both can be tested without one.
import type { Failures } from "../failure";
import type { EventReason } from "../nodes/events";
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

/** The `canary` is any batch that is changed before a node has passed. A `recheck` repeats the gate. */
export type GatePhase = "canary" | "later" | "recheck" | "rollback";

export interface Gate {
  /** Starts the probe's pods for these nodes before they are changed. Returns the nodes that cannot be checked. */
  prepare(nodes: readonly string[]): Promise<Failures>;
  /**
   * A node gets neither a pass nor a failure if an agent crashes first on any of `watched`, or in a recheck, if it has
   * no room for the probe.
   */
  judge(nodes: readonly string[], watched: readonly string[], phase: GatePhase): Promise<Verdict>;
  /** Throws if a user check fails. */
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
  /** Cordons and drains the nodes, if the policy asks for that. Returns those that could not be drained. */
  drain(nodes: readonly string[]): Promise<Failures>;
  /** Ends the cordon that `drain` has put on these nodes. */
  uncordon(nodes: readonly string[]): Promise<void>;
  forward(previous: PreviousNodeState, from: OutdatedNode): Promise<void>;
  /** What is left to do once the node has passed the gate. */
  conclude(previous: PreviousNodeState): Promise<void>;
  /** Must come before `back`, for nodes that all ran the same template. */
  prepareBack(previous: PreviousNodeState): Promise<void>;
  back(previous: PreviousNodeState): Promise<void>;
  /** Annotates the node to say that it has passed with what it now runs. */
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
  /** Leaves an Event on each of these Nodes. A message follows the agent's name. */
  readonly recordEvents: (reason: EventReason, messages: Iterable<readonly [string, string]>) => Promise<void>;
}
