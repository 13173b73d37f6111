// An API server on loopback that speaks TLS, and answers who it takes the sender for.
import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { createServer, type ServerOptions } from "node:https";
import { type AddressInfo, connect, type Server, type Socket } from "node:net";
import type { Duplex } from "node:stream";
import { text } from "node:stream/consumers";
import { createServer as createTlsServer, type TLSSocket } from "node:tls";
import { onTestFinished } from "vitest";
import { WebSocketServer } from "ws";
import { Api } from "../../../cluster/api/client";
import { onStream } from "./api-server";
import { selfSigned } from "./certificates";
import { Sandbox } from "./files";

/** `api.localhost` is for proxies: unlike `localhost`, it is not exempt from them. */
export const serving = selfSigned("/CN=api", "subjectAltName=DNS:api.localhost,IP:127.0.0.1,IP:127.0.0.9");
export const admin = selfSigned("/CN=admin");

/** Listens for the current test, and returns the port. */
export async function listen(server: Server) {
  const sockets: Socket[] = [];
  server.on("connection", (socket) => sockets.push(socket.on("error", () => undefined)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** Joins a client to a port on loopback. */
export function splice(client: Duplex, port: number) {
  const onward = connect(port, "127.0.0.1").on("error", () => client.destroy());
  client.on("error", () => undefined).on("close", () => onward.destroy());
  client.pipe(onward).pipe(client);
}

/** The URL of the same server behind TLS. */
export async function withTls(server: string) {
  const front = createTlsServer(serving, (client) => splice(client, Number(new URL(server).port)));
  return `https://127.0.0.1:${await listen(front)}`;
}

export function configOf(cluster: object, user: object) {
  return JSON.stringify({
    "current-context": "it",
    contexts: [{ name: "it", context: { cluster: "it", user: "it" } }],
    clusters: [{ name: "it", cluster }],
    users: [{ name: "it", user }],
  });
}

export async function secureApi(tls: ServerOptions = serving) {
  const requests: IncomingMessage[] = [];
  const rejected = new Set<string>();
  const senderOf = (request: IncomingMessage) => {
    requests.push(request);
    const { socket, headers } = request;
    return (socket as TLSSocket).getPeerX509Certificate()?.subject ?? headers.authorization ?? "nobody";
  };
  const server = createServer({ ...tls, requestCert: true, rejectUnauthorized: false }, (request, response) => {
    const who = senderOf(request);
    if (rejected.has(who)) response.writeHead(401).end();
    else if (request.url!.includes("watch=")) response.write(`${JSON.stringify({ type: "ADDED", object: who })}\n`);
    else response.end(JSON.stringify(request.url!.includes("kube-system") ? { metadata: { uid: who } } : who));
  });
  server.on("upgrade", (request, socket, head) => {
    const who = senderOf(request);
    if (rejected.has(who)) return void socket.end("HTTP/1.1 401 No\r\nConnection: close\r\n\r\n");
    new WebSocketServer({ noServer: true }).handleUpgrade(request, socket, head, (exec) => {
      exec.send(onStream(1, who));
      exec.close();
    });
  });
  const port = await listen(server);
  const box = new Sandbox();
  box.write("ca.crt", serving.cert);
  const cluster = { server: `https://127.0.0.1:${port}`, "certificate-authority": "ca.crt" };
  const write = (user: object, changes: object = {}) => box.write("config", configOf({ ...cluster, ...changes }, user));
  const connect = (user: object, changes: object = {}) => Api.connect({ kubeconfig: write(user, changes) }, 0);
  return { port, box, cluster, requests, rejected, write, connect };
}

export const whoExecs = async (api: Api) => text((await api.exec("/pod", "it", ["id"])).output);

export async function whoWatches(api: Api) {
  for await (const { object } of api.watch("/", {}, new AbortController().signal)) return object;
  return undefined;
}

/** The sender of a request, of a watch and of an exec. */
export const whoEverywhere = async (api: Api) => [await api.get("/"), await whoWatches(api), await whoExecs(api)];

export const execVersion = "client.authentication.k8s.io/v1";

/** A user whose plugin issues `issued-1`, then `issued-2`. `before` may set `$more` to further fields of the status. */
export function countingPlugin(box: Sandbox, before = "", exec: object = {}) {
  box.write("runs");
  box.program(
    "login",
    `cd "$(dirname "$0")/.."; echo >>runs; run=$(($(wc -l <runs)))
${before}
echo "{\\"apiVersion\\": \\"${execVersion}\\", \\"status\\": {\\"token\\": \\"issued-$run\\"$more}}"`,
  );
  const user = { exec: { apiVersion: execVersion, command: "./bin/login", interactiveMode: "IfAvailable", ...exec } };
  return { user, runs: () => box.read("runs").length };
}
