import type { V1Pod } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import type { LiveAgent } from "../state/agents";
import { containersIn, hashOf, isOwnedBy, ownSelector } from "../state/daemon-set";
import { isReady } from "../state/placement";
import { waitFor } from "../waiting";
import { explain, isStuck, lastLines, PodErrorWatch } from "./pod-errors";

/** A crash loop shows sooner, by its exit status. This limit is for a pod whose readiness flaps without a crash. */
const flapsTolerated = 2;

/** One agent's pods, node by node. */
export class AgentPods {
  private readonly errors = new PodErrorWatch();
  /** The UIDs of the pods that this step has deleted, which the watch may still show. */
  private readonly deleted = new Set<string | undefined>();

  private index: { of: readonly V1Pod[]; byNode: Map<string | undefined, V1Pod> } | undefined;

  private constructor(
    private readonly context: StepContext,
    readonly agent: LiveAgent,
    private readonly pods: LiveList<V1Pod>,
  ) {}

  static async follow(context: StepContext, agent: LiveAgent): Promise<AgentPods> {
    const { daemonSet } = agent;
    const path = paths.pods(daemonSet.metadata?.namespace);
    const pods = await LiveList.follow<V1Pod>(context.api, path, ownSelector(daemonSet), context.signal);
    return new AgentPods(context, agent, pods);
  }

  /** The nodes that have a pod. */
  get nodes(): string[] {
    return this.pods.items.flatMap((pod) => (this.isLive(pod) && pod.spec?.nodeName) || []);
  }

  /** The template hash of the node's pod, if it has one. */
  hashOn(node: string): string | undefined {
    const pod = this.podOn(node);
    return pod && hashOf(pod);
  }

  isReadyOn(node: string): boolean {
    return isReady(this.podOn(node) ?? {});
  }

  async deleteOn(node: string): Promise<void> {
    const { metadata } = this.podOn(node) ?? {};
    if (!metadata) return;
    this.deleted.add(metadata.uid);
    try {
      await this.context.api.delete(paths.pods(metadata.namespace, metadata.name));
    } catch (error) {
      // The pod may still be there, and a rollback would wait in vain for its successor.
      this.deleted.delete(metadata.uid);
      throw error;
    }
  }

  /** Deletes a stuck pod, in case the cause has been fixed. */
  async retryIfStuck(node: string): Promise<void> {
    if (isStuck(this.podOn(node) ?? {})) await this.deleteOn(node);
  }

  hasErrorOn(node: string): boolean {
    return this.errors.errorOf(this.podOn(node) ?? {}) !== undefined;
  }

  /** Waits until the node's pod is Ready. Returns what went wrong, if anything did. */
  async awaitReady(node: string, timeoutMs: number, signal = this.context.signal): Promise<string | undefined> {
    const outcome = await waitFor(
      () => {
        const pod = this.podOn(node);
        return pod && (isReady(pod) ? "ready" : this.errors.errorOf(pod));
      },
      { timeoutMs, signal },
    );
    if (outcome === "ready") return undefined;
    const pod = this.podOn(node);
    if (!pod) return `${this.agent.name} has no pod there after ${timeoutMs / 1000} s`;
    const error = outcome ?? { description: `not Ready after ${timeoutMs / 1000} s` };
    return `${this.agent.name}: ${await explain(this.context.api, pod, error)}`;
  }

  imagesInUseOn(node: string): (string | undefined)[] {
    return this.isReadyOn(node) ? containersIn(this.podOn(node)).map(({ image }) => image) : [];
  }

  /** Whether every container has a readiness or startup probe, so that Ready means more than started. */
  reportsReadinessOn(node: string): boolean {
    return this.podOn(node)?.spec?.containers.every((each) => each.readinessProbe ?? each.startupProbe) ?? false;
  }

  /** Like `awaitReady`, but the pod must then stay Ready, with no restart, for `steadyMs`. */
  async awaitSteady(
    node: string,
    steadyMs: number,
    timeoutMs: number,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const podState = (): string => {
      const { metadata, status } = this.podOn(node) ?? {};
      return [metadata?.uid, this.isReadyOn(node), status?.containerStatuses?.map((each) => each.restartCount)].join();
    };
    for (let flaps = 0; flaps <= flapsTolerated; flaps++) {
      const error = await this.awaitReady(node, timeoutMs, signal);
      if (error !== undefined) return error;
      const before = podState();
      if (!(await waitFor(() => podState() !== before, { timeoutMs: steadyMs, signal }))) return undefined;
    }
    return `${this.agent.name} does not stay Ready for ${steadyMs / 1000} s`;
  }

  /** Waits until the node's pod has stopped, and not just been told to. */
  async awaitGone(node: string, timeoutMs: number): Promise<boolean> {
    const gone = (): boolean => !this.pods.items.some((pod) => pod.spec?.nodeName === node && this.isOwn(pod));
    return (await waitFor(gone, { timeoutMs, signal: this.context.signal })) ?? false;
  }

  /** Adds the end of a running container's log: of one that is not ready, or else of the main one. */
  async withLog(node: string, reason: string): Promise<string> {
    const pod = this.podOn(node);
    const running = pod?.status?.containerStatuses?.filter(({ state }) => state?.running) ?? [];
    const container =
      running.find(({ ready }) => !ready) ?? running.find(({ name }) => name === pod?.spec?.containers[0]?.name);
    if (!pod || !container) return reason;
    const log = await lastLines(this.context.api, pod, container.name);
    return `${reason}\nThe last lines of ${container.name} there:\n${log}`;
  }

  /** Waits until the node's pod logs a line that matches. Waits for ever if the log cannot be read. */
  async awaitLogged(node: string, pattern: RegExp, signal: AbortSignal): Promise<void> {
    const pod = await waitFor(() => this.isReadyOn(node) && this.podOn(node), { timeoutMs: Infinity, signal });
    const path = `${paths.pods(pod?.metadata?.namespace, pod?.metadata?.name)}/log`;
    const query = { container: pod?.spec?.containers[0]?.name ?? "", follow: "true" };
    try {
      for await (const line of this.context.api.follow(path, query, signal)) if (pattern.test(line)) return;
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
    }
    await waitFor(() => false, { timeoutMs: Infinity, signal, everyMs: 1000 });
  }

  private podOn(node: string): V1Pod | undefined {
    const { items } = this.pods;
    // Every waiting node asks many times a second.
    if (this.index?.of !== items) {
      this.index = {
        of: items,
        byNode: new Map(items.filter((pod) => this.isLive(pod)).map((pod) => [pod.spec?.nodeName, pod])),
      };
    }
    const pod = this.index.byNode.get(node);
    return pod && this.isLive(pod) ? pod : undefined;
  }

  /** Also matches the owner by name, since someone may recreate the DaemonSet during a step, which changes its UID. */
  private isOwn(pod: V1Pod): boolean {
    const { daemonSet } = this.agent;
    const owners = pod.metadata?.ownerReferences ?? [];
    return (
      isOwnedBy(daemonSet, pod) ||
      owners.some(({ kind, name }) => kind === "DaemonSet" && name === daemonSet.metadata?.name)
    );
  }

  private isLive(pod: V1Pod): boolean {
    return this.isOwn(pod) && !pod.metadata?.deletionTimestamp && !this.deleted.has(pod.metadata?.uid);
  }
}
