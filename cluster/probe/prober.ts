// Sends traffic between the probe's pods, which stay on their nodes until it is closed.
import type { V1Pod, V1Service } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { mapInBatches } from "../nodes/each-node";
import type { Working } from "../state/journal";
import type { NodeFacts } from "../state/nodes";
import { allFinished } from "../waiting";
import { listOf } from "../wording";
import { suspectsAmong } from "./attempts";
import { type Check, type CheckResult, hasPassed, type Path, pathNames } from "./checks";
import { type HostPodOptions, ports, type ProbeRun } from "./objects";
import { peersOf, peersWanted } from "./peers";
import { ProbePods } from "./pods";
import { type ProbedNode, ProbedNodes } from "./probed-nodes";
import { reconnecting } from "./reconnection";
import { attemptOnce, retry } from "./retry";
import { failed, passed, Senders } from "./senders";
import { ProbeServices } from "./services";
import { Shells } from "./shells";
import { NodeChecks } from "./targets";

/** For a check that need not pass, or that follows one which has failed. */
const briefSeconds = 2;
const idleMs = 2000;
/** After its first sync, kube-proxy makes up to two more before it keeps to its `minSyncPeriod`. */
const changesOfNewProxy = 3;
/** These IPVS schedulers go on hashing clients to an endpoint that has left, and refuse them, for minutes after a change. */
const hashingSchedulers = ["sh", "dh", "mh"];
const [mostRepeated, repeatMs] = [6, 700];
const holdMs = 10_000;
/** Outlasts the restart of an API server. */
const outageMs = 60_000;

export interface ProbeOptions {
  readonly signal: AbortSignal;
  /** How long a check that must pass is repeated. Default: the settings' timeout. */
  readonly seconds?: number | undefined;
  /** Says when more time would not help a check that fails. */
  readonly shouldGiveUp?: (() => boolean) | undefined;
  /** Paths that must pass beside those that always must, with the seconds that each gets. */
  readonly required?: Partial<Record<Path, number>>;
  /** Every check is retried for the whole timeout, and not only those that must pass. */
  readonly retriesAll?: boolean;
  /** Nodes that are known to be good. Where it can, a check with one peer takes one of them. */
  readonly references?: readonly string[];
  /** What has worked on a node. If it is given, no other check is made but those that always count. */
  readonly expected?: (node: string) => Working;
  /** The nodes' proxies may still be starting, so no other check begins before the new Service works. */
  readonly testsProxy?: boolean | undefined;
  /** Leaves out the two checks that must wait: the change to the new Service, and the idle connection. */
  readonly isQuick?: boolean;
  /** Nodes that open a connection during the probe, because they have no pod from before the change. */
  readonly holding?: readonly string[];
  readonly changesMtu?: boolean | undefined;
}

export class Prober {
  readonly nodes: ProbedNodes;
  readonly services: ProbeServices;
  private readonly shells: Shells;
  private readonly senders: Senders;
  /** By node: the pods that hold a connection open. */
  private readonly holders = new Map<string, V1Pod[]>();

  private readonly attempts = new WeakMap<CheckResult, Check["attempt"]>();

  private constructor(
    private readonly context: StepContext,
    readonly pods: ProbePods,
    findNode: (name: string) => NodeFacts | undefined,
  ) {
    this.services = new ProbeServices(context.api, pods.run);
    this.shells = new Shells(context.api);
    this.senders = new Senders(this.shells.ask, pods.run);
    this.nodes = new ProbedNodes(pods, this.services, this.shells.ask, findNode);
  }

  /** Without a `home` no pod runs on a host's network or has a host port. */
  static async open(
    context: StepContext,
    run: ProbeRun,
    home: HostPodOptions | undefined,
    findNode: (name: string) => NodeFacts | undefined,
  ): Promise<Prober> {
    const prober = new Prober(context, await ProbePods.open(context, run, home), findNode);
    // Any pods that exist by now are from an earlier wave.
    void prober.shells.openAhead(prober.pods.all);
    return prober;
  }

