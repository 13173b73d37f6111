// The pods of one run of the probe. A later step finds them by their labels, and reuses them.
import type { V1ContainerStatus, V1Pod } from "@kubernetes/client-node";
import { type StepContext, unlessStatus } from "../api/client";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { labels } from "../names";
import { explain, PodErrorWatch, wasRejected } from "../nodes/pod-errors";
import { removeSelected, temporaryQuery } from "../nodes/temporary-objects";
import { allFinished, waitFor } from "../waiting";
import { asBlocked } from "./blocked";
import {
  drawPort,
  type HostExtras,
  hostPod,
  type HostPodOptions,
  networkPod,
  type ProbeRun,
  type Role,
  serverContainer,
} from "./objects";

/** A pod on a node that has gone down never ends. */
const graceMs = 10_000;
/** How containerd, CRI-O, dockershim and the kubelet say that a pod has got no network. */
const networkSetUp = /failed to setup network|failed to create pod network|network for pod|network is not ready/i;
const hostPortSetUp = /portmap|host ?port|free ports/i;

/** Why a pod is not there. */
export interface Obstacle {
  /** A node that is `unavailable` is full, short of disk space or slow. That says nothing of its network. */
  readonly kind: "network" | "unavailable" | "container" | "refused";
  readonly reason: string;
  /** The container that has failed. */
  readonly container?: string;
  readonly hasExited?: boolean;
}

export interface StartOptions {
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
  /** The timeout starts when this promise settles, which is once the node has the image. */
  readonly after?: Promise<unknown>;
}

/** Containers for a node's host pod, and how to tell that one has done its part. */
export interface HostPodWork {
  readonly extras: HostExtras;
  readonly isDone: (container: V1ContainerStatus) => boolean;
}

export function hostPortIn({ spec }: V1Pod): number | undefined {
  return spec?.containers[0]?.ports?.[0]?.hostPort;
}

function isServing({ metadata, status }: V1Pod): boolean {
  const server = status?.containerStatuses?.find(({ name }) => name === serverContainer);
  return !metadata?.deletionTimestamp && status?.phase !== "Failed" && Boolean(server?.state?.running && status?.podIP);
}

function nodeAndRoleOf({ metadata, spec }: V1Pod): string {
  return `${spec?.nodeName ?? ""}/${metadata?.labels?.[labels.probe] ?? ""}`;
}

export class ProbePods {
  private readonly errors = new PodErrorWatch();
  /** Deleted by this step, which the watch may not show yet. */
  private readonly deleted = new Set<string | undefined>();
  private index: { of: (readonly V1Pod[])[]; pods: Map<string, V1Pod> } | undefined;
  private refusesHostPorts = false;

  private constructor(
    private readonly context: StepContext,
    readonly run: ProbeRun,
    readonly home: HostPodOptions | undefined,
    private readonly lists: ReadonlyMap<string, LiveList<V1Pod>>,
  ) {}

  static async open(context: StepContext, run: ProbeRun, home: HostPodOptions | undefined): Promise<ProbePods> {
    const follow = async (namespace: string): Promise<[string, LiveList<V1Pod>]> => [
      namespace,
      await LiveList.follow<V1Pod>(context.api, paths.pods(namespace), temporaryQuery(run), context.signal),
    ];
    const namespaces = new Set([run.namespace, home?.namespace ?? run.namespace]);
    return new ProbePods(context, run, home, new Map(await Promise.all([...namespaces].map(follow))));
  }

  /** The pods that are running. */
  get all(): V1Pod[] {
    return [...this.byNodeAndRole().values()];
  }

  on(node: string, role: Role): V1Pod | undefined {
    return this.byNodeAndRole().get(`${node}/${role}`);
  }

  /** Starts a pod on the pod network, in place of one that has the role. */
  async start(node: string, role: "pod" | "new" | "twin", starting: StartOptions): Promise<Obstacle | undefined> {
    const hostPort = this.freeHostPort(node);
    await allFinished([this.remove(this.on(node, role)), role !== "twin" && this.remove(this.on(node, "port"))]);
    const plain = (): Promise<Obstacle | undefined> => this.launch(networkPod(this.run, role, node), starting);
    if (role === "twin" || !this.home) return plain();

    if (!this.refusesHostPorts) {
      const obstacle = await this.launch(networkPod(this.run, role, node, hostPort), starting);
      // Without a host port the other paths can still be checked, and that one fails.
      if (obstacle?.kind !== "refused") return obstacle && hostPortSetUp.test(obstacle.reason) ? plain() : obstacle;
      this.refusesHostPorts = true;
    }
    const portPod = networkPod(this.run, "port", node, hostPort, this.home);
    return (await allFinished([plain(), this.launch(portPod, starting)]))[0];
  }

