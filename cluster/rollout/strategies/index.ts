import type { V1DaemonSet } from "@kubernetes/client-node";
import type { AgentPods } from "../../nodes/agent-pods";
import { agentOf, type GateKind, probeRecord } from "../../state/agents";
import { currentHash, writeDaemonSet } from "../../state/daemon-set";
import { Failure } from "../../failure";
import { filesJob, nameOf, oldServiceJob, retireFilesJob, tunnelMtuJob } from "../../nodes/host-jobs";
import type { Job } from "../../state/job";
import type { NodeJobs } from "../../nodes/node-jobs";
import { annotations, labels } from "../../names";
import type { LockedContext } from "../../nodes/node-work";
import { waitFor } from "../../waiting";
import type { Handover } from "../../state/change";
import type { PreviousNodeState, OutdatedNode, Rollout } from "../../state/journal";
import { stopOldService } from "./handover";
import type { Policy } from "../policy";
import type { NodeStrategy } from "../run";

export interface MoverParts extends LockedContext {
  readonly policy: Policy;
  readonly rollout: Rollout;
  readonly pods: AgentPods;
  readonly jobs: NodeJobs;
}

/** Replaces a node's pod, hands the node over to the DaemonSet or takes the agent off it; and undoes each. */
export class LiveMover implements NodeStrategy {
  constructor(
    private readonly parts: MoverParts,
    /** The DaemonSet as it stands, and the hash of the pods that it makes. */
    private current: { readonly daemonSet: V1DaemonSet; readonly hash: string },
    /** Waits for the node's new pod to be Ready. Returns what went wrong, if anything did. */
    private readonly awaitStart: (node: string) => Promise<string | undefined>,
  ) {}

  describe({ node, mode }: OutdatedNode): PreviousNodeState {
    const { rollout, nodes, pods } = this.parts;
    const { handover } = rollout.move;
    return { node, mode, hash: pods.hashOn(node), label: handover && nodes.get(node)?.labels[handover.label] };
  }

  isReady(node: string): boolean {
    return this.parts.pods.isReadyOn(node);
  }

  isAgentDown(node: string): boolean {
    return this.parts.pods.hashOn(node) !== undefined && !this.isReady(node);
  }

  async forward(before: PreviousNodeState, { node, mode, isStale }: OutdatedNode): Promise<void> {
    const { context, policy, rollout, nodes, pods, jobs } = this.parts;
    const clear = rollout.move.clear[mode];
    if (rollout.move.removes) {
      context.report(`${node}: removing ${pods.agent.name} and its rules`);
      await this.keepOff(node, labels.removed(pods.agent.name), "true");
      if (clear) await jobs.run(node, clear);
      return;
    }

    const handover = this.handoverOn(before);
    context.report(`${node}: ${handover ? `handing over from ${nameOf(handover)}` : `restarting ${pods.agent.name}`}`);
    if (handover) {
      await stopOldService(context, jobs, policy, handover, node);
      await nodes.mark(node, { labels: { [handover.label]: "true" } });
    }
    await this.setTunnelMtu("raise", node);
    if (isStale) await pods.deleteOn(node);
    await this.startPod(node, clear);
    if (!handover?.cutover) return;
    const trouble = await this.awaitStart(node);
    if (trouble !== undefined) throw new Failure(trouble);
    // Not sooner: a node without any CNI configuration is not Ready, and its pods would leave their Services.
    await jobs.run(node, retireFilesJob(policy.probe.image, handover.cutover.files));
  }

  async conclude(before: PreviousNodeState): Promise<void> {
    const { policy, jobs } = this.parts;
    const handover = this.handoverOn(before);
    if (handover?.cutover) await jobs.run(before.node, oldServiceJob("rename", policy.probe.image, handover));
  }

  async prepareBack(before: PreviousNodeState): Promise<void> {
    const { context, rollout } = this.parts;
    const { origin, templates } = rollout;
    if (!origin?.spec || this.hadNoPod(before)) return;
    const template = templates[before.hash ?? ""] ?? origin.spec.template;
    const daemonSet = await writeDaemonSet(context.api, { ...origin, spec: { ...origin.spec, template } });
    this.current = { daemonSet, hash: await currentHash(context, daemonSet) };
  }

