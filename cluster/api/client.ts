import type { Socket } from "node:net";
import { createInterface } from "node:readline";
import type { KubernetesObject, V1Status } from "@kubernetes/client-node";
import { Failure } from "../failure";
import { fieldManager } from "../names";
import type { Issuer } from "./credential-plugin";
import { credentialsFor } from "./credentials";
import { type Process, startProcess } from "./exec";
import { type Access, loadKubeconfig, type SelectedContext } from "./kubeconfig";
import { responseMs, ApiError, hasStatus, type Query, type Request, Transport } from "./transport";

export { ApiError, hasStatus, type Query };

interface List<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

interface Page {
  readonly items: KubernetesObject[] | null;
  readonly metadata: {
    readonly resourceVersion: string;
    readonly continue?: string;
    readonly remainingItemCount?: number;
  };
}

interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK";
  readonly object: T;
}

const pageSize = 500;
const listAttempts = 3;
const watchSeconds = 60;

/**
 * The Kubernetes API as plain JSON. The official client's generated methods are not used
 * because they neither page nor retry, and drop the fields that their version does not know.
 */
export class Api {
  private constructor(private readonly transport: Transport) {}

  /**
   * @param retryMs How long to retry a request after transient errors.
   * @param issuer Runs the kubeconfig's credential plugin, if that may not use this process's streams.
   */
  static connect(access: Access, retryMs: number, issuer?: Issuer): Promise<Api> {
    return new Promise((resolve) => {
      const selected = loadKubeconfig(access);
      resolve(new Api(new Transport(selected, credentialsFor(selected, issuer), retryMs)));
    });
  }

  get selected(): SelectedContext {
    return this.transport.selected;
  }

  get server(): string {
    return this.transport.selected.cluster.server;
  }

  get context(): string {
    return this.transport.selected.context;
  }

  serverTime(): number {
    return Date.now() + this.transport.clockOffsetMs;
  }

  /** A connection to another API server through the proxy, if the way to this one and to that leads through it. */
  tunnelTo(endpoint: string, timeoutMs: number): Promise<Socket | undefined> {
    return this.transport.tunnelTo(endpoint, timeoutMs);
  }

  get<T>(path: string): Promise<T> {
    return this.json({ method: "GET", path });
  }

  /** Like `get`, for an object that may not exist. */
  find<T>(path: string): Promise<T | undefined> {
    return unlessStatus(this.get<T>(path), 404);
  }

  getText(path: string, query: Query): Promise<string> {
    return this.transport.send({ method: "GET", path, query });
  }

  list<T>(path: string, query: Query = {}): Promise<List<T>> {
    return this.listAs(path, query, (item) => item as T);
  }

  /** Counts a collection's objects, and downloads only one of them. With a selector the count stops at 1. */
  async count(path: string, query: Query = {}): Promise<number> {
    const { items, metadata } = await this.json<Page>({ method: "GET", path, query: { ...query, limit: "1" } });
    return (items?.length ?? 0) + (metadata.remainingItemCount ?? 0);
  }

  /** Holds only what `keep` makes of each object, so that a large collection is in memory a page at a time. */
  listAs<Kept>(path: string, query: Query, keep: (item: KubernetesObject) => Kept): Promise<List<Kept>> {
    // A continue token expires. The list then starts again, since resuming from a newer snapshot would miss changes.
    return retryOn(410, listAttempts, async () => {
      const items: Kept[] = [];
      let next: Query = {};
      for (;;) {
        const paged = { ...query, ...next, limit: String(pageSize) };
        const page = await this.json<Page>({ method: "GET", path, query: paged });
        for (const item of page.items ?? []) items.push(keep(item));
        if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
        next = { continue: page.metadata.continue };
      }
    });
  }

  /** Yields events until the server ends the watch, which it does every minute. An error event is thrown. */
  async *watch<T>(path: string, query: Query, signal: AbortSignal): AsyncGenerator<WatchEvent<T>> {
    const watching = { ...query, watch: "true", allowWatchBookmarks: "true", timeoutSeconds: String(watchSeconds) };
    for await (const line of this.follow(path, watching, signal)) {
      const event = this.parseEvent<T>(line);
      if (event.type === "ERROR") {
        const { code = 500, message = "the watch failed", details } = event.object;
        throw new ApiError(code, message, details?.retryAfterSeconds && details.retryAfterSeconds * 1000);
      }
      yield event;
    }
  }

