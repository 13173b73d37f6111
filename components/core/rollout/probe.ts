import type { V1DaemonSet } from "@kubernetes/client-node";
import { foreignNetwork, unverifiedTaint } from "../../../cluster/names";
import { agentsAmong, needsProbe } from "../../../cluster/state/agents";
import { namesOf } from "../../../cluster/state/nodes";
import { tolerates } from "../../../cluster/state/placement";
import type { Verification } from "../../../cluster/steps/verify";
import { listOf } from "../../../cluster/wording";
import { type Diagnostics, settingPath } from "../config/diagnostics";
import { type JoiningNodes, type PlanContext, stayingNodes } from "../plan/context";
import { checkProbeTolerates, probeSettings } from "../plan/policy";
import { checkOverrides, remindOfPullSecrets } from "./image-checks";
import { type AgentPlan, isDue } from "./plan";
import type { PluginPlan } from "./plugin-plan";

/** One step after the first join phase and one after each batch, so that no node waits for a join that has failed before. */
export interface ProbePlan {
  readonly first: Verification | undefined;
  readonly batches: readonly (Verification | undefined)[];
}

/** The nodes that join and leave in a run. */
interface NodeChanges {
  readonly joiningNodes: JoiningNodes;
  readonly batches: readonly {
    readonly leaving: readonly string[];
    readonly joinPhase: { readonly joining: readonly string[] };
    /** The batch begins only once every worker of the stack is admitted. */
    readonly waitsForAll: boolean;
  }[];
}

export const nobodyJoins: NodeChanges = { joiningNodes: { first: [], late: [] }, batches: [] };

function checkToleratesUnverified(section: string, daemonSet: V1DaemonSet | undefined, diagnostics: Diagnostics): void {
  const pod = daemonSet?.spec?.template.spec;
  if (!pod || tolerates(pod, unverifiedTaint)) return;
  diagnostics.refuse({
    path: settingPath(section),
    reason: `${daemonSet.metadata?.name ?? ""} does not tolerate the taint ${unverifiedTaint.key}, so a new node could never pass the probe.`,
    remedy: `Give its DaemonSet the toleration {operator: Exists}${section === "network" ? "" : " before Weft adopts it"}.`,
  });
}

function verification(agents: readonly AgentPlan[], context: PlanContext): Verification {
  const { gate, nodeTimeout, acceptLoss } = context.rollout;
  return {
    gate,
    probe: probeSettings(
      context,
      agents.map(({ agent }) => agent.daemonSet),
    ),
    nodeTimeoutMs: nodeTimeout * 1000,
    transport: agents.map(({ agent }) => agent.transport).find(Boolean),
    accepted: acceptLoss,
    expected: [],
    postponed: [],
    lenient: false,
    completes: agents.map(({ agent }) => agent.name),
  };
}

/** For a cluster without a pod network: a step that probes no node, and only ends the run's rollouts. */
export function planWithoutProbe(agents: readonly AgentPlan[], context: PlanContext): Verification | undefined {
  const rolls = agents.some(({ waves, awaitsLastProbe }) => awaitsLastProbe ?? waves.some(Boolean));
  return rolls ? { ...verification(agents, context), postponed: namesOf(context.facts.nodes) } : undefined;
}

/** A probe fails the run unless a batch follows that need not wait for it. The last one ends the rollouts. */
function inSequence(common: Verification, isDueFirst: boolean, { joiningNodes, batches }: NodeChanges): ProbePlan {
  const due = batches.filter(({ leaving, joinPhase }) => leaving.length + joinPhase.joining.length > 0);
  const probeBefore = (next: number): Verification => {
    const [done, coming] = [due.slice(0, next), due.slice(next)];
    const last = done.at(-1);
    return {
      ...common,
      // A batch that waits for all follows a probe that has already judged the earlier joins.
      expected: last?.waitsForAll
        ? last.joinPhase.joining
        : [...joiningNodes.first, ...done.flatMap(({ joinPhase }) => joinPhase.joining)],
      postponed: [...new Set(coming.flatMap(({ leaving, joinPhase }) => [...joinPhase.joining, ...leaving]))],
      lenient: coming[0]?.waitsForAll === false,
      ...(coming.length > 0 && { completes: [] }),
    };
  };
  const hasProbed = (upTo: number): boolean =>
    isDueFirst || due.slice(0, upTo).some(({ joinPhase }) => joinPhase.joining.length > 0);
  const afterBatch = (
    { joinPhase, waitsForAll }: NodeChanges["batches"][number],
    index: number,
  ): Verification | undefined => {
    const next = due[index + 1];
    const isFinal = !next || next.waitsForAll !== waitsForAll;
    return joinPhase.joining.length > 0 || (isFinal && hasProbed(index)) ? probeBefore(index + 1) : undefined;
  };
  return { first: isDueFirst ? probeBefore(0) : undefined, batches: due.map(afterBatch) };
}

export function planProbe(
  agents: readonly AgentPlan[],
  hosts: NodeChanges,
  context: PlanContext,
  plugins: readonly PluginPlan[] = [],
): ProbePlan {
  // A plugin with no agent is another tool's, and a node must pass with it once.
  const external = plugins.find((plugin) => plugin.agents.length === 0);
  const foreign = external && foreignNetwork;
  const { facts, diagnostics } = context;
  const { first, late } = hosts.joiningNodes;
  const joining = [...first, ...late];
  const { gate } = context.rollout;
  if (joining.length > 0) {
    for (const { agent } of agents) checkToleratesUnverified(agent.section, agent.daemonSet, diagnostics);
    checkToleratesUnverified("network", external?.daemonSet, diagnostics);
  }
  const live = { agents: agentsAmong(facts.daemonSets, facts.configMaps), foreign };
  const starting = plugins.some(({ isStarting }) => isStarting) || agents.some(({ install }) => install !== undefined);
  const unproven = stayingNodes(context).filter((node) => starting || needsProbe(node, live, gate));
  const reachable = unproven.filter(({ health }) => health !== "down");
  const down = unproven.filter(({ health }) => health === "down");

  const probed = [...namesOf(reachable), ...joining];
  checkProbeTolerates(reachable, context);
  if (probed.length > 0) {
    if (gate === "traffic") diagnostics.announce(`probe: short-lived pods send real traffic from ${listOf(probed)}.`);
    else diagnostics.skip(`traffic on ${listOf(probed)}`, "weft:rollout.gate is readiness");
  }
  if (down.length > 0) {
    diagnostics.skip(
      `traffic on ${listOf(namesOf(down))}`,
      "the kubelet there is down; a run after it returns does so",
    );
  }

  const common = { ...verification(agents, context), ...(foreign && { foreign }) };
  // A rollout ignores a node's baseline failures, so this probe judges that node.
  const hasWork = first.length > 0 || reachable.length > 0 || agents.some(isDue);
  // A step that was killed just after its work has left its pods and Services. The probe step sweeps first.
  const sweeps = !hasWork && facts.isLocked === true;
  if (sweeps) diagnostics.announce("lock: a step of another run holds it, or was killed; what that leaves is removed.");
  const isDueFirst = hasWork || sweeps;
  // The probe is planned last, so by now every image is known.
  checkOverrides(context);
  if (isDueFirst || late.length > 0) remindOfPullSecrets(agents, context);
  return inSequence(common, isDueFirst, hosts);
}