  /** Ends this process's connections to the pods, and leaves the pods for the next step. */
  disconnect(): void {
    this.shells.close();
  }

  close(): Promise<void> {
    this.disconnect();
    return this.pods.close();
  }

  /** Opens connections through a Service, which every probe checks until they are released. Returns whether it could. */
  async hold(node: string, fromHostToo: boolean, signal: AbortSignal): Promise<boolean> {
    const { pod, older = pod, host } = this.nodes.get(node) ?? {};
    const address = (await this.services.setUp()).older.spec?.clusterIPs?.[0] ?? "";
    const holders = [older, fromHostToo ? host : undefined].flatMap((holder) => holder ?? []);
    const open = async (holder: V1Pod): Promise<boolean> => {
      const attempt: Check["attempt"] = async () =>
        (await this.senders.ask(holder, "hold", address, ports.direct)) ? passed : failed();
      return hasPassed(await retry({ attempt }, { timeoutMs: holdMs, outageMs, signal }));
    };
    const isOpen =
      this.nodes.hasEndpoints() && holders.length > 0 && (await allFinished(holders.map(open))).every(Boolean);
    if (isOpen) this.holders.set(node, holders);
    return isOpen;
  }

  release(names: readonly string[]): void {
    for (const node of names) this.holders.delete(node);
  }

  /** Makes every check on each of these nodes that has a pod. */
  async probe(names: readonly string[], options: ProbeOptions): Promise<CheckResult[]> {
    const { testsProxy, isQuick } = options;
    const existing = await this.services.setUp();
    const results: CheckResult[] = [];
    const runChecks = async (checksOf: (checks: NodeChecks, node: string) => Check[]): Promise<void> => {
      results.push(...(await this.runOn(names, checksOf, options, results)));
    };

    await this.nodes.twinIfAlone(names, options.signal);
    const isPlacing = !this.nodes.hasEndpoints();
    if (isPlacing) {
      // A few others send too, or a node that reaches nobody could not be told from peers that nobody reaches.
      const others = this.nodes.trusted().filter((node) => !names.includes(node));
      const senders = [...names, ...others.slice(0, peersWanted)];
      const sent = await this.runOn(senders, (checks) => checks.toPods(), options);
      await this.nodes.placeEndpoints(sent, options.signal);
      this.holders.clear();
      if (!testsProxy) results.push(...sent.filter(({ node }) => names.includes(node)));
    }
    const newService = await this.services.renew();
    await runChecks((checks) => [
      ...checks.toNewService(newService),
      ...(isPlacing || testsProxy ? [] : checks.toPods()),
    ]);
    await this.awaitReconnection(results, (checks) => checks.toNewService(newService), options);

    // A proxy that has served new Services and does not now has failed, whatever else its predecessor's rules still do.
    const isLost = (result: CheckResult): boolean =>
      !hasPassed(result) && result.key in (options.expected?.(result.node) ?? {});
    if (testsProxy && names.every((name) => results.some((result) => result.node === name && isLost(result)))) {
      // These checks tell a proxy that writes no rules from one that has cut the node off.
      await runChecks((checks) => checks.toPods());
      return results;
    }

    const failing = suspectsAmong(results);
    const holding = options.holding?.filter((node) => !failing.has(node)) ?? [];
    await mapInBatches(holding, (node) => this.hold(node, false, options.signal));
    const address = existing.older.spec?.clusterIPs?.[0] ?? "";
    await allFinished([
      !isQuick && !this.pods.run.pinsClients && this.followChanges(names, newService, options, results),
      runChecks((checks, node) => [
        ...(testsProxy ? checks.toPods() : []),
        ...checks.heldConnections(this.holders.get(node) ?? [], address, isQuick ? 0 : idleMs),
        ...checks.others(existing, newService, this.nodes.endpoints),
      ]),
    ]);
    this.nodes.trustReached(results);
    return results;
  }

