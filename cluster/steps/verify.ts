// The step that probes new and changed nodes, admits those that pass, and ends the rollouts that waited for it.
import type { V1Node } from "@kubernetes/client-node";
import { type Api, retryOnConflict, type StepContext } from "../api/client";
import { paths } from "../api/paths";
import { causeKinds } from "../diagnosis/kinds";
import { findUnreached, sharedAddress } from "../diagnosis/node-address";
import { describeByNode, Failure, type Failures } from "../failure";
import { annotations, unverifiedTaint } from "../names";
import { AgentPods } from "../nodes/agent-pods";
import { probeBatchSize } from "../nodes/each-node";
import { LiveNodes } from "../nodes/live-nodes";
import { withLock } from "../nodes/lock";
import { adviceOnPull } from "../nodes/pull-secrets";
import { removeLeftovers } from "../nodes/temporary-objects";
import { findBlockingPolicy } from "../probe/blocked";
import { type FirstProbe, probeFirstTime } from "../rollout/first-probe";
import { passedWords } from "../probe/verdict";
import { completeRollout } from "../rollout/finish";
import { withOtherChanges } from "../rollout/messages";
import { type GateKind, needsProbe, type ProbedWith, probeRecords, readAgents, runsOn } from "../state/agents";
import { readJournal } from "../state/journal";
import { isUnverified, namesOf, type NodeFacts } from "../state/nodes";
import { firstFound, inBatches, waitFor } from "../waiting";
import { count, listOf } from "../wording";

export interface Verification extends Pick<ProbedWith, "foreign">, FirstProbe {
  readonly gate: GateKind;
  /** The time for an agent to be Ready, including the pull of its images. */
  readonly nodeTimeoutMs: number;
  /** Nodes that have just joined, which must register and pass. Any other node that is down is skipped. */
  readonly expected: readonly string[];
  /** Nodes that are leaving, or that join later in the run. */
  readonly postponed: readonly string[];
  /** Only report failures: a later step verifies again, and one bad node should not block the work between. */
  readonly lenient: boolean;
  /** The agents whose rollouts end if this step passes. Set for the last probe of a run. */
  readonly completes: readonly string[];
}

async function awaitNodeReady(
  { signal }: StepContext,
  readyMs: number,
  nodes: LiveNodes,
  agentPods: readonly AgentPods[],
  name: string,
): Promise<string | undefined> {
  const current = (): NodeFacts | undefined => nodes.get(name);
  await nodes.awaitRegistered([name], signal);
  const node = current();
  if (!node) {
    return "its kubelet has not registered a Node. See its log; to reset the host, give it a new `rejoin` value";
  }
  const preparationError = node.annotations[annotations.preparationError];
  if (preparationError !== undefined) return preparationError;

  const own = agentPods.filter(({ agent }) => runsOn(agent, node));
  await Promise.all(own.map((pods) => pods.retryIfStuck(name)));
  // An agent that cannot start often keeps another waiting, so the first error is the one to report.
  const errorOf = async (pods: AgentPods): Promise<string | undefined> => {
    const found = await pods.awaitReady(name, readyMs);
    return found === undefined || pods.hasErrorOn(name) ? found : pods.withLog(name, found);
  };
  const error = await firstFound(own.map(errorOf));
  if (error !== undefined) return error;

  const ready = await waitFor(() => current()?.health === "ready", { timeoutMs: readyMs, signal });
  return ready ? undefined : `the node is not Ready: ${current()?.healthMessage ?? "it was deleted"}`;
}

/** Records that a node has passed a gate with the agents that it runs, and opens it to workloads, in one write. */
export async function admit(api: Api, node: NodeFacts, subjects: ProbedWith, passed: GateKind): Promise<void> {
  const path = paths.nodes(node.name);
  const records = Object.fromEntries(
    [...probeRecords(node, subjects, passed)].map(([name, record]) => [annotations.probed(name), record]),
  );
  await retryOnConflict(async () => {
    const { metadata, spec } = await api.get<V1Node>(path);
    // Taints are written as a whole list. The version keeps this from undoing someone else's change to it.
    await api.merge(path, {
      metadata: { resourceVersion: metadata?.resourceVersion, annotations: records },
      spec: { taints: spec?.taints?.filter(({ key }) => key !== unverifiedTaint.key) },
    });
  });
}

function blameAddress(seen: string): string {
  const { title, remedy } = causeKinds["node-address"];
  return `Cause: ${title}.\n  - ${seen}\n  ${remedy}`;
}

