import { setTimeout as sleep } from "node:timers/promises";
import type { Failures } from "../failure";
import type { AgentPods } from "../nodes/agent-pods";
import { describeFaults } from "../probe/verdict";
import type { Rollout } from "../state/journal";
import { allFinished, race, waitFor } from "../waiting";
import { judgeNode, lackedTraffic } from "./baseline";
import type { Policy } from "./policy";
import type { Gate, GatePhase, Verdict } from "./run";
import { strategyOf } from "./strategies";
import type { Traffic } from "./traffic";
import { requireUserChecks } from "./user-checks";

/** A pod with no readiness probe is Ready the moment it starts. A broken agent has crashed within this time. */
const steadyMs = 5000;
/** If a proxy takes longer than this to be Ready, a probe that began with its start has not given it enough time. */
const promptMs = 4000;
const retryAfterFailureMs = 3000;
/** How often the pods of a node are checked while its agent is not Ready. */
const outageCheckEveryMs = 3000;
/** How often the canary is checked again beside later nodes, so that a late fault stops a long rollout early. */
const canaryEveryMs = 30_000;

function byReadiness(nodes: readonly string[]): Verdict {
  const pass = { passed: "readiness", words: "done; traffic was not checked" } as const;
  return { passes: new Map(nodes.map((node) => [node, pass])), failures: new Map() };
}

/** Passes a node whose agent stays up. With the `traffic` gate, every path that worked there must also still work. */
export class LiveGate implements Gate {
  private canaryCheckedAt = Date.now();

  constructor(
    private readonly signal: AbortSignal,
    private readonly policy: Policy,
    private readonly rollout: Rollout,
    private readonly pods: AgentPods,
    private readonly traffic: Traffic,
  ) {}

  async prepare(nodes: readonly string[]): Promise<Failures> {
    return this.policy.gate === "traffic" ? this.traffic.prepare(nodes, this.signal, !this.isProxy()) : new Map();
  }

  async judge(nodes: readonly string[], watched: readonly string[], phase: GatePhase): Promise<Verdict> {
    // A rollback cannot reopen the connections that the change has broken.
    if (phase === "rollback") this.traffic.release(nodes);
    const byTraffic = (some: readonly string[]): Promise<Verdict> => this.byTraffic(some, watched, phase);
    const [unready, early] =
      this.policy.gate === "traffic" && this.oldProxiesHaveStopped()
        ? await this.probeWhileStarting(nodes, phase, byTraffic)
        : [await this.awaitStart(nodes, phase)];
    const ready = nodes.filter((node) => !unready.has(node));
    if (ready.length === 0) return { passes: new Map(), failures: unready };

    // The kernel goes on forwarding for an agent that has not begun its work yet, or has crashed since.
    const [verdict, unsteady] = await allFinished([
      early ?? (this.policy.gate === "traffic" ? byTraffic(ready) : byReadiness(ready)),
      this.failuresOn(
        ready.filter((node) => phase !== "recheck" && this.mustStaySteady(node)),
        (node) => this.pods.awaitSteady(node, steadyMs, this.policy.nodeTimeoutMs, this.signal),
      ),
    ]);
    this.traffic.release(nodes);
    const crashed = await this.awaitReady(
      [...new Set([...ready, ...this.crashing(watched)])].filter((node) => !unsteady.has(node)),
    );
    for (const [node, reason] of [...unready, ...unsteady, ...crashed]) {
      verdict.passes.delete(node);
      verdict.failures.set(node, reason);
    }
    return verdict;
  }

  /** Waits for the new agents to be Ready, but fails early if the pods on their nodes lose their network. */
  async awaitStart(nodes: readonly string[], phase?: GatePhase): Promise<Failures> {
    // A rollback has nothing to fall back on, so failing early would not help.
    if (this.policy.gate !== "traffic" || phase === "rollback") return this.awaitReady(nodes);
    return race(this.signal, (signal) => [this.awaitReady(nodes, signal), this.awaitOutage(nodes, signal)]);
  }

  async watch(nodes: readonly string[], durationMs: number): Promise<Failures> {
    return this.awaitReady((await this.awaitCrash(nodes, durationMs, this.signal)) ?? []);
  }

  requireUserChecks(): Promise<void> {
    return requireUserChecks(this.policy, this.rollout, this.signal);
  }

  /** A new Service that is made while the proxy starts is in its first sync, which saves waiting for a second. */
  private async probeWhileStarting(
    nodes: readonly string[],
    phase: GatePhase,
    byTraffic: (nodes: readonly string[]) => Promise<Verdict>,
  ): Promise<[unready: Failures, verdict: Verdict | undefined]> {
    const start = Date.now();
    const [{ unready, isPrompt }, verdict] = await allFinished([
      this.awaitStart(nodes, phase).then((found) => ({ unready: found, isPrompt: Date.now() - start < promptMs })),
      byTraffic(nodes),
    ]);
    const allFlow = nodes.every((node) => verdict.passes.get(node)?.passed === "traffic");
    return [unready, isPrompt || allFlow ? verdict : undefined];
  }

  private async awaitOutage(nodes: readonly string[], signal: AbortSignal): Promise<Failures> {
    for (;;) {
      await sleep(outageCheckEveryMs, undefined, { signal });
      const isStarting = (node: string): boolean => this.pods.hashOn(node) !== undefined && !this.pods.isReadyOn(node);
      const faults = await this.traffic.probeExistingPods(nodes.filter(isStarting), {
        signal,
        seconds: await this.canaryTimeoutSeconds(),
      });
      const failing = nodes.filter((node) => isStarting(node) && faults.some((fault) => fault.node === node));
      if (failing.length === 0) continue;
      const heading = `${this.pods.agent.name} is not Ready, and meanwhile the node's pods have lost their network:`;
      const reasonOn = (node: string): string => {
        const own = faults.filter((fault) => fault.node === node);
        return own.length > 0 && isStarting(node) ? `${heading}\n${describeFaults(own)}` : "";
      };
      // The batch's other nodes have not been waited for, and so have not passed.
      return new Map(
        nodes.map((node) => [node, reasonOn(node) || "it was not checked, since another node has failed"]),
      );
    }
  }

