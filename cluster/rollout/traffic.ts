// The probe in a rollout: a baseline before the change, and the same checks after it.
import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { withCauses } from "../diagnosis/failed-gate";
import type { Failures } from "../failure";
import type { LiveNodes } from "../nodes/live-nodes";
import { suspectsAmong } from "../probe/attempts";
import { refuseIfBlocked } from "../probe/blocked";
import { type CheckResult, faultsAmong, hasPassed, noProbePod, type Path, pathNames } from "../probe/checks";
import type { HostPodOptions } from "../probe/objects";
import type { ProbeOptions } from "../probe/prober";
import { type Baseline, nodesOf } from "../state/journal";
import { allFinished } from "../waiting";
import { listOf } from "../wording";
import {
  baselineOf,
  baselinesFrom,
  expectedOn,
  lackedPods,
  lackedTraffic,
  newFaultsOn,
  type Outcome,
} from "./baseline";
import type { Policy } from "./policy";
import { RolloutPods, type TrafficState } from "./probe-pods";

const maxProbesPerChange = 3;
const minSyncSeconds = 10;
const servicesPerSecond = 25;

type AfterChangeOptions = Omit<ProbeOptions, "expected" | "required">;

interface BaselineResult {
  readonly baselines: Baseline[];
  /** The nodes that cannot be checked, each with the reason. */
  readonly unchecked: Failures;
}

function isUnanswered({ outcome }: CheckResult): boolean {
  return outcome === "no-result";
}

/** A path for which the cluster allows no pod, such as a host port, is absent. The node can be checked without it. */
function isSilent(result: CheckResult): boolean {
  return isUnanswered(result) && result.detail !== noProbePod;
}

/** The paths that work on no node. Silence about them would let an operator believe that they are guarded. */
function absentPaths(results: readonly CheckResult[], refusesNodePorts: boolean): Path[] {
  // A port that a policy allows is open without any policy too.
  const optional = results.filter(({ always, key }) => !always && !key.endsWith("/allows"));
  const isAbsent = (path: Path): boolean => {
    const own = optional.filter((result) => result.path === path);
    return own.length > 0 ? !own.some(hasPassed) : refusesNodePorts && path === "nodePort";
  };
  return pathNames.filter(isAbsent);
}

export class Traffic {
  readonly pods: RolloutPods;

  constructor(
    private readonly context: StepContext,
    private readonly policy: Policy,
    nodes: LiveNodes,
    private readonly state: TrafficState,
    home: HostPodOptions,
  ) {
    this.pods = new RolloutPods(context, policy, nodes, state, home);
  }

  /** How long a proxy that has just started may take to write its rules, which grows with the cluster's Services. */
  async firstSyncSeconds(): Promise<number> {
    const services = await this.context.api.count(paths.services());
    return Math.min(this.policy.probe.timeoutSeconds, minSyncSeconds + Math.floor(services / servicesPerSecond));
  }

