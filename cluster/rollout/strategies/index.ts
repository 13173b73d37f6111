// The kinds of move that a rollout makes on a node. The rest of a rollout is the same for all of them.
import type { Move } from "../../state/change";
import type { Job } from "../../state/job";
import type { OutdatedNode, PreviousNodeState } from "../../state/journal";
import type { LiveRun, RolloutTools } from "../live-run";
import { handOver } from "./handover";
import { removeAgent } from "./remove-agent";
import { restartPod } from "./restart-pod";

/** What a strategy can do to the agent's pod on a node. Each method can be repeated, and throws what went wrong. */
export interface PodControl {
  readonly parts: LiveRun["parts"];
  /** Gives the node a pod of the DaemonSet's present template, and runs `clear` once the old pod is gone. */
  startPod(node: string, clear: Job | undefined): Promise<void>;
  /** Waits for the node's new pod to be Ready. */
  requireStarted(node: string): Promise<void>;
  /** Sets a label that keeps the DaemonSet off the node, and waits until its pod there has ended. */
  keepOff(node: string, label: string, value: string): Promise<void>;
  setTunnelMtu(verb: "raise" | "restore", node: string): Promise<void>;
  /** Restores the agent's files and tunnel MTU, and then runs `start`, which must happen even if that fails. */
  restoreHost(node: string, start: () => Promise<void>): Promise<void>;
}

export interface Strategy {
  /** A node still runs the agent after the move. */
  readonly keepsAgent: boolean;
  /** A label that is `false` on a node until its turn, which keeps the DaemonSet off the node. */
  readonly turnLabel?: string;
  /** Checks a node with scripts before any pod stops. Returns the name of any old service that it finds. */
  readonly inspect?: (tools: RolloutTools, node: string) => Promise<string | undefined>;
  readonly forward: (control: PodControl, previous: PreviousNodeState, from: OutdatedNode) => Promise<void>;
  /** What is left to do once the node has passed the gate. */
  readonly conclude?: (control: PodControl, previous: PreviousNodeState) => Promise<void>;
  readonly back: (control: PodControl, previous: PreviousNodeState) => Promise<void>;
}

/** Journals store no kind of move, so the kind is derived from the move's fields. */
export function strategyOf({ removes, handover }: Move): Strategy {
  if (removes) return removeAgent;
  return handover ? handOver(handover) : restartPod;
}
