import type { V1DaemonSet } from "@kubernetes/client-node";
import { AgentPods } from "../nodes/agent-pods";
import { agentOf } from "../state/agents";
import { currentHash, qualifiedName } from "../state/daemon-set";
import { Failure } from "../failure";
import { NodeJobs } from "../nodes/node-jobs";
import { workerName } from "../nodes/worker";
import type { HostHome } from "../probe/objects";
import type { LockedContext } from "../nodes/node-work";
import { LiveGate } from "./gate";
import { type Journal, type Rollout, saveJournal } from "../state/journal";
import { LiveNodeUpdater, type UpdaterParts } from "./node-updater";
import type { Policy } from "./policy";
import type { RolloutRun } from "./run";
import { Traffic } from "./traffic";

/** What a step has in hand before it knows the DaemonSet. */
export interface RolloutStep extends LockedContext {
  readonly policy: Policy;
  readonly journal: Journal;
}

/** What works on the nodes, whichever template the DaemonSet has. */
export interface Tools extends RolloutStep {
  readonly rollout: Rollout;
  readonly home: HostHome;
  readonly jobs: NodeJobs;
  readonly traffic: Traffic;
}

export interface LiveRun extends RolloutRun {
  readonly parts: UpdaterParts & Tools;
  /** Of the template that the DaemonSet had when the site was opened. */
  readonly hash: string;
}

/** The pods on the hosts' network run in the agent's namespace, which admits such pods. */
export async function openTools(step: RolloutStep, rollout: Rollout, { metadata, spec }: V1DaemonSet): Promise<Tools> {
  const { context, policy, nodes } = step;
  const { serviceAccountName, imagePullSecrets } = spec?.template.spec ?? {};
  const home = { namespace: metadata?.namespace ?? "", serviceAccountName, imagePullSecrets };
  const { pullSecrets } = policy.probe;
  const jobs = await NodeJobs.open(context, { ...home, pullSecrets, timeoutMs: policy.nodeTimeoutMs }, nodes);
  const traffic = new Traffic(context, policy, nodes, rollout, home);
  jobs.workerOn = (node) => {
    const pod = traffic.pods.hostPodOn(node);
    return pod?.spec?.containers.some(({ name }) => name === workerName) ? pod : undefined;
  };
  return { ...step, rollout, home, jobs, traffic };
}

export async function openRun(tools: Tools, daemonSet: V1DaemonSet): Promise<LiveRun> {
  const { context, interrupted, policy, nodes, rollout, traffic } = tools;
  const agent = agentOf(daemonSet);
  if (!agent) throw new Failure(`Someone has replaced DaemonSet ${qualifiedName(daemonSet)}. Run \`pulumi up\` again.`);

  const [hash, pods] = await Promise.all([currentHash(context, daemonSet), AgentPods.follow(context, agent)]);
  const parts = { ...tools, pods };
  const journal = Object.assign(tools.journal, { rollout });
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
    save: () => saveJournal(context.api, agent.name, journal),
    report: context.report,
  };
}
