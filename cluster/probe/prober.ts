import type { V1Pod, V1Service } from "@kubernetes/client-node";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import type { StepContext } from "../steps/context";
import { allFinished } from "../waiting";
import { listOf } from "../wording";
import type { Check, CheckResult } from "./checks";
import { ProbePods } from "./pods";
import { reconnecting } from "./reconnection";
import type { Patience, ProbeSettings } from "./settings";
import { clusterChecks, podChecks, serviceChecks } from "./targets";

/** A node's check results, or why its pod gave none. */
export type ProbeOutcome = readonly CheckResult[] | string;

/** How many nodes are probed side by side, at most. */
export const probeBatchSize = 50;

export class NoWitness extends Failure {}

export interface ProbeTerms {
  readonly signal?: AbortSignal;
  /** Takes the place of the settings' timeout. */
  readonly seconds?: number | undefined;
  /** The nodes' proxies may still be starting, so no check begins before the new Service works. */
  readonly testsProxy?: boolean | undefined;
}

function afterwards(checks: readonly Check[]): Check[] {
  return checks.map((check, index) => (index === 0 ? { ...check, waits: true } : check));
}

function lacksOnlyServices(outcome: ProbeOutcome | undefined): boolean {
  const failed = typeof outcome === "object" ? outcome.filter((check) => check.outcome !== "ok") : [];
  return failed.some(({ kind }) => kind === "service") && failed.every(({ kind }) => kind !== "pod");
}

/** Sends traffic from new pods to witness pods, which live until it is closed. */
export class Prober {
  private podChecks: Check[] = [];
  private standingChecks: Check[] = [];
  private readonly witnesses: V1Pod[] = [];

  private constructor(
    private readonly context: StepContext,
    private readonly pods: ProbePods,
  ) {}

  /** Starts witnesses on the given nodes. The first node also holds the Services' two endpoints. */
  static async open(
    context: StepContext,
    settings: ProbeSettings & Patience,
    witnessNodes: readonly [string, ...string[]],
  ): Promise<Prober> {
    const prober = new Prober(context, await ProbePods.open(context, settings));
    try {
      await prober.setUp(witnessNodes);
      return prober;
    } catch (error) {
      await prober.close();
      throw error;
    }
  }

  close(): Promise<void> {
    return this.pods.close();
  }

  /** A witness does not come back after its node's reboot, and checks that fail for want of it say nothing. */
  get hasLostWitness(): boolean {
    return !this.witnesses.every((witness) => this.pods.isServing(witness));
  }

  /** Probes the nodes side by side. */
  async probe(nodes: readonly string[], terms: ProbeTerms = {}): Promise<Map<string, ProbeOutcome>> {
    const { api, report } = this.context;
    // Rules for an older Service stay in the kernel whatever becomes of the proxy. Only a new one shows that it works.
    const fresh = await this.pods.createService("new");
    const outcomes = new Map(await this.sendFrom(nodes, fresh, terms));

    const doubtful = nodes.filter((node) => lacksOnlyServices(outcomes.get(node)));
    const late = doubtful.length > 0 ? await reconnecting(api, doubtful) : new Map<string, number>();
    if (late.size > 0) {
      const [waiting, seconds] = [[...late.keys()], Math.max(...late.values())];
      report(`the API may have been away; giving the proxy on ${listOf(waiting)} ${seconds} s to reconnect`);
      const again = await this.sendFrom(waiting, fresh, { ...terms, seconds });
      for (const [node, outcome] of again) outcomes.set(node, outcome);
    }
    await api.delete(paths.services(this.pods.run.namespace, fresh.metadata?.name));
    return outcomes;
  }

  private sendFrom(
    nodes: readonly string[],
    fresh: V1Service,
    { signal = this.context.signal, seconds, testsProxy }: ProbeTerms,
  ): Promise<[string, ProbeOutcome][]> {
    const toFresh = serviceChecks(fresh, "a new Service");
    const send = async (node: string): Promise<[string, ProbeOutcome]> => {
      const elsewhere = this.podChecks.filter(({ peer }) => peer !== node);
      const toPods = elsewhere.length > 0 ? elsewhere : this.podChecks;
      // Until the new Service works, a restarted proxy has not written its rules, and the rest would test its predecessor's.
      const checks = testsProxy
        ? [...toFresh, ...afterwards([...toPods, ...this.standingChecks])]
        : [...toPods, ...toFresh, ...afterwards(this.standingChecks)];
      const outcome = await this.pods.sendFrom(node, checks, signal, seconds);
      return [node, typeof outcome === "string" ? `a new pod does not run: ${outcome}` : outcome];
    };
    return allFinished(nodes.map(send));
  }

  private async setUp([first, ...others]: readonly [string, ...string[]]): Promise<void> {
    const [standing, { api, dns, hasDns }, [endpoint, twin, ...witnesses]] = await allFinished([
      this.pods.createService("older"),
      clusterChecks(this.context.api),
      allFinished([
        this.startWitness(first, "endpoint"),
        this.startWitness(first, "endpoint"),
        ...others.map((node) => this.startWitness(node, "witness")),
      ]),
    ]);
    const trouble = [endpoint, twin].find((witness) => typeof witness === "string");
    if (trouble !== undefined) throw new NoWitness(`The probe's pods do not start on ${first}: ${trouble}`);
    // A node where another witness does not start is left to its own probe, which will fail in the same way.
    this.podChecks = [endpoint, ...witnesses].flatMap((witness) => (typeof witness === "object" ? witness : []));
    this.standingChecks = [...serviceChecks(standing, "an older Service"), api, ...(hasDns ? [dns] : [])];
  }

  /** Returns the checks that reach the witness, or why it did not start. */
  private async startWitness(node: string, role: "endpoint" | "witness"): Promise<Check[] | string> {
    const pod = await this.pods.startWitness(node, role);
    if (typeof pod === "string") return pod;
    this.witnesses.push(pod);
    return podChecks(pod, node);
  }
}
