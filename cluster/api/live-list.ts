import { setTimeout as sleep } from "node:timers/promises";
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api, Query } from "./client";

const reconnectMs = 500;

/** A collection kept current by one watch, so that waiting on many objects costs no more requests than waiting on one. */
export class LiveList<T extends KubernetesObject> {
  private objects = new Map<string, T>();
  private snapshot: readonly T[] | undefined;
  private resourceVersion: string | undefined;

  private constructor(
    private readonly api: Api,
    private readonly path: string,
    private readonly query: Query,
  ) {}

  /** Follows the collection until `signal` aborts. Names must be unique in it. */
  static async follow<T extends KubernetesObject>(
    api: Api,
    path: string,
    query: Query,
    signal: AbortSignal,
  ): Promise<LiveList<T>> {
    const list = new LiveList<T>(api, path, query);
    await list.reload();
    void list.keepCurrent(signal);
    return list;
  }

  /** The same array until something changes. */
  get items(): readonly T[] {
    return (this.snapshot ??= [...this.objects.values()]);
  }

  get(name: string): T | undefined {
    return this.objects.get(name);
  }

  private async reload(): Promise<string> {
    const { items, resourceVersion } = await this.api.list<T>(this.path, this.query);
    this.objects = new Map(items.map((item) => [item.metadata?.name ?? "", item]));
    this.snapshot = undefined;
    return (this.resourceVersion = resourceVersion);
  }

  private async keepCurrent(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      try {
        const resourceVersion = this.resourceVersion ?? (await this.reload());
        for await (const { type, object } of this.api.watch<T>(this.path, { ...this.query, resourceVersion }, signal)) {
          // An error event, such as an expired version, carries no version: the next round lists again.
          this.resourceVersion = object.metadata?.resourceVersion;
          if (type === "ERROR") break;
          this.snapshot = undefined;
          if (type === "DELETED") this.objects.delete(object.metadata?.name ?? "");
          else if (type !== "BOOKMARK") this.objects.set(object.metadata?.name ?? "", object);
        }
      } catch {
        // Whoever waits on this list has a deadline, which covers a server that stays away.
        this.resourceVersion = undefined;
      }
      await sleep(reconnectMs, undefined, { ref: false });
    }
  }
}
