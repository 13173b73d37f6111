import { Failure } from "../../../cluster/failure";
import type { NodeFacts } from "../../../cluster/nodes";
import type { Journal, Rollout } from "../../../cluster/rollout/journal";
import type { Policy } from "../../../cluster/rollout/policy";
import type { Site, Verdict } from "../../../cluster/rollout/site";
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

/** Nodes that each run `old` or `new`, and the journal as a cluster would keep it. */
export class SimulatedCluster {
  readonly nodes: NodeFacts[];
  readonly runs = new Map<string, string>();
  readonly restarts: string[] = [];
  /** Restarted, and not yet judged. */
  readonly unproven = new Set<string>();
  mostUnproven = 0;
  works = (_node: string, _template: string) => true;
  crashesInSoak: string | undefined;
  /** How many more actions the run gets before it dies. */
  life = Infinity;
  private stored: string;

  constructor(total: number, down: readonly string[] = []) {
    this.nodes = nodesUpTo(total).map((node) => ({ ...node, health: down.includes(node.name) ? "down" : "ready" }));
    for (const { name } of this.nodes) this.runs.set(name, "old");
    const all = this.nodes.map(({ name }) => ({ node: name, mode: "", failed: [] }));
    this.stored = JSON.stringify({ behind: all, rollout: rolloutOf({ baselines: all }) });
  }

  on(template: string) {
    return [...this.runs].flatMap(([node, runs]) => (runs === template ? [node] : []));
  }

  /** As a new run finds it. */
  site(policy: Partial<Policy> = {}): Site {
    const journal = JSON.parse(this.stored) as Journal & { rollout: Rollout };
    const act = async <T>(action: () => T) => {
      await Promise.resolve();
      if (this.life-- <= 0) throw new Killed();
      return action();
    };
    const give = (node: string, template: string) => {
      if (this.nodes.find(({ name }) => name === node)?.health === "down") throw new Failure("the node is down");
      if (this.runs.get(node) === template) return;
      this.runs.set(node, template);
      this.restarts.push(node);
      this.mostUnproven = Math.max(this.mostUnproven, this.unproven.add(node).size);
    };
    const judge = (nodes: readonly string[]) => {
      const verdict: Verdict = { passes: new Map(), failures: new Map() };
      for (const node of nodes) {
        if (this.works(node, this.runs.get(node)!)) {
          verdict.passes.set(node, { passed: "traffic", words: "traffic flows" });
        } else verdict.failures.set(node, "no traffic");
        if (verdict.passes.has(node)) this.unproven.delete(node);
      }
      return verdict;
    };
    return {
      policy: { ...defaultPolicy, ...policy },
      journal,
      signal: new AbortController().signal,
      nodes: () => this.nodes,
      report: () => undefined,
      save: () => act(() => void (this.stored = JSON.stringify(journal))),
      mover: {
        conclude: () => Promise.resolve(),
        describe: (laggard) => ({ ...laggard, hash: this.runs.get(laggard.node) }),
        isReady: () => true,
        forward: ({ node }) => act(() => give(node, "new")),
        prepareBack: () => act(() => undefined),
        back: ({ node, hash }) => act(() => give(node, hash!)),
        record: () => act(() => undefined),
      },
      gate: {
        prepare: () => act(() => undefined),
        judge: (nodes) => act(() => judge(nodes)),
        watch: (nodes) =>
          act(() => new Map(nodes.filter((node) => node === this.crashesInSoak).map((node) => [node, "crashed"]))),
      },
    };
  }
}
