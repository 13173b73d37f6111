import type { V1Pod } from "@kubernetes/client-node";
import type { LiveAgent } from "./agents";
import { LiveList } from "./api/live-list";
import { paths, selectorOf } from "./api/paths";
import { annotations } from "./marks";
import { explain, isBackingOff, isReady, TroubleWatch } from "./pod-trouble";
import type { StepContext } from "./steps/context";
import { waitFor } from "./waiting";

/** One agent's pods, node by node. */
export class AgentPods {
  private readonly troubles = new TroubleWatch();
  /** Deleted by this step, which the watch may not show yet. */
  private readonly deleted = new Set<string | undefined>();

  private index: { of: readonly V1Pod[]; byNode: Map<string | undefined, V1Pod> } | undefined;

  private constructor(
    private readonly context: StepContext,
    readonly agent: LiveAgent,
    private readonly pods: LiveList<V1Pod>,
  ) {}

  static async follow(context: StepContext, agent: LiveAgent): Promise<AgentPods> {
    const { metadata, spec } = agent.daemonSet;
    const query = { labelSelector: selectorOf(spec?.selector.matchLabels ?? {}) };
    return new AgentPods(
      context,
      agent,
      await LiveList.follow(context.api, paths.pods(metadata?.namespace), query, context.signal),
    );
  }

  /** The pods that were made from another template than the DaemonSet has now. */
  get outdated(): V1Pod[] {
    const wanted = this.agent.daemonSet.spec?.template.metadata?.annotations?.[annotations.revision];
    return this.pods.items.filter(
      (pod) => this.isLive(pod) && pod.metadata?.annotations?.[annotations.revision] !== wanted,
    );
  }

  async delete({ metadata }: V1Pod): Promise<void> {
    this.deleted.add(metadata?.uid);
    await this.context.api.delete(paths.pods(metadata?.namespace, metadata?.name));
  }

  /** Gives a pod that is not running anyway a fresh start, in case whatever stopped it has been mended. */
  async retryIfStuck(node: string): Promise<void> {
    const pod = this.on(node);
    if (pod && isBackingOff(pod)) await this.delete(pod);
  }

  /** Waits until the node's pod is Ready. Returns what went wrong, if anything did. */
  async awaitReady(node: string, timeoutMs: number): Promise<string | undefined> {
    const { api, signal } = this.context;
    const outcome = await waitFor(
      () => {
        const pod = this.on(node);
        return pod && (isReady(pod) ? "ready" : this.troubles.troubleOf(pod));
      },
      { timeoutMs, signal },
    );
    if (outcome === "ready") return undefined;
    const pod = this.on(node);
    if (!pod) return `${this.agent.name} has no pod there after ${timeoutMs / 1000} s`;
    return `${this.agent.name}: ${await explain(api, pod, outcome ?? { description: `not Ready after ${timeoutMs / 1000} s` })}`;
  }

  private on(node: string): V1Pod | undefined {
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

  private isLive({ metadata }: V1Pod): boolean {
    const owned = metadata?.ownerReferences?.some(({ uid }) => uid === this.agent.daemonSet.metadata?.uid) ?? false;
    return owned && !metadata?.deletionTimestamp && !this.deleted.has(metadata?.uid);
  }
}