  /**
   * What works on these nodes now, and on their peers.
   * @param repairsPods The change could bring back traffic between pods.
   */
  async takeBaselines(due: readonly string[], signal: AbortSignal, repairsPods: boolean): Promise<BaselineResult> {
    const prober = await this.pods.prober();
    await this.pods.ensurePods(
      due.filter((node) => !this.pods.obstacles.has(node)),
      signal,
    );
    const probed = prober.nodes.names.filter((node) => !this.pods.obstacles.has(node));
    const unnetworked = due.filter((node) => this.pods.obstacles.get(node)?.kind === "network");
    if (probed.length + unnetworked.length === 0) throw this.pods.cannotRun("The probe cannot run on any node.");
    const isAlone = probed.length === 1 && unnetworked.length === 0 && this.pods.obstacles.size > 0;
    if (isAlone && repairsPods) {
      throw this.pods.cannotRun(`The probe runs on ${listOf(probed)} alone, and needs two nodes.`);
    }

    let results = probed.length > 0 ? await prober.probe(probed, { signal }) : [];
    if (unnetworked.length === 0) {
      await refuseIfBlocked(this.context.api, this.policy.probe.namespace, results, repairsPods);
    }
    // A baseline lasts for the whole rollout, so what fails gets a second try. The API may have been away for a moment.
    const isDoubtful = (result: CheckResult): boolean =>
      !hasPassed(result) && !result.always && !result.key.endsWith("/denies");
    const doubtful = new Set([
      ...suspectsAmong(results),
      ...nodesOf(results.filter((each) => isDoubtful(each) || isUnanswered(each))),
    ]);
    if (doubtful.size > 0) {
      const again = await prober.probe([...doubtful], { signal });
      results = [...results.filter(({ node }) => !doubtful.has(node)), ...again];
    }

    const outcomes = new Map<string, Outcome>(unnetworked.map((node) => [node, "no pod"]));
    const unchecked: Failures = new Map();
    for (const [node, outcome] of this.outcomesOf([...new Set([...due, ...probed])], results)) {
      const silent = typeof outcome === "string" ? outcome : outcome.find(isSilent)?.detail;
      if (silent === undefined) outcomes.set(node, outcome);
      else if (!outcomes.has(node) && due.includes(node)) unchecked.set(node, silent);
    }
    const absent = absentPaths(results, prober.services.refusals.has("NodePorts"));
    if (absent.length > 0) {
      this.context.report(`not checked, since no node has it before the change: ${absent.join(", ")}`);
    }
    return { baselines: baselinesFrom(outcomes, this.state), unchecked };
  }

  /** Ensures that the nodes can be checked after their change, and opens connections that must outlive it. */
  async prepare(names: readonly string[], signal: AbortSignal, needsNewPod: boolean): Promise<Failures> {
    const prober = await this.pods.prober();
    const networked = names.filter((node) => !lackedPods(baselineOf(node, this.state)));
    await this.pods.ensurePods(networked, signal);
    const hold = (node: string): Promise<boolean> => {
      const fromHost = Object.keys(expectedOn(node, this.state, {})).some((key) => key.startsWith("hostToService"));
      return prober.hold(node, fromHost, signal);
    };
    const failures: Failures = new Map();
    const check = async (node: string): Promise<void> => {
      const hasPod = prober.nodes.names.includes(node) && !this.pods.obstacles.has(node);
      const reason = hasPod ? needsNewPod && (await this.pods.lackOfRoom(node)) : this.pods.whyNoPod(node);
      if (reason) failures.set(node, reason);
    };
    await allFinished(networked.map(check));
    if (this.policy.accepted?.includes("connection")) return failures;

    const holding = networked.filter((node) => !failures.has(node) && !lackedTraffic(baselineOf(node, this.state)));
    const holdAll = async (): Promise<string[]> =>
      (await allFinished(holding.map(async (node) => ((await hold(node)) ? [] : [node])))).flat();
    const cutOff = await holdAll();
    if (cutOff.length === 0) return failures;
    // One probe for all moves the Services' endpoints, if their node has failed. That ends the connections held so far.
    await this.probe(cutOff, [], { signal, isQuick: true });
    for (const node of await holdAll()) {
      failures.set(node, "its pod no longer reaches a Service, though nothing has changed there");
    }
    return failures;
  }

  /**
   * Makes the checks that count on these nodes.
   * @param renewed The nodes that first get a new pod, to show what their plugin now gives one.
   */
  async probe(
    names: readonly string[],
    renewed: readonly string[],
    options: AfterChangeOptions,
  ): Promise<Map<string, Outcome>> {
    const prober = await this.pods.prober();
    const { signal } = options;
    await this.pods.startPods(renewed, signal);
    await this.pods.ensurePods(
      names.filter((node) => !(renewed.includes(node) && this.pods.obstacles.has(node))),
      signal,
    );
    const probed = names.filter((node) => !this.pods.obstacles.has(node));
    const results = await this.withHealthyPeers(probed, signal, () => prober.probe(probed, this.expecting(options)));
    return this.outcomesOf(names, results);
  }