  /** Checks that the existing pods on these nodes reach other pods and an existing Service. Creates no new Service. */
  async probeExistingPods(names: readonly string[], options: ProbeOptions): Promise<CheckResult[]> {
    const existing = await this.services.setUp();
    const checksOf = (checks: NodeChecks): Check[] => [...checks.toPods(), ...checks.toOlderService(existing)];
    return this.runOn(names, checksOf, options);
  }

  /** Makes these checks again and again until `work` ends, so that their packets show in the hosts' counters. */
  async whileRepeating<T>(results: readonly CheckResult[], work: Promise<T>): Promise<T> {
    const lowest = results
      .toSorted((a, b) => pathNames.indexOf(a.path) - pathNames.indexOf(b.path))
      .slice(0, mostRepeated);
    const send = (): void => {
      for (const result of lowest) {
        this.attempts
          .get(result)?.()
          .catch(() => undefined);
      }
    };
    const timer = setInterval(send, repeatMs);
    try {
      return await work;
    } finally {
      clearInterval(timer);
    }
  }

  /** Returns the suspects whose pod does not answer or reaches no peer. The `ignored` nodes do not serve as peers. */
  async findCutOff(suspects: readonly string[], ignored: readonly string[], signal: AbortSignal): Promise<string[]> {
    const isCutOff = async (node: string): Promise<boolean> => {
      const own = this.nodes.get(node);
      if (!own || (await this.nodes.errorIfUnresponsive(own.pod, signal))) return true;
      const others = this.nodes.trusted().filter((name) => !ignored.includes(name));
      const checks = this.checksOn(own, peersOf(node, others), { signal }).toPods();
      const retryOptions = { timeoutMs: briefSeconds * 1000, outageMs: 0, signal };
      const observations = await allFinished(checks.map((check) => retry(check, retryOptions)));
      return observations.length > 0 && !observations.some(hasPassed);
    };
    const found = await allFinished(suspects.map(isCutOff));
    return suspects.filter((_, position) => found[position]);
  }

  private checksOn(node: ProbedNode, peerNames: readonly string[], options: ProbeOptions): NodeChecks {
    const asPeer = node.twin ? [{ ...node, pod: node.twin }] : [];
    const peers = peerNames.flatMap((peer) => this.nodes.get(peer) ?? []);
    const references = (options.references ?? []).filter((name) => !this.nodes.distrusted.has(name));
    const among = (names: readonly string[]): ProbedNode[] =>
      peersOf(node.name, names).flatMap((peer) => this.nodes.get(peer) ?? []);
    // In a migration the paths are tried across the two plugins, but a policy is exact only within one.
    const side = this.nodes.sideOf(node.name);
    const onSide = (isOwn: boolean): ProbedNode[] =>
      among(side ? this.nodes.trusted().filter((name) => (this.nodes.sideOf(name) === side) === isOwn) : []);
    const preferred = [...onSide(false), ...among(references)];
    const own = {
      senders: this.senders,
      pinsClients: this.pods.run.pinsClients ?? false,
      translatesNodePorts: this.pods.run.servesNodes !== undefined,
      setsRouteMtu: this.pods.run.setsRouteMtu,
      changesMtu: options.changesMtu === true || side !== undefined,
      policyPeers: side && (side.enforcesPolicy ? [...onSide(true), ...asPeer] : []),
      expected: options.expected?.(node.name),
    };
    return new NodeChecks(node, peers.length === 0 ? asPeer : peers, own, preferred);
  }