  /** Streams the response line by line, without retries. */
  async *follow(path: string, query: Query, signal: AbortSignal): AsyncGenerator<string> {
    const silenceMs = watchSeconds * 1000 + responseMs;
    const input = await this.transport.open({ method: "GET", path, query, signal, silenceMs });
    try {
      yield* createInterface({ input });
    } catch (error) {
      throw this.transport.unanswered(error);
    } finally {
      input.destroy();
    }
  }

  /** Starts a command in a container, as `kubectl exec` does. */
  exec(podPath: string, container: string, command: readonly string[]): Promise<Process> {
    return startProcess(this.transport, podPath, container, command);
  }

  create<T extends object>(collection: string, object: T): Promise<T> {
    return this.json({ method: "POST", path: collection, query: { fieldManager }, body: object });
  }

  /** Posts without retries, for a request such as an eviction, whose 429 is a result and no transient error. */
  async ask(path: string, body: object): Promise<void> {
    (await this.transport.open({ method: "POST", path, body })).resume();
  }

  /** Fails with 409 if the object has changed since the `resourceVersion` that it carries. */
  replace<T extends object>(path: string, object: T): Promise<T> {
    return this.json({ method: "PUT", path, query: { fieldManager }, body: object });
  }

  /** Forced server-side apply. */
  apply<T extends object>(path: string, object: T): Promise<T> {
    const query = { fieldManager, force: "true" };
    const headers = { "content-type": "application/apply-patch+yaml" };
    return this.json({ method: "PATCH", path, query, body: object, headers });
  }

  merge<T>(path: string, patch: object): Promise<T> {
    const headers = { "content-type": "application/merge-patch+json" };
    return this.json({ method: "PATCH", path, query: { fieldManager }, body: patch, headers });
  }

  /** Like `merge`, for a large object: the server answers with its metadata alone. */
  mergeBriefly(path: string, patch: object): Promise<KubernetesObject> {
    const accept = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1";
    const headers = { "content-type": "application/merge-patch+json", accept };
    return this.json({ method: "PATCH", path, query: { fieldManager }, body: patch, headers });
  }

  /** Deletes an object, or what a query selects in a collection. What is already gone is no error. */
  async delete(path: string, query?: Query, preconditions?: { uid?: string; resourceVersion?: string }): Promise<void> {
    const body = preconditions && { preconditions };
    await unlessStatus(this.transport.send({ method: "DELETE", path, query, body }), 404);
  }

  private parseEvent<T>(line: string): WatchEvent<T> | { type: "ERROR"; object: V1Status } {
    try {
      return JSON.parse(line) as WatchEvent<T>;
    } catch (error) {
      // The stream was cut in the middle of a line.
      throw this.transport.unanswered(error);
    }
  }

  private async json<T>(request: Request): Promise<T> {
    const body = await this.transport.send(request);
    try {
      return JSON.parse(body) as T;
    } catch {
      throw new Failure(`${this.server} does not answer like a Kubernetes API server.`);
    }
  }
}

async function retryOn<T>(status: number, maxAttempts: number, attempt: () => Promise<T>): Promise<T> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasStatus(error, status) || attempts === maxAttempts) throw error;
    }
  }
}

const conflictAttempts = 10;

/** Repeats a read-modify-write that fails with 409 Conflict. */
export function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  return retryOn(409, conflictAttempts, attempt);
}

/** The request's result, or `undefined` if it fails with one of these statuses. */
export async function unlessStatus<T>(request: Promise<T>, ...statuses: number[]): Promise<T | undefined> {
  try {
    return await request;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

/** Turns a 403 into a value, for a read that restricted credentials may not be allowed. */
export async function unlessForbidden<T>(reading: Promise<T>): Promise<T | "forbidden"> {
  try {
    return await reading;
  } catch (error) {
    if (hasStatus(error, 403)) return "forbidden";
    throw error;
  }
}

/** What every step works with. */
export interface StepContext {
  readonly api: Api;
  /** Aborts when the step must stop. The step then starts nothing new, and cleans up. */
  readonly signal: AbortSignal;
  /** Shows a line of progress beside the step in `pulumi up`. */
  readonly report: (line: string) => void;
}
