// The nodes that have the probe's pods: which of them can serve as peers, and which hold the Services' endpoints.
import type { V1Pod } from "@kubernetes/client-node";
import { contains } from "../cidr";
import { Failure } from "../failure";
import { labels } from "../names";
import type { NodeFacts } from "../state/nodes";
import { allFinished } from "../waiting";
import { suspectsAmong } from "./attempts";
import { ProbeBlocked } from "./blocked";
import { type Check, type CheckResult, hasPassed } from "./checks";
import type { HostPodWork, Obstacle, ProbePods, StartOptions } from "./pods";
import { retry } from "./retry";
import { failed, passed } from "./senders";
import type { ProbeServices } from "./services";
import type { ProbedSide } from "./settings";
import type { Ask } from "./shells";

const answerMs = 10_000;

export class NoEndpoints extends Failure {}

/** A node and the probe's pods on it. */
export interface ProbedNode {
  readonly name: string;
  readonly addresses: readonly string[];
  /** The newest pod on the pod network. */
  readonly pod: V1Pod;
  /** The pod that was there before the plugin changed. */
  readonly older?: V1Pod | undefined;
  readonly twin?: V1Pod | undefined;
  readonly host?: V1Pod | undefined;
  /** The pod that has the host port. */
  readonly port: V1Pod;
}

interface EnlistOptions extends StartOptions {
  readonly hostTimeoutMs?: number;
  readonly work?: HostPodWork | undefined;
}

/** What keeps each of a node's two pods from running. */
export interface Obstacles {
  readonly pod?: Obstacle | undefined;
  readonly host?: Obstacle | undefined;
}

export class ProbedNodes {
  /** Nodes that serve as peers and hold endpoints only if no others can. */
  readonly distrusted = new Set<string>();
  endpoints: readonly V1Pod[];

  constructor(
    private readonly pods: ProbePods,
    private readonly services: ProbeServices,
    private readonly ask: Ask,
    private readonly findNode: (name: string) => NodeFacts | undefined,
  ) {
    this.endpoints = pods.all.filter(({ metadata }) => metadata?.labels?.[labels.probeEndpoint]);
  }

  /** The nodes that are up and have a pod. */
  get names(): string[] {
    const names = new Set(this.pods.all.flatMap(({ spec }) => spec?.nodeName ?? []));
    return [...names].filter((name) => this.get(name));
  }

  get endpointNodes(): string[] {
    return [...new Set(this.endpoints.flatMap(({ spec }) => spec?.nodeName ?? []))];
  }

  get(name: string): ProbedNode | undefined {
    const node = this.findNode(name);
    const [first, fresh] = [this.pods.on(name, "pod"), this.pods.on(name, "new")];
    const pod = fresh ?? first;
    if (!node || node.health === "down" || !pod) return undefined;
    const [twin, host, port = pod] = (["twin", "host", "port"] as const).map((role) => this.pods.on(name, role));
    return { name, addresses: node.addresses, pod, older: fresh && first, twin, host, port };
  }

  /** During a migration, the plugin that a node's pod is on. */
  sideOf(name: string): ProbedSide | undefined {
    const address = this.get(name)?.pod.status?.podIP;
    return this.pods.run.sides?.find(({ ranges }) => address && ranges.some((range) => contains(range, address)));
  }

  trusted(): string[] {
    return this.names.filter((node) => !this.distrusted.has(node));
  }

  hasBothPods(node: string): boolean {
    return this.get(node)?.host !== undefined;
  }

  /** Whether the Services have all their endpoints, on nodes that can be trusted. */
  hasEndpoints(): boolean {
    const running = new Set(this.pods.all.map(({ metadata }) => metadata?.name));
    const trusted = this.trusted();
    const isUsable = ({ metadata, spec }: V1Pod): boolean =>
      running.has(metadata?.name) && (trusted.length > 0 ? trusted : this.names).includes(spec?.nodeName ?? "");
    return this.endpoints.length === (this.pods.run.pinsClients ? 1 : 2) && this.endpoints.every(isUsable);
  }

  /** Starts the pods that a node lacks, and checks that they take requests. */
  async startProbePods(node: string, { hostTimeoutMs, work, ...starting }: EnlistOptions): Promise<Obstacles> {
    const { pods } = this;
    await this.services.setUp();
    const forHost = { ...starting, timeoutMs: hostTimeoutMs ?? starting.timeoutMs };
    const hostStart = pods.home && !pods.on(node, "host") ? pods.startHost(node, pods.home, forHost, work) : undefined;
    const [host, pod] = await allFinished([
      hostStart,
      this.get(node) ? undefined : this.startPod(node, "pod", { ...starting, after: hostStart }),
    ]);
    const [silentPod, silentHost] = await allFinished([
      this.errorIfUnresponsive(this.get(node)?.pod, starting.signal),
      this.errorIfUnresponsive(pods.on(node, "host"), starting.signal),
    ]);
    return { pod: pod ?? silentPod, host: host ?? silentHost };
  }

