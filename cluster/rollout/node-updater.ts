import type { V1DaemonSet } from "@kubernetes/client-node";
import { Failure, type Failures } from "../failure";
import { annotations } from "../names";
import { filesJob, tunnelMtuJob } from "../nodes/host-jobs";
import { agentOf, type GateKind, probeRecord } from "../state/agents";
import { currentHash, writeDaemonSet } from "../state/daemon-set";
import type { Job } from "../state/job";
import { hadPod, type OutdatedNode, type PreviousNodeState } from "../state/journal";
import { waitFor } from "../waiting";
import { cordonedFor, drainForChange, uncordon } from "./drain";
import type { LiveRun } from "./live-run";
import type { NodeUpdater } from "./run";
import { type PodControl, type Strategy, strategyOf } from "./strategies";

/** Moves single nodes of the live cluster forward and back, by the rollout's strategy. */
export class LiveNodeUpdater implements NodeUpdater, PodControl {
  constructor(
    readonly parts: LiveRun["parts"],
    /** The live DaemonSet, and the template hash of the pods that it creates. */
    private current: { readonly daemonSet: V1DaemonSet; readonly hash: string },
    /** Waits for the node's new pod to be Ready. Returns what went wrong, if anything did. */
    private readonly awaitStart: (node: string) => Promise<string | undefined>,
  ) {}

  private get strategy(): Strategy {
    return strategyOf(this.parts.rollout.move);
  }

  describe({ node, mode }: OutdatedNode): PreviousNodeState {
    const { nodes, pods } = this.parts;
    const { turnLabel } = this.strategy;
    return { node, mode, hash: pods.hashOn(node), label: turnLabel && nodes.get(node)?.labels[turnLabel] };
  }

  isReady(node: string): boolean {
    return this.parts.pods.isReadyOn(node);
  }

  isAgentDown(node: string): boolean {
    return this.parts.pods.hashOn(node) !== undefined && !this.isReady(node);
  }

  async drain(names: readonly string[]): Promise<Failures> {
    const { policy, pods } = this.parts;
    const timeoutMs = policy.drainTimeoutMs;
    return timeoutMs === undefined ? new Map() : drainForChange(this.parts, pods.agent.name, names, timeoutMs);
  }

  async uncordon(names: readonly string[]): Promise<void> {
    const { context, policy, nodes, pods } = this.parts;
    // An earlier run may have drained, though this one does not.
    const earlier = cordonedFor(pods.agent.name, nodes);
    await uncordon(
      context.api,
      names.filter((node) => policy.drainTimeoutMs !== undefined || earlier.includes(node)),
    );
  }

  forward(previous: PreviousNodeState, from: OutdatedNode): Promise<void> {
    return this.strategy.forward(this, previous, from);
  }

  async conclude(previous: PreviousNodeState): Promise<void> {
    await this.strategy.conclude?.(this, previous);
  }

  async prepareBack(previous: PreviousNodeState): Promise<void> {
    const { context, rollout } = this.parts;
    const { origin, templates } = rollout;
    if (!origin?.spec || !hadPod(rollout, previous)) return;
    const template = templates[previous.hash ?? ""] ?? origin.spec.template;
    const daemonSet = await writeDaemonSet(context.api, { ...origin, spec: { ...origin.spec, template } });
    this.current = { daemonSet, hash: await currentHash(context, daemonSet) };
  }

  back(previous: PreviousNodeState): Promise<void> {
    this.parts.context.report(`${previous.node}: rolling the change back`);
    return this.strategy.back(this, previous);
  }

  async record(node: string, passed: GateKind): Promise<void> {
    const { nodes, pods } = this.parts;
    const agent = pods.hashOn(node) === undefined ? undefined : agentOf(this.current.daemonSet);
    const record = agent ? probeRecord(agent, passed) : null;
    await nodes.patchMetadata(node, { annotations: { [annotations.probed(pods.agent.name)]: record } });
  }

  async setTunnelMtu(verb: "raise" | "restore", node: string): Promise<void> {
    const { policy, rollout, pods, jobs } = this.parts;
    const { tunnels } = rollout.move;
    const owner = { agent: pods.agent.name, rolloutId: rollout.id };
    if (tunnels) await jobs.run(node, tunnelMtuJob(verb, policy.probe.image, owner, tunnels));
  }

  async restoreHost(node: string, start: () => Promise<void>): Promise<void> {
    const { policy, rollout, pods, jobs } = this.parts;
    try {
      // The files go back before the earlier agent starts, since that may write newer ones.
      const kept = { agent: pods.agent.name, rolloutId: rollout.id, files: rollout.move.files };
      if (kept.files.length > 0) await jobs.run(node, filesJob("restore", policy.probe.image, kept));
      await this.setTunnelMtu("restore", node);
    } finally {
      await start();
    }
  }

  async requireStarted(node: string): Promise<void> {
    const error = await this.awaitStart(node);
    if (error !== undefined) throw new Failure(error);
  }

  async keepOff(node: string, label: string, value: string): Promise<void> {
    const { policy, nodes, pods } = this.parts;
    await nodes.patchMetadata(node, { labels: { [label]: value } });
    if (!(await pods.awaitGone(node, policy.nodeTimeoutMs))) {
      throw new Failure(`${pods.agent.name} has not stopped after ${policy.nodeTimeoutMs / 1000} s`);
    }
  }

  async startPod(node: string, clear: Job | undefined): Promise<void> {
    const { policy, pods, jobs, interrupted } = this.parts;
    await (pods.hashOn(node) === this.current.hash ? pods.retryIfStuck(node) : pods.deleteOn(node));
    await this.awaitPod(node);
    if (!clear) return;
    // A DaemonSet leaves no gap between two pods, so the earlier mode's rules are cleared beside the new pod.
    const error = await pods.awaitReady(node, policy.nodeTimeoutMs, interrupted);
    if (error !== undefined) throw new Failure(error);
    try {
      await jobs.run(node, clear);
    } finally {
      // A second pod writes again whatever the job has taken of the first one's rules.
      await pods.deleteOn(node);
    }
    await this.awaitPod(node);
  }

  private async awaitPod(node: string, mayRetry = true): Promise<void> {
    const { policy, nodes, pods, interrupted } = this.parts;
    const check = (): string | undefined => pods.hashOn(node) ?? (nodes.isDown(node) ? "" : undefined);
    const hash = await waitFor(check, { timeoutMs: policy.nodeTimeoutMs, signal: interrupted });
    if (hash === this.current.hash) return;
    if (hash && mayRetry) {
      // The controller may have created this pod just before the template changed.
      await pods.deleteOn(node);
      return this.awaitPod(node, false);
    }
    if (hash) throw new Failure("someone has edited the DaemonSet during the rollout");
    throw new Failure(hash === "" ? "the node is down" : `no new pod has come after ${policy.nodeTimeoutMs / 1000} s`);
  }
}
