import { Failure } from "../../../cluster/failure";
import type { NodeFacts } from "../../../cluster/state/nodes";
import type { Journal, Rollout } from "../../../cluster/state/journal";
import type { Policy } from "../../../cluster/rollout/policy";
import type { NodeUpdater, GatePhase, RolloutRun, Verdict } from "../../../cluster/rollout/run";
import { nodesUpTo } from "./facts";

export const defaultPolicy: Policy = {
  waves: [1, "100%"],
  maxUnavailable: "10%",
  onFailure: "rollback",
  canary: [],
  exclude: [],
  soakMs: 0,
  nodeTimeoutMs: 1,
  gate: "traffic",
  probe: { namespace: "", image: "", tolerations: [], timeoutSeconds: 1 },
  transport: undefined,
};

export function rolloutOf(more: Partial<Rollout> = {}): Rollout {
  const move = { removes: false, files: [], mode: "", clear: {} };
  const nothing = { behindBefore: [], baselines: [], labelled: [], moved: [], inFlight: [], soaking: [] };
  return { id: "id", originWasEdited: false, templates: {}, target: "", move, ...nothing, ...more };
}

export class Killed extends Error {}

/** A fault that begins once a run has taken `after` actions, and goes on for `lasts` more. */
export interface Fault {
  /** A call that is `unanswered` has had its effect. A node that is `away` stays so until the cluster is fixed. */
  kind: "killed" | "refused" | "unanswered" | "away" | "rebooting";
  after: number;
  lasts: number;
  node: string;
}

/** Nodes that each run `old` or `new`, and the journal as a cluster would keep it. */
export class SimulatedCluster {
  readonly nodes: NodeFacts[];
  readonly runs = new Map<string, string>();
  readonly restarts: string[] = [];
  /** The nodes that were restarted, and not yet judged. */
  readonly unproven = new Set<string>();
  /** The nodes that a fault took down or left in the middle of a move, and that have not passed the gate since. */
  private readonly faulted = new Set<string>();
  /** The most nodes that were unproven at once, not counting the faulted ones. */
  mostUnproven = 0;
  works = (_node: string, _template: string) => true;
  /** The new template cuts a node off. */
  isFatal = false;
  crashesInSoak: string | undefined;
  /** The nodes whose agent is not Ready until it is restarted. */
  readonly agentsDown = new Set<string>();
  /** The most nodes that were unproven or without their agent, just after one that was in service was restarted. */
  mostOutOfService = 0;
  /** The nodes that have no room for a probe pod. */
  full: readonly string[] = [];
  /** The nodes that were judged together, each time after the occasion. */
  readonly judged: string[][] = [];
  /** How many nodes had the change, each time that the stack's own checks ran to their end. */
  readonly checkedAt: number[] = [];
  /** How many more actions the run gets before it dies. */
  life = Infinity;
  private fault: Fault | undefined;
  private actions = 0;
  private stored: string;

  constructor(total: number, down: readonly string[] = [], rollout: Partial<Rollout> = {}) {
    this.nodes = nodesUpTo(total).map((node) => ({ ...node, health: down.includes(node.name) ? "down" : "ready" }));
    for (const { name } of this.nodes) this.runs.set(name, "old");
    const all = this.nodes.map(({ name }) => ({ node: name, mode: "", failed: [] }));
    this.stored = JSON.stringify({ behind: all, rollout: rolloutOf({ baselines: all, ...rollout }) });
  }

  on(template: string) {
    return [...this.runs].flatMap(([node, runs]) => (runs === template ? [node] : []));
  }

  /** Sets the fault of the next run. */
  schedule(fault: Fault) {
    [this.fault, this.actions, this.life] = [fault, 0, fault.kind === "killed" ? fault.after : Infinity];
  }

  fix() {
    [this.fault, this.life] = [undefined, Infinity];
    for (const { name } of this.nodes) this.setHealth(name, "ready");
  }

