import { Failure } from "../../../cluster/failure";
import type { Job } from "../../../cluster/state/job";
import type { Rollout } from "../../../cluster/state/journal";
import { LiveNodeUpdater } from "../../../cluster/rollout/node-updater";
import { defaultPolicy, rolloutOf, SimulatedCluster } from "./simulated-cluster";

const handover = { unit: "agent.service", label: "runs-agent" };

/**
 * The real node updater, on hosts that run a unit and a DaemonSet that follows a label. `old` is the unit and `new` the pod;
 * a node may also run `neither`, or `both`.
 */
export class SimulatedHandover extends SimulatedCluster {
  private readonly hosts = new Map(this.nodes.map(({ name }) => [name, { unit: true, label: "false", pod: false }]));
  readonly ranBoth = new Set<string>();
  override works = (_node: string, what: string) => what === "old" || what === "new";

  constructor(total: number) {
    super(total, [], { move: { ...rolloutOf().move, handover } });
  }

  protected override setHealth(node: string, health: "ready" | "down") {
    super.setHealth(node, health);
    if (this.hosts.has(node)) this.change(node, {});
  }

  /** A node that is down hears of its label when it returns. */
  private change(node: string, change: object) {
    const host = Object.assign(this.hosts.get(node)!, change);
    if (this.isDown(node)) return;
    host.pod = host.label !== "false";
    if (host.pod && host.unit) this.ranBoth.add(node);
    this.give(node, host.pod ? (host.unit ? "both" : "new") : host.unit ? "old" : "neither");
  }

  protected override updater(rollout: Rollout) {
    const host = (node: string) => this.hosts.get(node)!;
    const nodes = {
      all: [],
      get: (node: string) => ({ labels: { [handover.label]: host(node).label } }),
      isDown: (node: string) => this.isDown(node),
      patchMetadata: (node: string, { labels }: any) =>
        this.act(() => labels && this.change(node, { label: labels[handover.label] }), node),
    };
    const pods = {
      agent: { name: "agent" },
      hashOn: (node: string) => (host(node).pod ? "new" : undefined),
      isReadyOn: (node: string) => host(node).pod,
      retryIfStuck: () => Promise.resolve(),
      deleteOn: () => Promise.resolve(),
      awaitGone: (node: string) => this.act(() => !host(node).pod, node),
    };
    const runJob = (node: string, { purpose }: Job) => {
      if (this.isDown(node)) throw new Failure("the node is down");
      this.change(node, { unit: purpose.startsWith("start") });
      return "";
    };
    const parts: any = {
      context: { report: () => undefined },
      interrupted: new AbortController().signal,
      policy: defaultPolicy,
      jobs: { run: (node: string, job: Job) => this.act(() => runJob(node, job), node) },
      rollout,
      nodes,
      pods,
    };
    const awaitStart = (node: string) => this.act(() => (this.isDown(node) ? "the node is down" : undefined), node);
    return new LiveNodeUpdater(parts, { daemonSet: {}, hash: "new" }, awaitStart);
  }
}
