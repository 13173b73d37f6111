import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentsAmong, needsProbe } from "../../cluster/agents";
import { unverifiedTaint } from "../../cluster/marks";
import { namesOf } from "../../cluster/nodes";
import { tolerates } from "../../cluster/placement";
import type { Verification } from "../../cluster/steps/verify";
import { listOf } from "../../cluster/wording";
import { stayingNodes, type Survey } from "../checks/survey";
import { type Findings, settingPath } from "../config/findings";
import { checkOverrides, remindOfPullSecrets } from "../images/checks";
import type { HostsPlan } from "../node-join/plan";
import { type AgentPlan, isDue } from "./plan";
import { checkProbeTolerates, probeSettings } from "./policy";

/** One step after the first round of joins and one after each batch, so that no node waits for a join that has failed before. */
export interface ProbePlan {
  readonly first: Verification | undefined;
  readonly batches: readonly (Verification | undefined)[];
}

/** Who joins and leaves in a run. */
type Comings = Pick<HostsPlan, "arrivals" | "batches">;

export const nobodyJoins: Comings = { arrivals: { first: [], late: [] }, batches: [] };

/** What a plugin asks of the probe, beyond what follows from its agents. */
export interface Probing {
  /** Every node is due, whatever it has passed. */
  readonly afresh?: boolean;
  /** A network that is no agent of Weft's. */
  readonly foreign?: { readonly name: string; readonly daemonSet: V1DaemonSet | undefined };
}

function checkTolerant(section: string, daemonSet: V1DaemonSet | undefined, findings: Findings): void {
  const pod = daemonSet?.spec?.template.spec;
  if (!pod || tolerates(pod, unverifiedTaint)) return;
  findings.refuse({
    path: settingPath(section),
    reason: `${daemonSet.metadata?.name ?? ""} does not tolerate the taint ${unverifiedTaint.key}, so a new node could never pass the probe.`,
    remedy: `Give its DaemonSet the toleration {operator: Exists}${section === "network" ? "" : " before Weft takes it over"}.`,
  });
}

function verification(agents: readonly AgentPlan[], survey: Survey): Verification {
  const { gate, nodeTimeout, acceptLoss } = survey.rollout;
  return {
    gate,
    probe: probeSettings(
      survey,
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
export function planWithoutProbe(agents: readonly AgentPlan[], survey: Survey): Verification | undefined {
  const rolls = agents.some(({ waves, awaitsLastProbe }) => awaitsLastProbe ?? waves.some(Boolean));
  return rolls ? { ...verification(agents, survey), postponed: namesOf(survey.facts.nodes) } : undefined;
}

/** A probe fails the run unless a batch follows that need not wait for it. The last one ends the rollouts. */
function inSequence(shared: Verification, isDueFirst: boolean, { arrivals, batches }: Comings): ProbePlan {
  const due = batches.filter(({ leaving, round }) => leaving.length + round.joining.length > 0);
  const probeBefore = (next: number): Verification => {
    const [done, coming] = [due.slice(0, next), due.slice(next)];
    const last = done.at(-1);
    return {
      ...shared,
      // A batch that waits for all follows a probe that has had the last word on the earlier joins.
      expected: last?.waitsForAll
        ? last.round.joining
        : [...arrivals.first, ...done.flatMap(({ round }) => round.joining)],
      postponed: [...new Set(coming.flatMap(({ leaving, round }) => [...round.joining, ...leaving]))],
      lenient: coming[0]?.waitsForAll === false,
      ...(coming.length > 0 && { completes: [] }),
    };
  };
  const hasProbed = (upTo: number): boolean =>
    isDueFirst || due.slice(0, upTo).some(({ round }) => round.joining.length > 0);
  const afterBatch = ({ round, waitsForAll }: Comings["batches"][number], index: number): Verification | undefined => {
    const next = due[index + 1];
    const hasLastWord = !next || next.waitsForAll !== waitsForAll;
    return round.joining.length > 0 || (hasLastWord && hasProbed(index)) ? probeBefore(index + 1) : undefined;
  };
  return { first: isDueFirst ? probeBefore(0) : undefined, batches: due.map(afterBatch) };
}

export function planProbe(
  agents: readonly AgentPlan[],
  hosts: Comings,
  survey: Survey,
  { afresh = false, foreign }: Probing = {},
): ProbePlan {
  const { facts, findings } = survey;
  const { first, late } = hosts.arrivals;
  const joining = [...first, ...late];
  const { gate } = survey.rollout;
  if (joining.length > 0) {
    for (const { agent } of agents) checkTolerant(agent.section, agent.daemonSet, findings);
    checkTolerant("network", foreign?.daemonSet, findings);
  }
  const live = { agents: agentsAmong(facts.daemonSets, facts.configMaps), foreign: foreign?.name };
  const starting = afresh || agents.some(({ install }) => install !== undefined);
  const unproven = stayingNodes(survey).filter((node) => starting || needsProbe(node, live, gate));
  const reachable = unproven.filter(({ health }) => health !== "down");
  const down = unproven.filter(({ health }) => health === "down");

  const probed = [...namesOf(reachable), ...joining];
  checkProbeTolerates(reachable, survey);
  if (probed.length > 0) {
    if (gate === "traffic") findings.announce(`probe: short-lived pods send real traffic from ${listOf(probed)}.`);
    else findings.skip(`traffic on ${listOf(probed)}`, "weft:rollout.gate is readiness");
  }
  if (down.length > 0) {
    findings.skip(`traffic on ${listOf(namesOf(down))}`, "the kubelet there is down; a run after it returns does so");
  }

  const shared = { ...verification(agents, survey), ...(foreign && { foreign: foreign.name }) };
  // A rollout leaves the last word on a node that was broken before it to this probe.
  const hasWork = first.length > 0 || reachable.length > 0 || agents.some(isDue);
  // A step that was killed just after its work has left its pods and Services. The probe step sweeps first.
  const sweeps = !hasWork && facts.isLocked === true;
  if (sweeps) findings.announce("lock: a step of another run holds it, or was killed; what that leaves is removed.");
  const isDueFirst = hasWork || sweeps;
  // The probe is planned last, so by now every image is known.
  checkOverrides(survey);
  if (isDueFirst || late.length > 0) remindOfPullSecrets(agents, survey);
  return inSequence(shared, isDueFirst, hosts);
}