  async back(before: PreviousNodeState): Promise<void> {
    const { context, policy, rollout, pods, jobs } = this.parts;
    const { node } = before;
    const handover = this.handoverOn(before);
    context.report(`${node}: taking the change back`);

    if (handover && this.hadNoPod(before)) await this.keepOff(node, handover.label, "false");
    try {
      // Before the earlier agent starts, since it may write newer files than these. It must start even if this fails.
      const kept = { agent: pods.agent.name, rolloutId: rollout.id, files: rollout.move.files };
      if (kept.files.length > 0) await jobs.run(node, filesJob("restore", policy.probe.image, kept));
      await this.setTunnelMtu("restore", node);
    } finally {
      await this.startEarlier(before);
    }
  }

  async record(node: string, passed: GateKind): Promise<void> {
    const { nodes, pods } = this.parts;
    const agent = pods.hashOn(node) === undefined ? undefined : agentOf(this.current.daemonSet);
    const record = agent ? probeRecord(agent, passed) : null;
    await nodes.mark(node, { annotations: { [annotations.probed(pods.agent.name)]: record } });
  }

  private async setTunnelMtu(verb: "raise" | "restore", node: string): Promise<void> {
    const { policy, rollout, pods, jobs } = this.parts;
    const { tunnels } = rollout.move;
    const owner = { agent: pods.agent.name, rolloutId: rollout.id };
    if (tunnels) await jobs.run(node, tunnelMtuJob(verb, policy.probe.image, owner, tunnels));
  }

  private async startEarlier(before: PreviousNodeState): Promise<void> {
    const { policy, rollout, nodes, pods, jobs } = this.parts;
    const { node } = before;
    const { removes, clear } = rollout.move;
    const handover = this.handoverOn(before);
    if (removes) await nodes.mark(node, { labels: { [labels.removed(pods.agent.name)]: null } });
    if (!this.hadNoPod(before)) await this.startPod(node, removes ? undefined : clear[before.mode]);
    if (!handover) return;
    await jobs.run(node, oldServiceJob("start", policy.probe.image, handover));
    if (!this.hadNoPod(before)) await nodes.mark(node, { labels: { [handover.label]: before.label ?? null } });
  }

  private handoverOn({ label }: PreviousNodeState): Handover | undefined {
    return label === "true" ? undefined : this.parts.rollout.move.handover;
  }

  private hadNoPod({ label }: PreviousNodeState): boolean {
    return label === "false" || !this.parts.rollout.origin;
  }

  private async keepOff(node: string, label: string, value: string): Promise<void> {
    const { policy, nodes, pods } = this.parts;
    await nodes.mark(node, { labels: { [label]: value } });
    if (!(await pods.awaitGone(node, policy.nodeTimeoutMs))) {
      throw new Failure(`${pods.agent.name} has not stopped after ${policy.nodeTimeoutMs / 1000} s`);
    }
  }

  /** Gives the node a pod of the present template. */
  private async startPod(node: string, clear: Job | undefined): Promise<void> {
    const { pods, jobs } = this.parts;
    await (pods.hashOn(node) === this.current.hash ? pods.retryIfStuck(node) : pods.deleteOn(node));
    await this.awaitPod(node);
    if (!clear) return;
    // A DaemonSet leaves no gap between two pods, and the old one would write its rules again. So the clearing comes
    // after the first new pod, and a second writes afresh what it took from that one.
    await jobs.run(node, clear);
    await pods.deleteOn(node);
    await this.awaitPod(node);
  }

  private async awaitPod(node: string, mayRetry = true): Promise<void> {
    const { policy, nodes, pods, interrupted } = this.parts;
    const look = (): string | undefined => pods.hashOn(node) ?? (nodes.isDown(node) ? "" : undefined);
    const hash = await waitFor(look, { timeoutMs: policy.nodeTimeoutMs, signal: interrupted });
    if (hash === this.current.hash) return;
    if (hash && mayRetry) {
      // The controller may have made this one just before the template changed.
      await pods.deleteOn(node);
      return this.awaitPod(node, false);
    }
    if (hash) throw new Failure("someone has edited the DaemonSet during the rollout");
    throw new Failure(hash === "" ? "the node is down" : `no new pod has come after ${policy.nodeTimeoutMs / 1000} s`);
  }
}
