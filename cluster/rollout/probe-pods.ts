// Keeps the probe's pods running for a change: on the nodes that are due, and on enough others to serve as peers.
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { describeByNode, Failure } from "../failure";
import { mapInBatches } from "../nodes/each-node";
import type { LiveNodes } from "../nodes/live-nodes";
import type { HostPodOptions } from "../probe/objects";
import { choosePeerNodes, peersWanted } from "../probe/peers";
import type { HostPodWork, Obstacle } from "../probe/pods";
import type { Obstacles } from "../probe/probed-nodes";
import { Prober } from "../probe/prober";
import { nodesOf, type Rollout } from "../state/journal";
import { isUnverified, namesOf } from "../state/nodes";
import { type Baselines, lackedPodTraffic } from "./baseline";
import type { Policy } from "./policy";

/** The probe's image has been pulled by then, so a pod that takes longer has no network. */
const minStartSeconds = 30;
const maxPeersTried = 12;

export type TrafficState = Baselines & Pick<Rollout, "id" | "moved" | "inFlight">;

export class RolloutPods {
  private opening: Promise<Prober> | undefined;
  opened: Prober | undefined;
  /** Why a node has no pod, as of the last try. */
  readonly obstacles = new Map<string, Obstacle>();

  constructor(
    private readonly context: StepContext,
    private readonly policy: Policy,
    private readonly nodes: LiveNodes,
    private readonly state: TrafficState,
    private readonly home: HostPodOptions,
  ) {}

  hostPodOn(node: string): V1Pod | undefined {
    return this.opened?.pods.on(node, "host");
  }

  /** Whether the node lacks a pod for a reason that says nothing of its network. */
  isUnavailable(node: string): boolean {
    return this.obstacles.get(node)?.kind === "unavailable";
  }

  prober(): Promise<Prober> {
    const open = async (): Promise<Prober> => {
      const run = { ...this.policy.probe, id: this.state.id };
      const prober = await Prober.open(this.context, run, this.home, (name) => this.nodes.get(name));
      const fixed = new Set(nodesOf(this.state.moved));
      const broken = nodesOf(this.state.baselines.filter(lackedPodTraffic)).filter((node) => !fixed.has(node));
      for (const node of [...broken, ...this.state.inFlight]) prober.nodes.distrusted.add(node);
      return (this.opened = prober);
    };
    return (this.opening ??= open().catch((error: unknown) => {
      this.opening = undefined;
      throw error;
    }));
  }

  /** Starts the probe's pods on a node, unless they run. */
  async startProbePods(node: string, signal: AbortSignal, work?: HostPodWork): Promise<Obstacles> {
    const options = { timeoutMs: this.startMs(), hostTimeoutMs: this.policy.nodeTimeoutMs, signal, work };
    const found = await (await this.prober()).nodes.startProbePods(node, options);
    const obstacle = found.host?.kind === "unavailable" ? found.host : found.pod;
    if (obstacle) this.obstacles.set(node, obstacle);
    else this.obstacles.delete(node);
    return found;
  }

  /** Starts what is missing on these nodes, and on enough others for them to have peers. */
  async ensurePods(names: readonly string[], signal: AbortSignal): Promise<void> {
    const prober = await this.prober();
    const enlistAll = (some: readonly string[]): Promise<unknown> =>
      mapInBatches(some, (node) => this.startProbePods(node, signal));
    const hasPods = (node: string): boolean => prober.nodes.hasBothPods(node) && !this.obstacles.has(node);
    await enlistAll(names.filter((node) => !hasPods(node)));

    for (let tried = 0; tried < maxPeersTried; tried += peersWanted) {
      const enlisted = new Set(prober.nodes.names);
      const lacking = peersWanted + 1 - [...enlisted].filter((node) => !prober.nodes.distrusted.has(node)).length;
      const others = this.nodes.all.filter(
        (node) =>
          node.health === "ready" && !isUnverified(node) && !enlisted.has(node.name) && !this.obstacles.has(node.name),
      );
      // An excluded or distrusted node is the last choice, but still better than a probe that never leaves its node.
      const lastResort = others.filter(
        ({ name }) => this.policy.exclude.includes(name) || prober.nodes.distrusted.has(name),
      );
      const preferred = choosePeerNodes(others.filter((node) => !lastResort.includes(node)));
      const candidates = namesOf([...preferred, ...lastResort]);
      if (lacking <= 0 || candidates.length === 0) return;
      await enlistAll(candidates.slice(0, lacking));
    }
  }

  async startPods(names: readonly string[], signal: AbortSignal): Promise<void> {
    const prober = await this.prober();
    await prober.services.setUp();
    await mapInBatches(names, async (node) => {
      const obstacle = await prober.nodes.startPod(node, "new", { timeoutMs: this.startMs(), signal });
      if (obstacle) this.obstacles.set(node, obstacle);
      else this.obstacles.delete(node);
    });
  }

  /** A new pod that the kubelet refused after the change would look like harm. */
  async lackOfRoom(node: string): Promise<string | undefined> {
    const { api } = this.context;
    const fieldSelector = `spec.nodeName=${node},status.phase!=Succeeded,status.phase!=Failed`;
    const [found, { items }] = await Promise.all([
      api.find<V1Node>(paths.nodes(node)),
      api.listAs(paths.pods(), { fieldSelector }, () => true),
    ]);
    const { conditions = [], allocatable } = found?.status ?? {};
    const pressure = conditions.find(({ type, status }) => type.endsWith("Pressure") && status === "True");
    if (pressure) return `the node has ${pressure.type}`;
    return items.length >= Number(allocatable?.pods) ? "the node has no room for another pod" : undefined;
  }

  whyNoPod(node: string): string {
    const { reason = this.nodes.isDown(node) ? "the node is down" : "it has been stopped" } =
      this.obstacles.get(node) ?? {};
    return `a new pod does not run: ${reason}`;
  }

  cannotRun(heading: string): Failure {
    return new Failure(
      `${heading}\n${describeByNode(new Map([...this.obstacles.keys()].map((node) => [node, this.whyNoPod(node)])))}`,
    );
  }

  /** Leaves the pods for the next wave. */
  disconnect(): void {
    this.opened?.disconnect();
  }

  async close(): Promise<void> {
    const { opening } = this;
    this.opening = this.opened = undefined;
    await (await opening)?.close();
  }

  private startMs(): number {
    return Math.max(this.policy.probe.timeoutSeconds, minStartSeconds) * 1000;
  }
}
