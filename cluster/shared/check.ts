import { setTimeout as sleep } from "node:timers/promises";
import { annotations } from "../marks";
import type { Bench } from "../node-work";
import { isLinux, namesOf } from "../nodes";
import { probeBatchSize } from "../probe/prober";
import type { Failures } from "../probe/verdict";
import { judgeOutcomes } from "../rollout/excuses";
import type { Baseline } from "../rollout/journal";
import { type Policy, reasonToSkip } from "../rollout/policy";
import { Traffic } from "../rollout/traffic";
import { inBatches } from "../waiting";

/** For agents to act on a change. Until they have, traffic flows as before and proves nothing. */
const settleMs = 8000;

/** The probe from every node, before and after a change that reaches them all. */
export class ClusterCheck {
  private readonly traffic: Traffic;
  private readonly state = { baselines: [] as readonly Baseline[], inFlight: [] };

  constructor(
    private readonly bench: Bench,
    private readonly agent: string,
    private readonly policy: Policy,
  ) {
    this.traffic = new Traffic({ ...bench.context, signal: bench.interrupted }, policy, bench.nodes, this.state);
  }

  get nodes(): string[] {
    return namesOf(this.bench.nodes.all.filter((node) => isLinux(node) && !reasonToSkip(node, this.policy)));
  }

  async takeBaselines(): Promise<void> {
    this.state.baselines = await this.traffic.takeBaselines(this.nodes);
  }

  /** A node that fails as it did before is left to the run's last probe. */
  async judge(soakMs = 0): Promise<Failures> {
    const { interrupted, nodes } = this.bench;
    await sleep(settleMs + soakMs, undefined, { signal: interrupted });
    const { baselines } = this.state;
    const known = this.nodes.filter((name) => baselines.some(({ node }) => node === name));
    for (const batch of inBatches(known, probeBatchSize)) {
      const outcomes = await this.traffic.probe(batch);
      const { passes, failures } = judgeOutcomes(outcomes, baselines, this.policy.transport);
      if (failures.size > 0) return failures;
      for (const [node, { passed }] of passes) {
        if (passed !== "traffic") await nodes.mark(node, { annotations: { [annotations.probed(this.agent)]: null } });
      }
    }
    return new Map();
  }

  /** If this fails the next step sweeps up. */
  async close(): Promise<void> {
    await this.traffic.close().catch(() => undefined);
  }
}
