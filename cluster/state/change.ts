import type { V1ConfigMap, V1DaemonSet } from "@kubernetes/client-node";
import type { Job } from "./job";

/** A DaemonSet, and the ConfigMaps that change with it. */
export interface Manifests {
  readonly daemonSet: V1DaemonSet;
  readonly configMaps: readonly V1ConfigMap[];
}

/** The systemd unit or static pod that a DaemonSet takes over from: a unit's name, or a manifest's path. */
export type OldService = { readonly unit: string } | { readonly staticPod: string };

/** A handover from an older form of the same program, whose identity and files the agent keeps. */
export interface Cutover {
  /** Fails on a node that cannot be handed over, and otherwise saves what the agent needs from the old service. */
  readonly prepare: Job;
  /** The old service's CNI configuration, which the runtime would prefer to the agent's. */
  readonly files: readonly string[];
}

/** The DaemonSet does not run on a node while the label is `false` there. */
export type Handover = OldService & { readonly label: string; readonly cutover?: Cutover | undefined };

/** Tunnel devices whose MTU the agent sets only when it creates them. Without `mtu`, the largest that fits is used. */
export interface Tunnels {
  readonly devices: readonly string[];
  readonly mtu?: string | undefined;
}

/** What changing one node takes, beyond a new pod. Journals hold this format. */
export interface Move {
  /** The agent leaves the node, and no new pod comes. */
  readonly removes: boolean;
  readonly handover?: Handover | undefined;
  /** The files that the agent installs on a node, which a rollback restores. */
  readonly files: readonly string[];
  /** The probe cannot pass on what an earlier pod has left in the kernel. */
  readonly provenByTraffic?: boolean | undefined;
  /** A pattern for the line that the agent logs when it cannot write its rules. */
  readonly failureInLog?: string | undefined;
  /** Pods that start after the change get another MTU than those that run. */
  readonly changesMtu?: boolean | undefined;
  readonly tunnels?: Tunnels | undefined;
  /** How the agent will program the kernel, if it has several ways. */
  readonly mode: string;
  /** Fails on a node that cannot change to this mode, or lose the agent. */
  readonly check?: Job | undefined;
  /** Jobs that clear stale rules, by the mode that a node had before the rollout. Each gets the mode to spare in `$MODE`. */
  readonly clear: Readonly<Record<string, Job>>;
}

export interface Change extends Manifests {
  readonly agent: string;
  readonly move: Move;
}

/** The job that leaves only the rules of the mode `kept`, on a node that had the mode `earlier` before the rollout. */
export function clearingJob({ clear }: Move, earlier: string, kept: string): Job | undefined {
  const job = clear[earlier];
  const mode = { name: "MODE", value: kept };
  return job && { ...job, containers: job.containers.map((each) => ({ ...each, env: [...(each.env ?? []), mode] })) };
}