  /** @param earlier A node that has failed one of these checks gets only a short timeout. */
  private async runOn(
    names: readonly string[],
    checksOf: (checks: NodeChecks, node: string) => Check[],
    options: ProbeOptions,
    earlier: readonly CheckResult[] = [],
  ): Promise<CheckResult[]> {
    const [all, trusted] = [this.nodes.names, this.nodes.trusted()];
    const failing = suspectsAmong(earlier);
    const onNode = (name: string): Promise<CheckResult[]> | [] => {
      const node = this.nodes.get(name);
      if (!node) return [];
      const checks = this.checksOn(node, peersOf(name, trusted.some((peer) => peer !== name) ? trusted : all), options);
      return this.runAll(checksOf(checks, name), options, failing.has(name));
    };
    return (await mapInBatches(names, onNode)).flat();
  }

  private async runAll(checks: readonly Check[], options: ProbeOptions, isBrief: boolean): Promise<CheckResult[]> {
    const { signal, expected, required = {}, seconds = this.pods.run.timeoutSeconds } = options;
    const runOne = async (check: Check): Promise<CheckResult[]> => {
      const { attempt, overlaps: _overlaps, failsAtOnce, dependents = [], ...about } = check;
      const always = check.always || check.path in required;
      const counts = always || check.key in (expected?.(check.node) ?? {});
      if (expected && !counts) return [];
      // A proxy may be set to sync seldom, so a change gets all the time that the settings give.
      const full = required[check.path] ?? (check.path === "serviceChange" ? this.pods.run.timeoutSeconds : seconds);
      const getsFullTimeout = (counts || options.retriesAll === true) && !isBrief;
      const retryOptions = {
        timeoutMs: (getsFullTimeout ? full : briefSeconds) * 1000,
        outageMs: getsFullTimeout && !options.retriesAll ? outageMs : 0,
        shouldGiveUp: options.shouldGiveUp,
        signal,
      };
      const seen = await (failsAtOnce && !counts ? attemptOnce(check) : retry(check, retryOptions));
      const later = hasPassed(seen) ? await this.runAll(dependents, options, isBrief) : [];
      const result = { ...about, always, ...seen };
      this.attempts.set(result, attempt);
      return [result, ...later];
    };
    return (await allFinished(checks.map(runOne))).flat();
  }

  /** Moves the new Service from port to port, until a node fails to follow. Adds the results of the last change. */
  private async followChanges(
    names: readonly string[],
    newService: V1Service,
    options: ProbeOptions,
    results: CheckResult[],
  ): Promise<void> {
    const schedulerOn = (node: string): Promise<string | undefined> =>
      this.senders.scheduler(this.nodes.get(node)?.host, ports.direct);
    if ((await mapInBatches(names, schedulerOn)).some((name) => hashingSchedulers.includes(name ?? ""))) return;
    let last: CheckResult[] = [];
    for (let change = 0; change < (options.testsProxy ? changesOfNewProxy : 1) && last.every(hasPassed); change++) {
      const port = change % 2 === 0 ? ports.changed : ports.new;
      await this.services.change(newService, port);
      last = await this.runOn(names, (checks) => checks.toChangedService(newService, port), options, results);
    }
    results.push(...last);
  }

  /** Replaces the failures of a new Service on nodes whose proxy has yet to reconnect to the API. */
  private async awaitReconnection(
    results: CheckResult[],
    checksOf: (checks: NodeChecks) => Check[],
    options: ProbeOptions,
  ): Promise<void> {
    const failing = (path: Path): string[] =>
      results.filter((result) => result.path === path && !hasPassed(result)).map(({ node }) => node);
    const cutOff = new Set(failing("pod"));
    const doubtful = [...new Set(failing("service"))].filter((node) => !cutOff.has(node));
    const late = doubtful.length > 0 ? await reconnecting(this.context.api, doubtful) : new Map<string, number>();
    if (late.size === 0) return;
    const [waiting, seconds] = [[...late.keys()], Math.max(...late.values())];
    this.context.report(`the API may have been away; giving the proxy on ${listOf(waiting)} ${seconds} s to reconnect`);
    const again = await this.runOn(waiting, checksOf, { ...options, seconds });
    const kept = results.filter(({ path, node }) => path !== "service" || !late.has(node));
    results.splice(0, results.length, ...kept, ...again);
  }
}