  private canaryTimeoutSeconds(): Promise<number> | undefined {
    return this.policy.failsFirstBatchEarly ? this.traffic.firstSyncSeconds() : undefined;
  }

  /** Whether the canaries' agents have logged that they cannot write their rules, and have had a moment to try again. */
  private watchForLoggedFailure(nodes: readonly string[], signal: AbortSignal): () => boolean {
    const { failureInLog } = this.rollout.move;
    let since = Infinity;
    if (failureInLog) {
      Promise.any(nodes.map((node) => this.pods.awaitLogged(node, new RegExp(failureInLog, "i"), signal))).then(
        () => (since = Date.now()),
        // The probe has ended.
        () => undefined,
      );
    }
    return () => Date.now() - since > retryAfterFailureMs;
  }

  private awaitCrash(nodes: readonly string[], timeoutMs: number, signal: AbortSignal): Promise<string[] | undefined> {
    return waitFor(() => this.crashing(nodes).length > 0 && this.crashing(nodes), { timeoutMs, signal });
  }

  private crashing(nodes: readonly string[]): string[] {
    return nodes.filter((node) => this.pods.hasErrorOn(node));
  }

  private isProxy(): boolean {
    return this.rollout.move.provenByTraffic === true;
  }

  /** A DaemonSet's new pod comes once the old one has stopped, unless that one had no grace period. */
  private oldProxiesHaveStopped(): boolean {
    const templates = [...Object.values(this.rollout.templates), this.pods.agent.daemonSet.spec?.template];
    return this.isProxy() && templates.every((template) => template?.spec?.terminationGracePeriodSeconds !== 0);
  }

  /** Whether nothing but staying up can show that the node's agent works. */
  private mustStaySteady(node: string): boolean {
    if (this.policy.gate !== "traffic") return true;
    return !this.isProxy() && !this.pods.reportsReadinessOn(node);
  }

  private awaitReady(nodes: readonly string[], signal = this.signal): Promise<Failures> {
    return this.failuresOn(nodes, (node) => this.pods.awaitReady(node, this.policy.nodeTimeoutMs, signal));
  }

  /** A node that has no pod is meant to have none: the strategy has already waited for every pod that is to start. */
  private async failuresOn(
    nodes: readonly string[],
    errorOn: (node: string) => Promise<string | undefined>,
  ): Promise<Failures> {
    const withPod = nodes.filter((node) => this.pods.hashOn(node) !== undefined);
    const found = await Promise.all(withPod.map(async (node) => [node, await errorOn(node)] as const));
    return new Map(found.flatMap(([node, error]) => (error === undefined ? [] : [[node, error]])));
  }

  private canaryIfDue(watched: readonly string[], phase: GatePhase): string[] {
    if (phase !== "later" || Date.now() - this.canaryCheckedAt < canaryEveryMs) return [];
    this.canaryCheckedAt = Date.now();
    const first = this.rollout.moved.find(({ node }) => watched.includes(node) && this.traffic.pods.hostPodOn(node));
    return first && !this.rollout.inFlight.includes(first.node) ? [first.node] : [];
  }

  private async byTraffic(nodes: readonly string[], watched: readonly string[], phase: GatePhase): Promise<Verdict> {
    const { policy, rollout } = this;
    const { move } = rollout;
    const isUpdating = phase !== "recheck";
    const renewed = isUpdating && !this.isProxy() ? nodes : [];
    // While no node has passed, a proxy that does not work is more likely broken than slow, and little has to go back.
    const seconds = phase === "canary" && this.isProxy() ? await this.canaryTimeoutSeconds() : undefined;
    const options = {
      seconds,
      testsProxy: isUpdating && this.isProxy(),
      // The canary has shown that the agent follows a change, and the last check shows it for every node.
      isQuick: phase === "later" && !rollout.baselines.some(lackedTraffic),
      changesMtu: move.changesMtu,
    };
    const probed = [...nodes, ...this.canaryIfDue(watched, phase)];
    const result = await race(this.signal, (signal) => [
      this.traffic.probe(probed, renewed, {
        ...options,
        signal,
        shouldGiveUp: seconds === undefined ? undefined : this.watchForLoggedFailure(nodes, signal),
      }),
      this.awaitCrash(watched, Infinity, signal),
    ]);
    if (!(result instanceof Map)) return { passes: new Map(), failures: await this.awaitReady(result ?? []) };

    // Removing an agent can repair nothing, and no later probe would be due.
    const demand =
      !strategyOf(move).keepsAgent && phase !== "rollback" ? "whole" : phase === "canary" ? "better" : "noWorse";
    const verdict: Verdict = { passes: new Map(), failures: new Map() };
    for (const [node, outcome] of result) {
      if (!(isUpdating && nodes.includes(node)) && this.traffic.pods.isUnavailable(node)) continue;
      const judged = judgeNode(node, outcome, rollout, policy, demand);
      if (typeof judged === "string") verdict.failures.set(node, judged);
      else if (nodes.includes(node)) verdict.passes.set(node, judged);
    }
    return { ...verdict, failures: await this.traffic.withCauses(verdict.failures, result, this.signal) };
  }
}
