// probe.sh in the probe's pods. Starting a process in a container is slow, so each pod has one that takes all requests.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import type { Process } from "../api/exec";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { withoutComments } from "../scripts";
import { serverContainer } from "./objects";

/** probe.sh gives up on any request after three seconds, so a pod that takes this long is not listening. */
const silenceMs = 10_000;
/** Each shell holds a connection to the API server. */
const shellsKept = 256;

/** The pod could not be asked, which says nothing of the path that was to be checked. */
export class NoAnswer extends Failure {}

export type Request =
  | readonly [verb: "count" | "held"]
  | readonly [verb: "who" | "echo" | "route" | "address", target: string]
  | readonly [verb: "who", endpoint: string, count: number]
  | readonly [verb: "connect" | "hold", address: string, port: number]
  | readonly [verb: "resolve", address: string, resolvConf: string]
  | readonly [verb: "scheduler", port: number, table: string]
  | readonly [verb: "send", address: string, port: number, bytes: number];

/** Returns the words of the answer, or `undefined` if the request failed. */
export type Ask = (pod: V1Pod, ...request: Request) => Promise<string[] | undefined>;

class Shell {
  private serial = 0;
  private readonly waiting = new Map<string, (reply: string[] | NoAnswer) => void>();
  private readonly process: Promise<Process>;
  isClosed = false;

  constructor(api: Api, { metadata }: V1Pod) {
    const script = withoutComments(readFileSync(join(__dirname, "probe.sh"), "utf8"));
    const command = ["sh", "-c", script, "probe.sh", "/tmp"];
    this.process = api.exec(paths.pods(metadata?.namespace, metadata?.name), serverContainer, command);
    this.listen().catch((error: unknown) => this.close(error instanceof Failure ? error.message : String(error)));
  }

  get isIdle(): boolean {
    return this.waiting.size === 0;
  }

  async ask(request: Request): Promise<string[] | undefined> {
    const id = String(this.serial++);
    const replied = new Promise<string[] | NoAnswer>((resolve) => this.waiting.set(id, resolve));
    const timer = setTimeout(() => this.close(`the pod has not answered in ${silenceMs / 1000} s`), silenceMs);
    void this.process.then((process) => process.write(`${id} ${request.join(" ")}\n`)).catch(() => undefined);
    const reply = await replied;
    clearTimeout(timer);
    this.waiting.delete(id);
    if (reply instanceof NoAnswer) throw reply;
    return reply[0] === "ok" ? reply.slice(1) : undefined;
  }

  close(reason = "the probe has ended"): void {
    this.isClosed = true;
    for (const reply of this.waiting.values()) reply(new NoAnswer(reason));
    void this.process.then((process) => process.close()).catch(() => undefined);
  }

  private async listen(): Promise<void> {
    const { output, status } = await this.process;
    for await (const line of createInterface({ input: output })) {
      const [id = "", ...reply] = line.trim().split(" ");
      this.waiting.get(id)?.(reply);
    }
    this.close((await status)?.message ?? "the connection to the pod was lost");
  }
}

export class Shells {
  /** By the pod's name, the least recently used first. */
  private readonly open = new Map<string, Shell>();
  private ahead: V1Pod[] = [];

  constructor(private readonly api: Api) {}

  readonly ask: Ask = (pod, ...request) => {
    const name = pod.metadata?.name ?? "";
    const known = this.open.get(name);
    const shell = known && !known.isClosed ? known : new Shell(this.api, pod);
    this.open.delete(name);
    this.trim();
    this.open.set(name, shell);
    return shell.ask(request);
  };

  /** Opens these pods' shells one by one, so that no later request waits for that. A failure shows in that request. */
  async openAhead(pods: readonly V1Pod[]): Promise<void> {
    this.ahead = pods.length < shellsKept ? [...pods] : [];
    for (let pod = this.ahead.shift(); pod; pod = this.ahead.shift()) {
      await this.ask(pod, "count").catch(() => undefined);
    }
  }

  close(): void {
    this.ahead = [];
    for (const shell of this.open.values()) shell.close();
    this.open.clear();
  }

  private trim(): void {
    for (const [name, shell] of this.open) {
      if (this.open.size < shellsKept) return;
      if (!shell.isIdle) continue;
      shell.close();
      this.open.delete(name);
    }
  }
}
