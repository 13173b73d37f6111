import { agentsAmong, needsProbe } from "../../cluster/agents";
import { unverifiedTaint } from "../../cluster/marks";
import { isLinux, isUnverified, namesOf } from "../../cluster/nodes";
import { tolerates } from "../../cluster/placement";
import type { Verification } from "../../cluster/steps/verify";
import { listOf } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { type Findings, settingPath } from "../config/findings";
import { type AgentPlan, isDue } from "./plan";
import { checkProbeTolerates, probeSettings } from "./policy";

/** Two steps, so that a node which has registered never waits for a join that may fail. */
export interface ProbePlan {
  readonly registered: Verification | undefined;
  readonly afterJoins: Verification | undefined;
}

function checkTolerant({ agent }: AgentPlan, findings: Findings): void {
  const pod = agent.daemonSet.spec?.template.spec;
  if (!pod || tolerates(pod, unverifiedTaint)) return;
  findings.refuse({
    path: settingPath(agent.section),
    reason: `${agent.name} does not tolerate the taint ${unverifiedTaint.key}, so a new node could never pass the probe.`,
    remedy: "Give its DaemonSet the toleration {operator: Exists} before Weft takes it over.",
  });
}

export function planProbe(agents: readonly AgentPlan[], joining: readonly string[], survey: Survey): ProbePlan {
  const { facts, findings } = survey;
  const { gate, nodeTimeout } = survey.rollout;
  if (joining.length > 0) for (const agent of agents) checkTolerant(agent, findings);
  const live = agentsAmong(facts.daemonSets, facts.configMaps);
  const starting = agents.some(({ install }) => install !== undefined);
  const unproven = facts.nodes.filter((node) => (starting ? isLinux(node) : needsProbe(node, live, gate)));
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

  const shared = {
    gate,
    probe: probeSettings(survey),
    nodeTimeoutMs: nodeTimeout * 1000,
    transport: agents.map(({ agent }) => agent.transport).find(Boolean),
  };
  // A rollout leaves the last word on a node that was broken before it to this probe.
  const mayBeDue = reachable.length > 0 || agents.some(isDue);
  // The step after the joins covers every node that is due, so the other runs beside it only to admit a node that waits.
  const dueNow = joining.length > 0 ? reachable.some(isUnverified) : mayBeDue;
  return {
    registered: dueNow ? { ...shared, expected: [], postponed: joining } : undefined,
    afterJoins: joining.length > 0 ? { ...shared, expected: joining, postponed: [] } : undefined,
  };
}
