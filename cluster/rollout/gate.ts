import type { AgentPods } from "../agent-pods";
import type { Failures } from "../probe/verdict";
import { allFinished, waitFor } from "../waiting";
import { judgeOutcomes, withoutTrafficExcuses } from "./excuses";
import type { Rollout } from "./journal";
import type { Policy } from "./policy";
import type { Gate, Verdict } from "./site";
import type { Traffic } from "./traffic";

/** A pod with no readiness probe is Ready the moment it starts. One that cannot work has crashed by this time. */
const settleMs = 5000;
const crashLookMs = 200;
/** A proxy that is Ready by then has started about when the probe's pod has. */
const promptMs = 4000;

function byReadiness(nodes: readonly string[]): Verdict {
  const pass = { passed: "readiness", words: "done; traffic was not checked" } as const;
  return { passes: new Map(nodes.map((node) => [node, pass])), failures: new Map() };
}

/** Passes a node whose agent stays up, and unless told otherwise, through which traffic flows. */
export class LiveGate implements Gate {
  constructor(
    private readonly signal: AbortSignal,
    private readonly policy: Policy,
    private readonly rollout: Rollout,
    private readonly pods: AgentPods,
    private readonly traffic: Traffic,
  ) {}

  async prepare(): Promise<void> {
    if (this.policy.gate === "traffic") await this.traffic.prepare();
  }

  async judge(nodes: readonly string[], watched: readonly string[]): Promise<Verdict> {
    const [unready, early] =
      this.policy.gate === "traffic" && this.oldProxiesHaveStopped()
        ? await this.probeWhileStarting(nodes, watched)
        : [await this.awaitReady(nodes)];
    const ready = nodes.filter((node) => !unready.has(node));
    if (ready.length === 0) return { passes: new Map(), failures: unready };

    // The kernel goes on forwarding for an agent that has not begun its work yet, or has crashed since.
    const [verdict, unsteady] = await allFinished([
      early ?? (this.policy.gate === "traffic" ? this.byTraffic(ready, watched) : byReadiness(ready)),
      this.troubles(
        ready.filter((node) => this.mustSettle(node)),
        (node) => this.pods.awaitSteady(node, settleMs, this.policy.nodeTimeoutMs, this.signal),
      ),
    ]);
    const crashed = await this.awaitReady(
      [...new Set([...ready, ...this.crashing(watched)])].filter((node) => !unsteady.has(node)),
    );
    for (const [node, reason] of [...unready, ...unsteady, ...crashed]) {
      verdict.passes.delete(node);
      verdict.failures.set(node, reason);
    }
    return verdict;
  }

  async watch(nodes: readonly string[], durationMs: number): Promise<Failures> {
    const look = (): string[] | false => this.crashing(nodes).length > 0 && this.crashing(nodes);
    const crashing = await waitFor(look, { timeoutMs: durationMs, signal: this.signal, everyMs: crashLookMs });
    return this.awaitReady(crashing ?? []);
  }

  /** The probe's pods take as long to start as the proxies. There is no verdict if those were too slow for it to be fair. */
  private async probeWhileStarting(
    nodes: readonly string[],
    watched: readonly string[],
  ): Promise<[unready: Failures, verdict: Verdict | undefined]> {
    const start = Date.now();
    const [{ unready, isPrompt }, verdict] = await allFinished([
      this.awaitReady(nodes).then((found) => ({ unready: found, isPrompt: Date.now() - start < promptMs })),
      this.byTraffic(nodes, watched),
    ]);
    const allFlow = nodes.every((node) => verdict.passes.get(node)?.passed === "traffic");
    return [unready, isPrompt || allFlow ? verdict : undefined];
  }

  private crashing(nodes: readonly string[]): string[] {
    return nodes.filter((node) => this.pods.isInTroubleOn(node));
  }

  /** A DaemonSet's new pod comes once the old one has stopped, unless that one had no grace period. */
  private oldProxiesHaveStopped(): boolean {
    const templates = [...Object.values(this.rollout.templates), this.pods.agent.daemonSet.spec?.template];
    const allWait = templates.every((template) => template?.spec?.terminationGracePeriodSeconds !== 0);
    return allWait && this.rollout.move.provenByTraffic === true;
  }

  /** Only time can show that the node's agent works. */
  private mustSettle(node: string): boolean {
    if (this.policy.gate !== "traffic") return true;
    return !this.rollout.move.provenByTraffic && !this.pods.reportsReadinessOn(node);
  }

  private awaitReady(nodes: readonly string[]): Promise<Failures> {
    return this.troubles(nodes, (node) => this.pods.awaitReady(node, this.policy.nodeTimeoutMs, this.signal));
  }

  /** A node that has no pod is meant to have none: the move has waited for those that come. */
  private async troubles(
    nodes: readonly string[],
    troubleOn: (node: string) => Promise<string | undefined>,
  ): Promise<Failures> {
    const withPod = nodes.filter((node) => this.pods.hashOn(node) !== undefined);
    const found = await Promise.all(withPod.map(async (node) => [node, await troubleOn(node)] as const));
    return new Map(found.flatMap(([node, trouble]) => (trouble === undefined ? [] : [[node, trouble]])));
  }

  private async byTraffic(nodes: readonly string[], watched: readonly string[]): Promise<Verdict> {
    const { baselines, move } = this.rollout;
    // While no node has passed, a proxy that does not work is more likely broken than slow, and little has to go back.
    const isHasty = this.policy.failsFirstBatchEarly && move.provenByTraffic && watched.length === nodes.length;
    const seconds = isHasty ? await this.traffic.firstSyncSeconds() : undefined;
    const crash = new AbortController();
    const signal = AbortSignal.any([this.signal, crash.signal]);
    const watcher = setInterval(() => this.crashing(watched).length > 0 && crash.abort(), crashLookMs);
    try {
      const outcomes = await this.traffic.probe(nodes, { signal, seconds, testsProxy: move.provenByTraffic });
      return judgeOutcomes(
        outcomes,
        move.removes ? baselines.map(withoutTrafficExcuses) : baselines,
        this.policy.transport,
      );
    } catch (error) {
      if (error !== crash.signal.reason) throw error;
      return { passes: new Map(), failures: await this.awaitReady(this.crashing(watched)) };
    } finally {
      clearInterval(watcher);
    }
  }
}
