import { setTimeout as sleep } from "node:timers/promises";
import type { KubernetesObject } from "@kubernetes/client-node";
import { announceChange } from "../waiting";
import type { Api } from "./client";
import { hasStatus, backoffMs, type Query } from "./transport";

/** `managedFields` is half of a pod's size, and no reader of a LiveList needs it. */
function withoutManagedFields<T extends KubernetesObject>(object: T): T {
  delete object.metadata?.managedFields;
  return object;
}

/** A collection kept current by one watch, so that waiting on many objects takes no more requests than on one. */
export class LiveList<T> {
  private objects = new Map<string, T>();
  private snapshot: readonly T[] | undefined;
  /** Where the next watch begins. Unset if the collection must be listed first. */
  private resourceVersion: string | undefined;

  private constructor(
    private readonly api: Api,
    private readonly path: string,
    private readonly query: Query,
    private readonly keep: (object: KubernetesObject) => T,
  ) {}

  /** Follows the collection until `signal` aborts. Names must be unique in it. */
  static follow<T extends KubernetesObject>(
    api: Api,
    path: string,
    query: Query,
    signal: AbortSignal,
  ): Promise<LiveList<T>> {
    return LiveList.followAs(api, path, query, signal, (object) => withoutManagedFields(object as T));
  }

  /** Like `follow`, holding only what `keep` makes of each object. */
  static async followAs<T>(
    api: Api,
    path: string,
    query: Query,
    signal: AbortSignal,
    keep: (object: KubernetesObject) => T,
  ): Promise<LiveList<T>> {
    const list = new LiveList(api, path, query, keep);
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
    const entryOf = (object: KubernetesObject): [string, T] => [object.metadata?.name ?? "", this.keep(object)];
    const { items, resourceVersion } = await this.api.listAs(this.path, this.query, entryOf);
    this.objects = new Map(items);
    this.snapshot = undefined;
    announceChange();
    return (this.resourceVersion = resourceVersion);
  }

  private applyEvent(type: string, object: KubernetesObject): void {
    this.resourceVersion = object.metadata?.resourceVersion;
    if (type === "BOOKMARK") return;
    this.snapshot = undefined;
    if (type === "DELETED") this.objects.delete(object.metadata?.name ?? "");
    else this.objects.set(object.metadata?.name ?? "", this.keep(object));
    announceChange();
  }

  /** Retries for ever. Each reader of the list has its own deadline, which covers a server that stays unreachable. */
  private async keepCurrent(signal: AbortSignal): Promise<void> {
    let failures = 0;
    while (!signal.aborted) {
      let lastError: unknown;
      try {
        const query = { ...this.query, resourceVersion: this.resourceVersion ?? (await this.reload()) };
        for await (const { type, object } of this.api.watch<KubernetesObject>(this.path, query, signal)) {
          this.applyEvent(type, object);
          failures = 0;
        }
      } catch (error) {
        lastError = error;
        // After a lost connection or a busy server the resourceVersion is still valid, and a list would only add load.
        if (!hasStatus(error, 0, 429, 502, 503)) this.resourceVersion = undefined;
      }
      await sleep(backoffMs(lastError, ++failures), undefined, { ref: false });
    }
  }
}