  /** A server that exits gets a second try with another port, since something on the host may hold the first. */
  async startHost(
    node: string,
    home: HostPodOptions,
    starting: StartOptions,
    work?: HostPodWork,
  ): Promise<Obstacle | undefined> {
    const launch = (): Promise<Obstacle | undefined> =>
      this.launch(hostPod(this.run, home, node, work?.extras), starting, work?.isDone);
    const obstacle = await launch();
    return obstacle?.container === serverContainer && obstacle.hasExited ? launch() : obstacle;
  }

  /** Puts a pod behind the probe's Services, or takes it away from them. */
  async setEndpoint({ metadata }: V1Pod, isEndpoint: boolean): Promise<void> {
    const patch = { metadata: { labels: { [labels.probeEndpoint]: isEndpoint ? "true" : null } } };
    await unlessStatus(this.context.api.merge(paths.pods(metadata?.namespace, metadata?.name), patch), 404);
  }

  /** Removes the run's pods, and its other objects too. */
  async close(): Promise<void> {
    const query = temporaryQuery(this.run);
    await allFinished([...this.lists.keys()].map((namespace) => removeSelected(this.context.api, namespace, query)));
    await this.awaitReleased(() => [...this.lists.values()].every(({ items }) => items.length === 0));
  }

  private byNodeAndRole(): Map<string, V1Pod> {
    const lists = [...this.lists.values()].map(({ items }) => items);
    if (!this.index?.of.every((items, position) => items === lists[position])) {
      const pods = lists.flat().filter((pod) => isServing(pod) && !this.deleted.has(pod.metadata?.name));
      this.index = { of: lists, pods: new Map(pods.map((pod) => [nodeAndRoleOf(pod), pod])) };
    }
    return this.index.pods;
  }

  private freeHostPort(node: string): number {
    const used = (["pod", "new", "port"] as const).map((role) => hostPortIn(this.on(node, role) ?? {}));
    const port = drawPort("hostPort");
    return used.includes(port) ? this.freeHostPort(node) : port;
  }

  private live({ metadata }: V1Pod): V1Pod | undefined {
    return this.lists.get(metadata?.namespace ?? "")?.get(metadata?.name ?? "");
  }

  private async remove(pod: V1Pod | undefined): Promise<void> {
    if (!pod) return;
    this.deleted.add(pod.metadata?.name);
    this.index = undefined;
    await this.context.api.delete(paths.pods(pod.metadata?.namespace, pod.metadata?.name));
    await this.awaitReleased(() => !this.live(pod));
  }

  /** What comes next may restart the agent, which would then never hear that these pods have gone. */
  private async awaitReleased(areGone: () => boolean): Promise<void> {
    if (!this.run.needsGrace) return;
    const wait = { timeoutMs: graceMs, signal: new AbortController().signal };
    await waitFor(() => this.context.signal.aborted || areGone(), wait);
  }

  private async launch(
    wanted: V1Pod,
    { timeoutMs, signal, after }: StartOptions,
    isDone: HostPodWork["isDone"] = () => true,
  ): Promise<Obstacle | undefined> {
    const { api } = this.context;
    const { namespace = "", name } = wanted.metadata ?? {};
    let created: V1Pod;
    try {
      created = await api.apply(paths.pods(namespace, name), wanted);
    } catch (error) {
      if (asBlocked(namespace, error) === error) throw error;
      return { kind: "refused", reason: (error as Error).message };
    }

    const current = (): V1Pod => this.live(wanted) ?? created;
    const unfinished = (): V1ContainerStatus[] =>
      (current().status?.containerStatuses ?? []).filter((each) => each.name === serverContainer || !isDone(each));
    const hasStarted = (): boolean => isServing(current()) && unfinished().length === 1;
    const errorOf = (container: V1ContainerStatus): ReturnType<PodErrorWatch["errorOf"]> =>
      this.errors.errorOf({ ...current(), status: { containerStatuses: [container] } });
    const hasStartedOrFailed = (): boolean => hasStarted() || wasRejected(current()) || unfinished().some(errorOf);
    await after?.catch(() => undefined);
    await waitFor(hasStartedOrFailed, { timeoutMs, signal });
    if (hasStarted()) return undefined;

    const pod = current();
    const failed = wasRejected(pod) ? undefined : unfinished().find(errorOf);
    const late = { description: pod.status?.message ?? `it has not started after ${timeoutMs / 1000} s` };
    const reason = await explain(api, pod, (failed && errorOf(failed)) ?? late);
    await this.remove(pod);
    if (failed) {
      return { kind: "container", reason, container: failed.name, hasExited: failed.state?.terminated !== undefined };
    }
    return { kind: networkSetUp.test(reason) ? "network" : "unavailable", reason };
  }
}
