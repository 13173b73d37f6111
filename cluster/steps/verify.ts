import type { V1DaemonSet, V1Node } from "@kubernetes/client-node";
import { admit } from "../admission";
import { AgentPods } from "../agent-pods";
import { agentsAmong, type LiveAgent, needsProbe, runsOn } from "../agents";
import { LiveList } from "../api/live-list";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { withLock } from "../lock";
import { labels, unverifiedTaint } from "../marks";
import { describeNode, isLinux, isUnverified, namesOf, type NodeFacts } from "../nodes";
import type { CheckResult } from "../probe/checks";
import { Prober, removeProbeObjects } from "../probe/prober";
import { explainFaults, faultsOf, type Transport } from "../probe/verdict";
import { chooseWitnesses } from "../probe/witnesses";
import { firstFound, inBatches, waitFor } from "../waiting";
import { count, indent, listOf } from "../wording";
import type { StepContext } from "./context";

export interface Verification {
  readonly namespace: string;
  readonly image: string;
  readonly transport: Transport;
  /** Nodes that have just joined. They must register and pass, where another node that is down is skipped. */
  readonly expected: readonly string[];
  /** Nodes that are joining now, which a later step verifies. */
  readonly postponed: readonly string[];
}

const registerMs = 60_000;
/** Includes pulling the agents' images. */
const readyMs = 300_000;
const batchSize = 50;
const failuresDetailed = 5;

/** What is wrong, by node. */
type Failures = Map<string, string>;

async function awaitNodeReady(
  { signal }: StepContext,
  nodes: LiveList<V1Node>,
  agentPods: readonly AgentPods[],
  name: string,
): Promise<string | undefined> {
  const current = (): NodeFacts | undefined => {
    const node = nodes.get(name);
    return node && describeNode(node);
  };
  const node = await waitFor(current, { timeoutMs: registerMs, signal });
  if (!node) return "the cluster has no Node of this name";

  const own = agentPods.filter(({ agent }) => runsOn(agent, node));
  await Promise.all(own.map((pods) => pods.retryIfStuck(name)));
  // An agent that cannot start often keeps another waiting, so the first trouble is the answer.
  const trouble = await firstFound(own.map((pods) => pods.awaitReady(name, readyMs)));
  if (trouble !== undefined) return trouble;

  const ready = await waitFor(() => current()?.health === "ready", { timeoutMs: readyMs, signal });
  return ready ? undefined : `the node is not Ready: ${current()?.healthMessage ?? "it was deleted"}`;
}

async function probeAndAdmit(
  context: StepContext,
  input: Verification,
  agents: readonly LiveAgent[],
  { proven, unproven }: { proven: readonly NodeFacts[]; unproven: readonly NodeFacts[] },
): Promise<Failures> {
  const failures: Failures = new Map();
  const witnesses = chooseWitnesses(proven, unproven);
  const [first, ...others] = namesOf(witnesses);
  if (first === undefined || unproven.length === 0) return failures;
  // Witnesses go first: whether to blame one for the others' failures depends on its own results.
  const ordered = unproven.toSorted((a, b) => Number(witnesses.includes(b)) - Number(witnesses.includes(a)));

  await Prober.with(context, input, [first, ...others], async (prober) => {
    const results = new Map<string, readonly CheckResult[]>();
    for (const batch of inBatches(ordered, batchSize)) {
      context.report(`sending traffic from ${listOf(namesOf(batch))}`);
      for (const [name, outcome] of await prober.probe(namesOf(batch))) {
        if (typeof outcome === "string") failures.set(name, outcome);
        else results.set(name, outcome);
      }
      const judge = async (node: NodeFacts): Promise<void> => {
        const faults = faultsOf(node.name, results);
        if (faults.length > 0) failures.set(node.name, explainFaults(faults, input.transport));
        else await admit(context.api, node, agents);
      };
      await Promise.all(batch.filter(({ name }) => results.has(name)).map(judge));
    }
  });
  return failures;
}

function describeFailures(failures: Failures, total: number, tainted: readonly string[]): string {
  const names = [...failures.keys()].sort();
  const lines = [`Traffic does not flow on ${failures.size} of the ${count(total, "node")} checked.`];
  for (const name of names.slice(0, failuresDetailed)) lines.push(`${name}:`, indent(failures.get(name) ?? ""));
  if (names.length > failuresDetailed) lines.push(`Also failed: ${listOf(names.slice(failuresDetailed))}.`);
  if (tainted.length > 0) lines.push(`The taint ${unverifiedTaint.key} keeps workloads off ${listOf(tainted)}.`);
  return [...lines, "Mend the cause and run `pulumi up` again."].join("\n");
}

async function verifyLocked(context: StepContext, input: Verification): Promise<void> {
  const { api, signal, report } = context;
  const [nodes, daemonSets] = await Promise.all([
    LiveList.follow<V1Node>(api, paths.nodes(), {}, signal),
    api.list<V1DaemonSet>(paths.daemonSets(), { labelSelector: labels.agent }),
    removeProbeObjects(api, input.namespace),
  ]);
  const agents = agentsAmong(daemonSets.items);
  const present = (): NodeFacts[] =>
    nodes.items.map(describeNode).filter((node) => isLinux(node) && !input.postponed.includes(node.name));
  const due = present().filter((node) => node.health !== "down" && needsProbe(node, agents));
  const targets = new Set([...namesOf(due), ...input.expected]);
  if (targets.size === 0) return;

  report(`waiting for ${listOf([...targets])} to be Ready`);
  const agentPods = await Promise.all(agents.map((agent) => AgentPods.follow(context, agent)));
  const failures: Failures = new Map();
  const awaitTarget = async (name: string): Promise<void> => {
    const trouble = await awaitNodeReady(context, nodes, agentPods, name);
    if (trouble !== undefined) failures.set(name, trouble);
  };
  await Promise.all([...targets].map(awaitTarget));

  const proven = present().filter(
    (node) => node.health === "ready" && !needsProbe(node, agents) && !targets.has(node.name),
  );
  const unproven = present().filter(({ name }) => targets.has(name) && !failures.has(name));
  const faults = await probeAndAdmit(context, input, agents, { proven, unproven });
  for (const [name, fault] of faults) failures.set(name, fault);

  const tainted = namesOf(present().filter((node) => failures.has(node.name) && isUnverified(node)));
  if (failures.size > 0) throw new Failure(describeFailures(failures, targets.size, tainted));
  report(`traffic flows on ${listOf([...targets])}`);
}

/** Probes every node that has not passed with the agents that it now runs, and admits each one that does. */
export function verify(context: StepContext, input: Verification): Promise<void> {
  return withLock(context, (locked) => verifyLocked(locked, input));
}
