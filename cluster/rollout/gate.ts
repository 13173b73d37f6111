import type { AgentPods } from "../agent-pods";
import type { Failures } from "../probe/verdict";
import { waitFor } from "../waiting";
import { judgeOutcomes, withoutTrafficExcuses } from "./excuses";
import type { Rollout } from "./journal";
import type { Policy } from "./policy";
import type { Gate, Verdict } from "./site";
import type { Traffic } from "./traffic";

/** A pod with no readiness probe is Ready the moment it starts. This is long enough to see it crash twice. */
const settleMs = 5000;
const crashLookMs = 200;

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
    const unready = await this.awaitReady(nodes);
    const ready = nodes.filter((node) => !unready.has(node));
    if (ready.length === 0) return { passes: new Map(), failures: unready };

    const verdict = await (this.policy.gate === "traffic" ? this.byTraffic(ready, watched) : this.byReadiness(ready));
    // The kernel goes on forwarding for an agent that has crashed since.
    const crashed = await this.awaitReady([...new Set([...ready, ...this.crashing(watched)])]);
    for (const [node, reason] of [...unready, ...crashed]) {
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

  private crashing(nodes: readonly string[]): string[] {
    return nodes.filter((node) => this.pods.isInTroubleOn(node));
  }

  /** A node that has no pod is meant to have none: the move has waited for those that come. */
  private async awaitReady(nodes: readonly string[]): Promise<Failures> {
    const troubleOn = async (node: string): Promise<[string, string][]> => {
      const trouble = await this.pods.awaitReady(node, this.policy.nodeTimeoutMs, this.signal);
      return trouble === undefined ? [] : [[node, trouble]];
    };
    const withPod = nodes.filter((node) => this.pods.hashOn(node) !== undefined);
    return new Map((await Promise.all(withPod.map(troubleOn))).flat());
  }

  private async byReadiness(nodes: readonly string[]): Promise<Verdict> {
    const withPod = nodes.filter((node) => this.pods.hashOn(node) !== undefined);
    const failures = await this.watch(withPod, withPod.length > 0 ? settleMs : 0);
    const pass = { passed: "readiness", words: "done; traffic was not checked" } as const;
    return { passes: new Map(nodes.filter((node) => !failures.has(node)).map((node) => [node, pass])), failures };
  }

  private async byTraffic(nodes: readonly string[], watched: readonly string[]): Promise<Verdict> {
    const { baselines, move } = this.rollout;
    const crash = new AbortController();
    const watcher = setInterval(() => this.crashing(watched).length > 0 && crash.abort(), crashLookMs);
    try {
      const outcomes = await this.traffic.probe(nodes, AbortSignal.any([this.signal, crash.signal]));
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
