import http, { type IncomingMessage } from "node:http";
import https from "node:https";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import type { V1Status } from "@kubernetes/client-node";
import { Failure, messageOf } from "../failure";
import { fieldManager } from "../marks";
import { type Credentials, credentialsFor } from "./credentials";
import { type Access, type Chosen, loadKubeconfig } from "./kubeconfig";

export type Query = Readonly<Record<string, string>>;

interface Request {
  readonly method: "GET" | "POST" | "PUT" | "PATCH" | "DELETE";
  readonly path: string;
  readonly query?: Query | undefined;
  readonly body?: unknown;
  readonly contentType?: string;
  readonly signal?: AbortSignal;
  readonly silenceMs?: number;
}

export interface List<T> {
  readonly items: T[];
  readonly resourceVersion: string;
}

export interface WatchEvent<T> {
  readonly type: "ADDED" | "MODIFIED" | "DELETED" | "BOOKMARK" | "ERROR";
  readonly object: T;
}

export class ApiError extends Failure {
  constructor(
    /** The HTTP status, or 0 when the server never answered. */
    readonly status: number,
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): error is ApiError {
  return error instanceof ApiError && statuses.includes(error.status);
}

const transientStatuses = [0, 429, 500, 502, 503, 504];
const pageSize = 500;
const answerMs = 15_000;
const watchSeconds = 60;

async function errorFrom(response: IncomingMessage): Promise<ApiError> {
  const status = response.statusCode ?? 0;
  let message = `the server answered ${status} ${response.statusMessage ?? ""}`;
  try {
    const said = JSON.parse(await text(response)) as V1Status;
    const budgets = said.details?.causes?.filter(({ reason }) => reason === "DisruptionBudget") ?? [];
    message = budgets[0]?.message ?? said.message ?? message;
  } catch {
    // A proxy's error page says no more than its status.
  }
  return new ApiError(status, message, Number(response.headers["retry-after"]) * 1000 || undefined);
}

/**
 * The Kubernetes API as plain JSON. The official client's generated methods are not used
 * because they neither page nor retry, and drop the fields that their version does not know.
 */
export class Api {
  /** How far the server's clock is ahead of ours. */
  private clockOffsetMs = 0;
  private readonly pool = new https.Agent({ keepAlive: true });

  private constructor(
    private readonly chosen: Chosen,
    private readonly credentials: Credentials,
    private readonly patienceMs: number,
  ) {}

  /** @param patienceMs How long to keep retrying a request that fails for a passing reason. */
  static async connect(access: Access, patienceMs: number): Promise<Api> {
    const chosen = await loadKubeconfig(access);
    return new Api(chosen, await credentialsFor(chosen.cluster, chosen.user), patienceMs);
  }

  get server(): string {
    return this.chosen.cluster.server;
  }

  get context(): string {
    return this.chosen.context;
  }

  serverTime(): number {
    return Date.now() + this.clockOffsetMs;
  }

  get<T>(path: string): Promise<T> {
    return this.json({ method: "GET", path });
  }

