import type { StepContext } from "../api/client";
import { describeByNode, Failure, type Failures } from "../failure";
import { annotations } from "../names";
import { AgentPods } from "../nodes/agent-pods";
import { LiveNodes } from "../nodes/live-nodes";
import { readAgents, runsOn } from "../state/agents";
import { isUnverified, namesOf } from "../state/nodes";
import { firstFound } from "../waiting";
import { listOf } from "../wording";

export interface Readiness {
  readonly agents: readonly string[];
  /** On how many nodes an agent must be Ready. `all` skips down nodes, and new ones, which the probe checks. */
  readonly needs: "one" | "all";
  readonly exclude: readonly string[];
  readonly timeoutMs: number;
  /** Replaces every pod at once first, so it is only for agents that carry no traffic now. */
  readonly restart?: boolean;
  /** Clears the nodes' `probed` annotations, so that they are due for the probe again. */
  readonly forgetProbes?: boolean;
}

async function awaitAgent(context: StepContext, pods: AgentPods, nodes: LiveNodes, input: Readiness): Promise<void> {
  const { agent } = pods;
  const placed = nodes.all.filter((node) => runsOn(agent, node));
  if (input.forgetProbes) {
    for (const { name } of placed) {
      await nodes.patchMetadata(name, { annotations: { [annotations.probed(agent.name)]: null } });
    }
  }
  if (input.restart) {
    context.report(`restarting ${agent.name} on ${listOf(pods.nodes.toSorted())}`);
    for (const node of pods.nodes) await pods.deleteOn(node);
  }

  const alive = placed.filter(({ name, health }) => health !== "down" && !input.exclude.includes(name));
  const targets = namesOf(alive.filter((node) => input.needs === "one" || !isUnverified(node)));
  const failures: Failures = new Map();
  const awaitOn = async (node: string): Promise<string | undefined> => {
    await pods.retryIfStuck(node);
    const error = await pods.awaitReady(node, input.timeoutMs);
    if (error === undefined) return node;
    if (!nodes.isDown(node)) failures.set(node, pods.hasErrorOn(node) ? error : await pods.withLog(node, error));
    return undefined;
  };
  const waits = targets.map(awaitOn);
  const outcomes = input.needs === "one" ? [await firstFound(waits)] : await Promise.all(waits);
  const ready = outcomes.filter((node) => node !== undefined);
  if (ready.length === 0 || (input.needs === "all" && failures.size > 0)) {
    const why = describeByNode(failures) || "No node that is up runs it.";
    throw new Failure(`${agent.name} is not Ready.\n${why}\nFix the cause and run \`pulumi up\` again.`);
  }
  context.report(`${agent.name} is Ready on ${listOf(ready)}`);
}

/** Waits for agents that later work builds on. Reads their pods, since a DaemonSet's counts may be stale or zero. */
export async function awaitAgents(context: StepContext, input: Readiness): Promise<void> {
  const [nodes, agents] = await Promise.all([LiveNodes.follow(context), readAgents(context.api)]);
  for (const name of input.agents) {
    const agent = agents.find((each) => each.name === name);
    if (!agent) throw new Failure(`Someone has deleted ${name} during this run. Run \`pulumi up\` again.`);
    await awaitAgent(context, await AgentPods.follow(context, agent), nodes, input);
  }
}
