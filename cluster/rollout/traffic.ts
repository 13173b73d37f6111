import { paths } from "../api/paths";
import type { LiveNodes } from "../live-nodes";
import { namesOf, type NodeFacts } from "../nodes";
import { policyInTheWay } from "../probe/blocked";
import { NoWitness, probeBatchSize, type ProbeOutcome, Prober, type ProbeTerms } from "../probe/prober";
import { chooseWitnesses } from "../probe/witnesses";
import type { StepContext } from "../steps/context";
import { inBatches } from "../waiting";
import { baselinesFrom, lackedPodTraffic, lackedTraffic } from "./excuses";
import { type Baseline, nodesOf, type Rollout } from "./journal";
import type { Policy } from "./policy";

/** The probe's image has been pulled by then, so a pod that takes longer has no network. */
const leastStartSeconds = 30;
const witnessAttempts = 3;
const leastSyncSeconds = 10;
const servicesPerSecond = 25;

interface Stand {
  readonly witnesses: readonly string[];
  /** Or why there can be none. */
  readonly prober: Prober | string;
}

/** The probe, with its witnesses on the nodes that a rollout has most reason to trust. */
export class Traffic {
  private stand: Stand | undefined;

  constructor(
    private readonly context: StepContext,
    private readonly policy: Policy,
    private readonly nodes: LiveNodes,
    private readonly rollout: Pick<Rollout, "baselines" | "inFlight">,
  ) {}

  async prepare(baselines = this.rollout.baselines): Promise<Stand> {
    if (this.hasLostWitness()) await this.close();
    return (this.stand ??= await this.openStand(baselines));
  }

  async probe(nodes: readonly string[], terms: ProbeTerms = {}): Promise<Map<string, ProbeOutcome>> {
    const outcomes = await this.probeOnce(nodes, terms);
    // Or a node would be blamed for another's reboot, and a baseline would excuse what works.
    return this.hasLostWitness() ? this.probeOnce(nodes, terms) : outcomes;
  }

  /** How long a proxy that has just started may take to write its rules, which grows with the cluster's Services. */
  async firstSyncSeconds(): Promise<number> {
    const services = await this.context.api.count(paths.services());
    return Math.min(this.policy.probe.timeoutSeconds, leastSyncSeconds + Math.floor(services / servicesPerSecond));
  }

  /** What fails on these nodes now, and on the witnesses, without which the blame could not be placed. */
  async takeBaselines(nodes: readonly string[]): Promise<Baseline[]> {
    const baselines = await this.confirm(await this.probeAll(nodes));
    const probed = typeof this.stand?.prober === "object";
    if (probed && baselines.every(({ failed }) => failed.length > 0)) {
      const blocked = await policyInTheWay(this.context.api, this.policy.probe.namespace);
      if (blocked) throw blocked;
    }
    return baselines;
  }

  async close(): Promise<void> {
    const { prober } = this.stand ?? {};
    this.stand = undefined;
    if (typeof prober === "object") await prober.close();
  }

  /**
   * An excuse lasts for the whole rollout, so what fails gets a second try, with new witnesses. The API may have been
   * away for a moment, and Services fail everywhere while their endpoints are on a node that is cut off.
   */
  private async confirm(first: Baseline[]): Promise<Baseline[]> {
    const failing = nodesOf(first.filter(lackedTraffic)).filter((node) => this.nodes.get(node)?.health === "ready");
    if (failing.length === 0) return first;
    await this.close();
    await this.prepare(first);
    const byNode = new Map([...first, ...(await this.probeAll(failing))].map((each) => [each.node, each]));
    return [...byNode.values()];
  }

  private hasLostWitness(): boolean {
    const { witnesses = [], prober } = this.stand ?? {};
    return witnesses.some((node) => this.nodes.isDown(node)) || (typeof prober === "object" && prober.hasLostWitness);
  }

  private async probeOnce(nodes: readonly string[], terms: ProbeTerms): Promise<Map<string, ProbeOutcome>> {
    const { prober } = await this.prepare();
    return typeof prober === "string" ? new Map(nodes.map((node) => [node, prober])) : prober.probe(nodes, terms);
  }

  private async probeAll(nodes: readonly string[]): Promise<Baseline[]> {
    const { witnesses } = await this.prepare();
    const outcomes = new Map<string, ProbeOutcome>(nodes.map((node) => [node, "the node is not Ready"]));
    const ready = [...new Set([...witnesses, ...nodes])].filter((node) => this.nodes.get(node)?.health === "ready");
    for (const batch of inBatches(ready, probeBatchSize)) {
      for (const [node, outcome] of await this.probe(batch)) outcomes.set(node, outcome);
    }
    return baselinesFrom(outcomes);
  }

  private async openStand(baselines: readonly Baseline[]): Promise<Stand> {
    const { probe, exclude } = this.policy;
    const patience = {
      startSeconds: Math.max(probe.timeoutSeconds, leastStartSeconds),
      dnsSeconds: probe.timeoutSeconds,
    };
    const doubtful = new Set([...nodesOf(baselines.filter(lackedPodTraffic)), ...this.rollout.inFlight]);
    // An excluded node is spared where others will do, and still beats a probe that never leaves its node.
    const isSecondChoice = ({ name }: NodeFacts): boolean => doubtful.has(name) || exclude.includes(name);
    let candidates = this.nodes.all.filter(({ health }) => health === "ready");
    let reason = "no node has a pod network";
    for (let attempt = 0; attempt < witnessAttempts; attempt++) {
      const trusted = candidates.filter((node) => !isSecondChoice(node));
      const [first, ...rest] = namesOf(chooseWitnesses(trusted, candidates.filter(isSecondChoice)));
      if (first === undefined) break;
      try {
        return {
          witnesses: [first, ...rest],
          prober: await Prober.open(this.context, { ...probe, ...patience }, [first, ...rest]),
        };
      } catch (error) {
        if (!(error instanceof NoWitness)) throw error;
        reason = error.message;
        candidates = candidates.filter(({ name }) => name !== first);
      }
    }
    return { witnesses: [], prober: reason };
  }
}
