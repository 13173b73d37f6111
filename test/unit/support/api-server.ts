import { once, setMaxListeners } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { type WebSocket, WebSocketServer } from "ws";
import { Api } from "../../../cluster/api/client";

export interface Seen {
  method: string;
  path: string;
  query: Record<string, string>;
  body: any;
}

export function kubeconfigFor(server: string, name = "test") {
  return JSON.stringify({
    "current-context": name,
    contexts: [{ name, context: { cluster: name, user: name } }],
    clusters: [{ name, cluster: { server, "insecure-skip-tls-verify": true } }],
    users: [{ name, user: { token: "very-secret-token" } }],
  });
}

export interface Exec {
  pod: string;
  container: string;
  command: string[];
}

/** A message of the exec protocol. Stream 0 is the input, 1 the output, 2 the errors, and 3 the status. */
export const onStream = (stream: number, data: string) => Buffer.concat([Buffer.of(stream), Buffer.from(data)]);

/**
 * Serves on loopback for the current test. `answer` returns JSON, a status, or `response` if it writes the response itself.
 * `exec` returns a status, or what to do with the socket.
 */
export async function serveApi(
  answer: (request: Seen, response: ServerResponse) => unknown,
  exec: (request: Exec) => number | ((socket: WebSocket) => void) = () => 404,
) {
  const requests: Seen[] = [];
  const server = createServer((request, response) => {
    void text(request).then((body) => {
      const url = new URL(request.url!, "http://localhost");
      const seen = {
        method: request.method!,
        path: url.pathname,
        query: Object.fromEntries(url.searchParams),
        body: body && JSON.parse(body),
      };
      requests.push(seen);
      const reply = answer(seen, response) ?? 404;
      if (typeof reply === "number") response.writeHead(reply).end(JSON.stringify({ message: `status ${reply}` }));
      else if (reply !== response) response.end(JSON.stringify(reply));
    });
  });
  const execs: Exec[] = [];
  const sockets = new WebSocketServer({ noServer: true });
  server.on("upgrade", (request, socket, head) => {
    const { pathname, searchParams: query } = new URL(request.url!, "http://localhost");
    const protocol = request.headers["sec-websocket-protocol"];
    const pod = pathname.replace(/\/exec$/, "");
    execs.push({ pod, container: query.get("container")!, command: query.getAll("command") });
    const isValid = protocol === "v4.channel.k8s.io" && pod !== pathname && query.has("stdin") && query.has("stdout");
    const reply = isValid ? exec(execs.at(-1)!) : 400;
    socket.on("error", () => undefined);
    if (typeof reply !== "number") sockets.handleUpgrade(request, socket, head, reply);
    else socket.end(`HTTP/1.1 ${reply} No\r\nConnection: close\r\n\r\n{"message": "status ${reply}"}`);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = new AbortController();
  // One test may stand for several steps, each with its watches.
  setMaxListeners(100, stop.signal);
  onTestFinished(() => {
    stop.abort();
    for (const socket of sockets.clients) socket.terminate();
    server.close().closeAllConnections();
  });
  const kubeconfig = kubeconfigFor(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const api = await Api.connect({ kubeconfig }, 1000);
  const reports: string[] = [];
  return {
    kubeconfig,
    requests,
    execs,
    reports,
    api,
    context: { api, signal: stop.signal, report: (line: string) => void reports.push(line) },
  };
}

export const listOf = (items: unknown[], metadata: object = {}) => ({
  items,
  metadata: { resourceVersion: "1", ...metadata },
});

/** One object, with the API server's optimistic concurrency. */
export function oneObject(initial?: any) {
  const store = {
    object: initial && { ...initial, metadata: { ...initial.metadata, resourceVersion: "1" } },
    answer: ({ method, query, body }: Seen): unknown => {
      if (query.labelSelector) return listOf([]);
      const version = store.object?.metadata.resourceVersion;
      if (method === "GET") return store.object;
      if (method === "POST" ? version : (body.preconditions ?? body.metadata).resourceVersion !== version) return 409;
      store.object =
        method === "DELETE"
          ? undefined
          : { ...body, metadata: { ...body.metadata, resourceVersion: `${version ?? ""}1` } };
      return store.object ?? {};
    },
  };
  return store;
}