  /** A new run, which reads the stored journal. */
  run(policy: Partial<Policy> = {}): RolloutRun {
    const journal = JSON.parse(this.stored) as Journal & { rollout: Rollout };
    return {
      policy: { ...defaultPolicy, ...policy },
      journal,
      signal: new AbortController().signal,
      nodes: () => this.nodes,
      report: () => undefined,
      recordEvents: () => Promise.resolve(),
      save: () => this.act(() => void (this.stored = JSON.stringify(journal))),
      updater: this.updater(journal.rollout),
      gate: {
        prepare: (nodes) =>
          this.act(() => new Map(nodes.filter((node) => this.full.includes(node)).map((node) => [node, "it is full"]))),
        judge: (nodes, _watched, phase) => this.act(() => this.judge(nodes, phase)),
        requireUserChecks: () => this.act(() => void this.checkedAt.push(this.on("new").length)),
        watch: (nodes, durationMs) => {
          const crashing = nodes.filter((node) => durationMs > 0 && node === this.crashesInSoak);
          return this.act(() => new Map(crashing.map((node) => [node, "crashed"])));
        },
      },
    };
  }

  protected updater(_rollout: Rollout): NodeUpdater {
    return {
      conclude: () => Promise.resolve(),
      describe: (outdated) => ({ ...outdated, hash: this.runs.get(outdated.node) }),
      isReady: (node) => !this.agentsDown.has(node),
      isAgentDown: (node) => this.agentsDown.has(node),
      drain: () => Promise.resolve(new Map()),
      uncordon: () => Promise.resolve(),
      forward: ({ node }) => this.act(() => this.give(node, "new"), node),
      prepareBack: () => this.act(() => undefined),
      back: ({ node, hash }) => this.act(() => this.give(node, hash!), node),
      record: () => this.act(() => undefined),
    };
  }

  /** One call to the cluster, where any fault may come. */
  protected async act<T>(action: () => T, node?: string): Promise<T> {
    await Promise.resolve();
    if (this.life-- <= 0) throw new Killed();
    const { fault } = this;
    const age = this.actions++ - (fault?.after ?? Infinity);
    if (!fault || age < 0) return action();
    if (fault.kind === "away" || fault.kind === "rebooting") {
      this.faulted.add(fault.node);
      this.setHealth(fault.node, fault.kind === "away" || age < fault.lasts ? "down" : "ready");
      return action();
    }
    if (age >= fault.lasts) return action();
    if (node) this.faulted.add(node);
    if (fault.kind === "unanswered") action();
    throw new Failure("the API cannot be reached");
  }

  protected isDown(node: string) {
    return this.nodes.find(({ name }) => name === node)?.health === "down";
  }

  protected setHealth(node: string, health: NodeFacts["health"]) {
    Object.assign(this.nodes.find(({ name }) => name === node) ?? {}, { health });
  }

  protected give(node: string, template: string) {
    if (this.isDown(node)) throw new Failure("the node is down");
    if (this.runs.get(node) === template) return;
    this.runs.set(node, template);
    this.restarts.push(node);
    if (this.isFatal && template === "new") this.setHealth(node, "down");
    const byTheRollout = [...this.unproven.add(node)].filter((each) => !this.faulted.has(each));
    this.mostUnproven = Math.max(this.mostUnproven, byTheRollout.length);
    if (this.agentsDown.delete(node)) return;
    this.mostOutOfService = Math.max(this.mostOutOfService, new Set([...this.unproven, ...this.agentsDown]).size);
  }

  private judge(nodes: readonly string[], phase: GatePhase) {
    this.judged.push([phase, ...nodes]);
    const verdict: Verdict = { passes: new Map(), failures: new Map() };
    for (const node of nodes) {
      if (!this.isDown(node) && this.works(node, this.runs.get(node)!)) {
        verdict.passes.set(node, { passed: "traffic", words: "traffic flows" });
        this.unproven.delete(node);
        this.faulted.delete(node);
      } else verdict.failures.set(node, "no traffic");
    }
    return verdict;
  }
}
