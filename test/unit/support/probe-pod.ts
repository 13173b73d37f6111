// A probe pod's scripts, run in a folder and on loopback.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync, readlinkSync } from "node:fs";
import { type AddressInfo, createServer, type Socket } from "node:net";
import { expect, onTestFinished, vi } from "vitest";
import type { Api } from "../../../cluster/api/client";
import { networkPod } from "../../../cluster/probe/objects";
import { type Request, Shells } from "../../../cluster/probe/shells";
import { asKubeletRunsIt, type Sandbox } from "./files";
import { probeSettings } from "./traffic";

export const loopback = "127.0.0.1";
export const pod = networkPod({ ...probeSettings, id: "00c0de" }, "pod", "n1");
export const patiently = { timeout: 20_000 };

/** httpd leaves its parent and its process group, so what a test has started is known by its working folder. */
function endProcessesIn({ root }: Sandbox) {
  for (const id of readdirSync("/proc").map(Number).filter(Boolean)) {
    try {
      if (`${readlinkSync(`/proc/${id}/cwd`)}/`.startsWith(`${root}/`)) process.kill(id, "SIGKILL");
    } catch {
      // The process has ended, or is another user's.
    }
  }
}

export async function listening(serve: (socket: Socket) => void = () => undefined) {
  const server = createServer((socket) => serve(socket.on("error", () => undefined)));
  await once(server.listen(0, loopback), "listening");
  onTestFinished(() => void server.close());
  return { server, port: (server.address() as AddressInfo).port };
}

export async function freePorts(count: number) {
  const taken = await Promise.all(Array.from({ length: count }, () => listening()));
  for (const { server } of taken) server.close();
  return taken.map(({ port }) => port);
}

/** A probe pod in a folder. With `busybox` the pod has no other programs. */
export function podIn(box: Sandbox, programs: "busybox" | "stubs" = "busybox") {
  if (programs === "busybox") {
    mkdirSync(box.path("bin"));
    expect(spawnSync("busybox", ["--install", "-s", box.path("bin")]).status).toBe(0);
  }
  const env = { PATH: box.path("bin") + (programs === "busybox" ? "" : `:${process.env.PATH}`) };
  onTestFinished(() => endProcessesIn(box));
  const start = ([program, ...args]: readonly string[]) => spawn(program!, args, { cwd: box.root, env });
  const exec: Api["exec"] = (_path, _container, command) => {
    const { stdin, stdout } = start(command.with(-1, box.root));
    const status = Promise.resolve(undefined);
    return Promise.resolve({ output: stdout, status, write: (input) => stdin.write(input), close: () => stdin.end() });
  };
  const shells = new Shells({ exec } as Api);
  const ask = (...request: Request) => shells.ask(pod, ...request);
  async function serve(count = 1) {
    const ports = await freePorts(count);
    const endpoints = ports.map((port) => `${loopback}:${port}`);
    start([...asKubeletRunsIt(pod.spec!.containers[0]!.command).slice(0, 4), box.path("www"), "pod-1", ...endpoints]);
    // The first port opens last.
    await vi.waitUntil(() => ask("who", endpoints[0]!), patiently);
    return { endpoints, port: ports[0]! };
  }
  return { shells, ask, serve };
}