async function verifyNodes(
  context: StepContext,
  input: Verification,
  nodes: LiveNodes,
  agents: ProbedWith["agents"],
): Promise<void> {
  const { api, report } = context;
  const subjects = { agents, foreign: input.foreign };
  const present = (): NodeFacts[] => nodes.all.filter((node) => !input.postponed.includes(node.name));
  const due = present().filter((node) => node.health !== "down" && needsProbe(node, subjects, input.gate));
  const targets = new Set([...namesOf(due), ...input.expected]);
  if (targets.size === 0) return;

  report(`waiting for ${listOf([...targets])} to be Ready`);
  const agentPods = await Promise.all(agents.map((agent) => AgentPods.follow(context, agent)));
  const failures: Failures = new Map();
  const awaitTarget = async (name: string): Promise<void> => {
    const error = await awaitNodeReady(context, input.nodeTimeoutMs, nodes, agentPods, name);
    if (error !== undefined) failures.set(name, error);
  };
  await Promise.all([...targets].map(awaitTarget));

  const isAsked = (node: NodeFacts): boolean =>
    targets.has(node.name) && node.health !== "down" && !(annotations.preparationError in node.annotations);
  const asked = input.gate === "traffic" ? present().filter(isAsked) : [];
  for (const [name, seen] of await findUnreached(context, asked, input.probe.timeoutSeconds)) {
    failures.set(name, blameAddress(seen));
  }

  const proven = present().filter(
    (node) => node.health === "ready" && !needsProbe(node, subjects, input.gate) && !targets.has(node.name),
  );
  const unproven = present().filter(({ name }) => targets.has(name) && !failures.has(name));
  const advice: string[] = [];
  if (input.gate === "readiness") {
    for (const node of unproven) await admit(api, node, subjects, "readiness");
  } else if (unproven.length > 0) {
    const { faults, unchecked } = await probeFirstTime(context, input, nodes, { proven, unproven });
    for (const [name, fault] of faults) {
      const shared = sharedAddress(nodes.all, name);
      failures.set(name, shared === undefined ? fault : blameAddress(shared));
    }
    for (const [name, reason] of unchecked) {
      targets.delete(name);
      report(`${name}: cannot be checked (${reason}), and is due in the next run`);
    }
    const passing = unproven.filter(({ name }) => !faults.has(name) && !unchecked.has(name));
    for (const batch of inBatches(passing, probeBatchSize)) {
      await Promise.all(batch.map((node) => admit(api, node, subjects, "traffic")));
    }
    const blocked = faults.size > 0 && (await findBlockingPolicy(api, input.probe.namespace));
    if (blocked) advice.push(blocked.message);
  }

  const tainted = namesOf(present().filter((node) => failures.has(node.name) && isUnverified(node)));
  if (failures.size === 0) {
    if (targets.size > 0) report(`${passedWords[input.gate]} on ${listOf([...targets])}`);
    return;
  }
  if (input.lenient) {
    report(`failed on ${listOf([...failures.keys()])}, which a later step tries again`);
    return;
  }
  for (const name of tainted) {
    await nodes.patchMetadata(name, { annotations: { [annotations.preparationError]: null } });
  }
  const namespaces = [...agents.flatMap(({ daemonSet }) => daemonSet.metadata?.namespace ?? []), input.probe.namespace];
  const remedy = await adviceOnPull(api, [...failures.values()].join("\n"), namespaces, input.probe);
  if (remedy) advice.push(remedy);
  const heading = `Traffic does not flow on ${failures.size} of the ${count(targets.size, "node")} checked.`;
  const lines = [heading, describeByNode(failures)];
  if (tainted.length > 0) lines.push(`The taint ${unverifiedTaint.key} keeps workloads off ${listOf(tainted)}.`);
  throw new Failure([...lines, "Fix the cause and run `pulumi up` again.", ...advice].join("\n"));
}

/** Probes every node that has not passed with the agents that it now runs, and admits each one that does. */
export function verify(context: StepContext, input: Verification): Promise<void> {
  const { api } = context;
  const work = async (locked: StepContext): Promise<void> => {
    const [nodes, agents] = await Promise.all([LiveNodes.follow(locked), readAgents(api), removeLeftovers(api)]);
    await verifyNodes(locked, input, nodes, agents);
    for (const agent of agents.filter(({ name }) => input.completes.includes(name))) {
      const journal = await readJournal(api, agent.name);
      if (journal.rollout?.isDone) await completeRollout({ context: locked, nodes }, agent, journal);
    }
  };
  return withOtherChanges(api, undefined, () => withLock(context, work));
}
