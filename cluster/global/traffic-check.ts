import { setTimeout as sleep } from "node:timers/promises";
import { Failure, type Failures } from "../failure";
import { annotations, systemNamespace } from "../names";
import type { JobContext } from "../nodes/node-work";
import { newTemporaryObjects } from "../nodes/temporary-objects";
import { judgeNode, type Outcome } from "../rollout/baseline";
import { type Policy, reasonToSkip } from "../rollout/policy";
import type { TrafficState } from "../rollout/probe-pods";
import { Traffic } from "../rollout/traffic";
import { baselineUserChecks, requireUserChecks } from "../rollout/user-checks";
import { nodesOf, type Rollout } from "../state/journal";
import { namesOf } from "../state/nodes";

/** The time for agents to act on a change. Until they have, traffic flows as before and proves nothing. */
const settleMs = 8000;

/** The probe from every node and the user checks, before and after a change that reaches all nodes. */
export class TrafficCheck {
  private readonly traffic: Traffic;
  private readonly state: TrafficState & Pick<Rollout, "failedChecks">;

  constructor(
    private readonly jobContext: JobContext,
    private readonly agent: string,
    private readonly policy: Policy,
  ) {
    this.state = { id: newTemporaryObjects(systemNamespace).id, baselines: [], moved: [], inFlight: [] };
    this.traffic = new Traffic(jobContext.context, policy, jobContext.nodes, this.state, {
      namespace: systemNamespace,
    });
  }

  /** The nodes that are probed. */
  get nodes(): string[] {
    const known = new Set(nodesOf(this.state.baselines));
    return this.reachable().filter((node) => known.has(node));
  }

  async takeBaselines(): Promise<void> {
    const { jobContext, policy, state, traffic } = this;
    const { interrupted: signal, context } = jobContext;
    if (policy.gate === "traffic") {
      const { baselines, unchecked } = await traffic.takeBaselines(this.reachable(), signal, true);
      state.baselines = baselines;
      for (const [node, reason] of await traffic.prepare(this.nodes, signal, true)) unchecked.set(node, reason);
      for (const [node, reason] of unchecked) context.report(`${node}: cannot be checked (${reason})`);
      state.baselines = baselines.filter(({ node }) => !unchecked.has(node));
      if (this.nodes.length === 0) throw new Failure("No node can be checked, so the change was not made.");
    }
    await baselineUserChecks(policy, state, { signal, report: context.report });
  }

  /** A node that fails as it did before is left to the run's last probe. */
  async judge(soakMs = 0): Promise<Failures> {
    const { jobContext, policy, state, traffic } = this;
    const { interrupted: signal } = jobContext;
    await sleep(settleMs + soakMs, undefined, { signal });
    const probed = this.nodes;
    const failures: Failures = new Map();
    const outcomes = probed.length > 0 ? await traffic.probe(probed, probed, { signal }) : new Map<string, Outcome>();
    for (const [node, outcome] of outcomes) {
      const judged = judgeNode(node, outcome, state, policy, "noWorse");
      if (typeof judged === "string") failures.set(node, judged);
      else if (judged.passed !== "traffic") {
        await jobContext.nodes.patchMetadata(node, { annotations: { [annotations.probed(this.agent)]: null } });
      }
    }
    traffic.release(probed);
    if (failures.size === 0) await requireUserChecks(policy, state, signal);
    return traffic.withCauses(failures, outcomes, signal);
  }

  /** If this fails the next step deletes the pods. */
  async close(): Promise<void> {
    await this.traffic.pods.close().catch(() => undefined);
  }

  private reachable(): string[] {
    return namesOf(this.jobContext.nodes.all.filter((node) => !reasonToSkip(node, this.policy)));
  }
}