  /** The new faults of the pods that these nodes have had all along. */
  async probeExistingPods(names: readonly string[], options: AfterChangeOptions): Promise<CheckResult[]> {
    const prober = await this.pods.prober();
    const probed = names.filter((node) => prober.nodes.names.includes(node));
    const send = (): Promise<CheckResult[]> => prober.probeExistingPods(probed, this.expecting(options));
    return this.newFaults(probed, await this.withHealthyPeers(probed, options.signal, send));
  }

  /** Adds to each node's failure what a diagnosis finds, while the node is as it has failed. */
  async withCauses(failures: Failures, outcomes: ReadonlyMap<string, Outcome>, signal: AbortSignal): Promise<Failures> {
    if (failures.size === 0) return failures;
    const results = [...outcomes.values()].flatMap((outcome) => (typeof outcome === "string" ? [] : outcome));
    const fresh = this.newFaults([...failures.keys()], results);
    // A canary also fails by being no better than before.
    const faults = fresh.length > 0 ? fresh : faultsAmong(results, {});
    const gate = { prober: await this.pods.prober(), results, faults, transport: this.policy.transport };
    return withCauses({ ...this.context, signal }, failures, gate);
  }

  /** Stops checking the connections that these nodes keep open. */
  release(names: readonly string[]): void {
    this.pods.opened?.release(names);
  }

  private expecting(options: ProbeOptions): ProbeOptions {
    return { ...options, expected: (node) => expectedOn(node, this.state, this.policy) };
  }

  private newFaults(names: readonly string[], results: readonly CheckResult[]): CheckResult[] {
    return [...this.outcomesOf(names, results)].flatMap(([node, outcome]) =>
      typeof outcome === "string" ? [] : newFaultsOn(node, outcome, this.state, this.policy),
    );
  }

  private outcomesOf(names: readonly string[], results: readonly CheckResult[]): Map<string, Outcome> {
    const byNode = new Map(names.map((node): [string, CheckResult[]] => [node, []]));
    for (const result of results) byNode.get(result.node)?.push(result);
    // A pod that is lost during a probe has missed the later checks.
    const present = new Set(this.pods.opened?.nodes.names);
    return new Map(
      [...byNode].map(([node, own]) => [node, own.length > 0 && present.has(node) ? own : this.pods.whyNoPod(node)]),
    );
  }

  /** Repeats a failed probe with other peers if a peer is cut off or has lost its pod, unless that peer has the change. */
  private async withHealthyPeers(
    names: readonly string[],
    signal: AbortSignal,
    send: () => Promise<CheckResult[]>,
  ): Promise<CheckResult[]> {
    const prober = await this.pods.prober();
    for (let probes = 1; names.length > 0; probes++) {
      const results = await send();
      const faults = this.newFaults(names, results);
      if (faults.length === 0 || probes === maxProbesPerChange) return results;

      const pods = results.filter(({ path }) => path === "pod");
      const reached = new Set(pods.filter(hasPassed).flatMap(({ to }) => to ?? []));
      const silent = faults.filter(isUnanswered).flatMap(({ from, to = from }) => [from, to]);
      const unreached = [...pods.flatMap(({ to }) => to ?? []), ...prober.nodes.endpointNodes].filter(
        (node) => !reached.has(node),
      );
      const changed = new Set(nodesOf(this.state.moved));
      const suspects = [...new Set([...silent, ...unreached])].filter(
        (node) =>
          !names.includes(node) &&
          !prober.nodes.distrusted.has(node) &&
          !(changed.has(node) && prober.nodes.names.includes(node)),
      );
      const cutOff = await prober.findCutOff(suspects, names, signal);
      // A peer that has lost only its host pod is passed over by the next probe.
      if (cutOff.length === 0 && prober.nodes.hasEndpoints() && (silent.length === 0 || probes > 1)) return results;
      if (cutOff.length > 0) this.context.report(`${listOf(cutOff)} cannot serve as a peer; checking against others`);
      for (const node of cutOff) prober.nodes.distrusted.add(node);
      await this.pods.ensurePods([], signal);
    }
    return [];
  }
}