  /** Like `get`, for an object that may not exist. */
  async find<T>(path: string): Promise<T | undefined> {
    try {
      return await this.get<T>(path);
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  getText(path: string, query: Query): Promise<string> {
    return this.send({ method: "GET", path, query });
  }

  async list<T>(path: string, query: Query = {}): Promise<List<T>> {
    interface Page {
      items: T[] | null;
      metadata: { resourceVersion: string; continue?: string };
    }
    const items: T[] = [];
    let next: Query = {};
    for (;;) {
      const page = await this.json<Page>({
        method: "GET",
        path,
        query: { ...query, ...next, limit: String(pageSize) },
      });
      items.push(...(page.items ?? []));
      if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
      next = { continue: page.metadata.continue };
    }
  }

  /** Yields events until the server ends the watch, which it does every minute. */
  async *watch<T>(path: string, query: Query, signal: AbortSignal): AsyncGenerator<WatchEvent<T>> {
    const watching = { ...query, watch: "true", allowWatchBookmarks: "true", timeoutSeconds: String(watchSeconds) };
    const input = await this.open({
      method: "GET",
      path,
      query: watching,
      signal,
      silenceMs: watchSeconds * 1000 + answerMs,
    });
    try {
      for await (const line of createInterface({ input })) yield JSON.parse(line) as WatchEvent<T>;
    } finally {
      input.destroy();
    }
  }

  create<T extends object>(collection: string, object: T): Promise<T> {
    return this.json({ method: "POST", path: collection, query: { fieldManager }, body: object });
  }

  /** Posts once, for a request whose refusal is an answer and no passing fault. */
  async ask(path: string, body: object): Promise<void> {
    (await this.open({ method: "POST", path, body })).resume();
  }

  /** Fails with 409 if the object has changed since the `resourceVersion` that it carries. */
  replace<T extends object>(path: string, object: T): Promise<T> {
    return this.json({ method: "PUT", path, query: { fieldManager }, body: object });
  }

  /** Forced server-side apply. */
  apply<T extends object>(path: string, object: T): Promise<T> {
    const query = { fieldManager, force: "true" };
    return this.json({ method: "PATCH", path, query, body: object, contentType: "application/apply-patch+yaml" });
  }

  merge<T>(path: string, patch: object): Promise<T> {
    const contentType = "application/merge-patch+json";
    return this.json({ method: "PATCH", path, query: { fieldManager }, body: patch, contentType });
  }

  /** Deletes an object, or what a query selects in a collection. What is already gone is no error. */
  async delete(path: string, query?: Query, preconditions?: { uid?: string; resourceVersion?: string }): Promise<void> {
    try {
      await this.send({ method: "DELETE", path, query, body: preconditions && { preconditions } });
    } catch (error) {
      if (!hasStatus(error, 404)) throw error;
    }
  }

  private async json<T>(request: Request): Promise<T> {
    const body = await this.send(request);
    try {
      return JSON.parse(body) as T;
    } catch {
      throw new Failure(`${this.server} does not answer like a Kubernetes API server.`);
    }
  }

  private async send(request: Request): Promise<string> {
    const deadline = Date.now() + this.patienceMs;
    for (let pauseMs = 100; ; pauseMs = Math.min(pauseMs * 2, 2000)) {
      try {
        const response = await this.open(request);
        return await text(response).catch((error: unknown) => Promise.reject(this.unanswered(error)));
      } catch (error) {
        if (!hasStatus(error, ...transientStatuses) || Date.now() > deadline) throw error;
        await sleep(error.retryAfterMs ?? pauseMs);
      }
    }
  }

  private async open({
    method,
    path,
    query,
    body,
    contentType,
    signal,
    silenceMs = answerMs,
  }: Request): Promise<IncomingMessage> {
    const payload = body === undefined ? "" : JSON.stringify(body);
    const headers = {
      "content-type": contentType ?? "application/json",
      "content-length": Buffer.byteLength(payload),
      "user-agent": "weft",
    };
    const options: https.RequestOptions = { method, headers, timeout: silenceMs, ...(signal && { signal }) };
    let url: URL;
    try {
      url = new URL(`${this.server.replace(/\/$/, "")}${path}?${new URLSearchParams(query).toString()}`);
      // Asked on every request, so that a credential plugin can renew a token during a long step.
      await this.credentials(options);
    } catch (error) {
      throw new Failure(`Context "${this.context}" cannot be used: ${messageOf(error)}`);
    }
    const secure = url.protocol === "https:";
    if (secure && !this.chosen.cluster.proxyUrl) options.agent = this.pool;

    const response = await new Promise<IncomingMessage>((resolve, reject) => {
      const request = (secure ? https : http).request(url, options, resolve);
      request.on("timeout", () => request.destroy(new Error(`no answer in ${silenceMs / 1000} s`)));
      request.on("error", reject).end(payload);
    }).catch((error: unknown) => Promise.reject(this.unanswered(error)));

    this.clockOffsetMs = Date.parse(response.headers.date ?? "") - Date.now() || 0;
    if ((response.statusCode ?? 0) >= 300) throw await errorFrom(response);
    return response;
  }

  private unanswered(error: unknown): ApiError {
    return new ApiError(0, `${this.server} cannot be reached: ${messageOf(error)}`);
  }
}

const conflictAttempts = 10;

/** Repeats a read-then-write that another writer got ahead of. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!hasStatus(error, 409) || attempts === conflictAttempts) throw error;
    }
  }
}