  /** Starts a pod on the pod network. A `new` pod shows what a changed plugin gives a pod. */
  async startPod(node: string, role: "pod" | "new" | "twin", starting: StartOptions): Promise<Obstacle | undefined> {
    const { health, healthMessage = "it was deleted" } = this.findNode(node) ?? {};
    // After a change the node may be about to become Ready.
    if (health !== "ready" && role === "pod") {
      return {
        kind: /network|cni/i.test(healthMessage) ? "network" : "unavailable",
        reason: `the node is not Ready: ${healthMessage}`,
      };
    }
    const obstacle = await this.pods.start(node, role, starting);
    if (obstacle?.kind === "refused") throw new ProbeBlocked(this.pods.run.namespace, obstacle.reason);
    return obstacle;
  }

  async errorIfUnresponsive(pod: V1Pod | undefined, signal: AbortSignal): Promise<Obstacle | undefined> {
    if (!pod) return undefined;
    const attempt: Check["attempt"] = async () => ((await this.ask(pod, "count")) ? passed : failed());
    const { outcome, detail = "it lacks a program that BusyBox has" } = await retry(
      { attempt },
      { timeoutMs: answerMs, outageMs: 0, signal },
    );
    return outcome === "ok" ? undefined : { kind: "unavailable", reason: `it takes no command: ${detail}` };
  }

  /** A node that is alone needs a second pod to send to. One that is alone on its plugin needs it to try a policy. */
  async twinIfAlone(names: readonly string[], signal: AbortSignal): Promise<void> {
    const [only, ...others] = this.names;
    if (only && others.length === 0 && names.includes(only)) await this.twinOn(only, signal);
    for (const side of this.pods.run.sides ?? []) {
      const [first, ...more] = this.names.filter((node) => this.sideOf(node) === side);
      if (side.enforcesPolicy && first && more.length === 0 && names.includes(first)) await this.tryTwin(first, signal);
    }
  }

  trustReached(results: readonly CheckResult[]): void {
    const toPods = results.filter(({ path }) => path === "pod");
    const failing = new Set(toPods.filter((result) => !hasPassed(result)).map(({ node }) => node));
    for (const { node } of toPods) if (!failing.has(node)) this.distrusted.delete(node);
  }

  /** Services would fail everywhere if an endpoint were on a node that is cut off. */
  async placeEndpoints(toPods: readonly CheckResult[], signal: AbortSignal): Promise<void> {
    const suspects = suspectsAmong(toPods);
    for (const { node } of toPods) this.distrusted.delete(node);
    for (const node of suspects) this.distrusted.add(node);
    const scores = new Map<string, number>();
    for (const result of toPods) {
      for (const end of [result.from, result.to ?? ""]) {
        scores.set(end, (scores.get(end) ?? 0) + (hasPassed(result) ? 0 : 1));
      }
    }
    const ranked = this.names.sort().sort((a, b) => (scores.get(a) ?? 0) - (scores.get(b) ?? 0));
    const [first = ranked[0], ...others] = ranked.filter((node) => !this.distrusted.has(node));
    const second = others.find((node) => this.sideOf(node) !== this.sideOf(first ?? "")) ?? others[0];
    const podOn = (node = ""): V1Pod | undefined => this.pods.on(node, "pod") ?? this.pods.on(node, "new");
    const one = podOn(first);
    if (!first || !one) throw new NoEndpoints("No node has a pod of the probe.");
    const chosen = this.pods.run.pinsClients
      ? [await this.twinOn(first, signal)]
      : [one, podOn(second) ?? (await this.twinOn(first, signal))];

    const isChosen = ({ metadata }: V1Pod): boolean => chosen.some((pod) => pod.metadata?.name === metadata?.name);
    const dropped = this.endpoints.filter((pod) => !isChosen(pod));
    await allFinished([...dropped, ...chosen].map((pod) => this.pods.setEndpoint(pod, isChosen(pod))));
    this.endpoints = chosen;
  }

  private async tryTwin(node: string, signal: AbortSignal): Promise<Obstacle | undefined> {
    const starting = { timeoutMs: this.pods.run.timeoutSeconds * 1000 + answerMs, signal };
    return this.pods.on(node, "twin") ? undefined : this.startPod(node, "twin", starting);
  }

  private async twinOn(node: string, signal: AbortSignal): Promise<V1Pod> {
    const obstacle = await this.tryTwin(node, signal);
    const twin = this.pods.on(node, "twin");
    if (!twin) throw new NoEndpoints(`The probe's second pod does not start on ${node}: ${obstacle?.reason ?? ""}`);
    return twin;
  }
}
