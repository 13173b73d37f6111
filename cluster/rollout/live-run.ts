// The contexts of a rollout on a live cluster, each built from the one before: step, tools, run.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { AgentPods } from "../nodes/agent-pods";
import { agentOf } from "../state/agents";
import { currentHash, qualifiedName } from "../state/daemon-set";
import { Failure } from "../failure";
import { recordEvents } from "../nodes/events";
import { NodeJobs } from "../nodes/node-jobs";
import { workerName } from "../nodes/worker";
import type { HostPodOptions } from "../probe/objects";
import type { LockedContext } from "../nodes/node-work";
import { LiveGate } from "./gate";
import type { Journal, Rollout } from "../state/journal";
import { LiveNodeUpdater } from "./node-updater";
import { JournalWriter } from "./journal-writer";
import type { Policy } from "./policy";
import type { RolloutRun } from "./run";
import { Traffic } from "./traffic";

/** What a step has before it knows the DaemonSet. */
export interface RolloutStep extends LockedContext {
  readonly policy: Policy;
  readonly journal: Journal;
}

/** Adds the jobs and the probe, which do not depend on the DaemonSet's template. */
export interface RolloutTools extends RolloutStep {
  readonly rollout: Rollout;
  readonly home: HostPodOptions;
  readonly jobs: NodeJobs;
  readonly traffic: Traffic;
}

export interface LiveRun extends RolloutRun {
  readonly parts: RolloutTools & { readonly pods: AgentPods };
  /** The hash of the DaemonSet's template when the run was opened. */
  readonly hash: string;
}

/** Host-network pods run in the agent's namespace, which admits such pods. */
export async function openTools(step: RolloutStep, rollout: Rollout, daemonSet: V1DaemonSet): Promise<RolloutTools> {
  const { context, policy, nodes } = step;
  const { serviceAccountName, imagePullSecrets } = daemonSet.spec?.template.spec ?? {};
  const home = { namespace: daemonSet.metadata?.namespace ?? "", serviceAccountName, imagePullSecrets };
  const { pullSecrets } = policy.probe;
  const jobs = await NodeJobs.open(context, { ...home, pullSecrets, timeoutMs: policy.nodeTimeoutMs }, nodes);
  const traffic = new Traffic(context, policy, nodes, rollout, home);
  jobs.workerOn = (node) => {
    const pod = traffic.pods.hostPodOn(node);
    return pod?.spec?.containers.some(({ name }) => name === workerName) ? pod : undefined;
  };
  return { ...step, rollout, home, jobs, traffic };
}

export async function openRun(tools: RolloutTools, daemonSet: V1DaemonSet): Promise<LiveRun> {
  const { context, interrupted, policy, nodes, rollout, traffic } = tools;
  const agent = agentOf(daemonSet);
  if (!agent) throw new Failure(`Someone has replaced DaemonSet ${qualifiedName(daemonSet)}. Run \`pulumi up\` again.`);

  const [hash, pods] = await Promise.all([currentHash(context, daemonSet), AgentPods.follow(context, agent)]);
  const parts = { ...tools, pods };
  const journal = Object.assign(tools.journal, { rollout });
  const writer = new JournalWriter(context.api, agent.name);
  const gate = new LiveGate(interrupted, policy, rollout, pods, traffic);
  const awaitStart = async (node: string): Promise<string | undefined> => (await gate.awaitStart([node])).get(node);
  return {
    parts,
    hash,
    policy,
    journal,
    updater: new LiveNodeUpdater(parts, { daemonSet, hash }, awaitStart),
    gate,
    signal: interrupted,
    nodes: () => nodes.all,
    save: () => writer.save(journal),
    report: context.report,
    recordEvents: (reason, messages) =>
      recordEvents(
        context.api,
        reason,
        [...messages].map(([node, words]) => [node, `${agent.name}: ${words}`]),
      ),
  };
}
