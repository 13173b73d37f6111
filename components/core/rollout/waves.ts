// Which waves a run needs. The facts give an estimate; a wave itself goes by the pods that it finds.
import { nameOf } from "../../../cluster/nodes/host-jobs";
import { type Policy, reasonToSkip, waveGoals } from "../../../cluster/rollout/policy";
import { isHeldBack, isMeantFor } from "../../../cluster/rollout/start";
import { agentOf, type LiveAgent, runsOn } from "../../../cluster/state/agents";
import type { Change } from "../../../cluster/state/change";
import { asWritten } from "../../../cluster/state/daemon-set";
import { type Journal, nodesOf } from "../../../cluster/state/journal";
import { namesOf, type NodeFacts } from "../../../cluster/state/nodes";
import type { Wave } from "../../../cluster/steps/rollout";
import { listOf } from "../../../cluster/wording";
import { type Agent, isRemoved } from "../plan/agent";
import type { PlanContext } from "../plan/context";
import { announceLosses, checkChoices, checkProbeTolerates } from "../plan/policy";
import { checkNodeCount } from "../plan/size";
import type { Outlook } from "./global";
import { checkJournalFits } from "./journal-size";
import { revisionOf } from "./live-state";
import { describeChange, describeSchedule, describeSettings, type Schedule } from "./messages";

export interface Situation {
  readonly agent: Agent;
  readonly change: Change;
  /** A handover may begin with no DaemonSet. */
  readonly from: LiveAgent | undefined;
  readonly journal: Journal;
  readonly drift: string | undefined;
  readonly policy: Policy;
}

function isChanged({ agent, from }: Situation): boolean {
  return from?.revision !== revisionOf(agent);
}

function nodesBehind(situation: Situation, nodes: readonly NodeFacts[]): NodeFacts[] {
  const { agent, change, journal } = situation;
  const listed = new Set(nodesOf(journal.behind));
  const label = change.move.handover?.label;
  const isDue = (node: NodeFacts): boolean =>
    isChanged(situation) || isRemoved(agent) || (label !== undefined && node.labels[label] === "false");
  return nodes.filter((node) => listed.has(node.name) || (isMeantFor(change, node) && isDue(node)));
}

function headline(situation: Situation): string {
  const { agent, from, journal, drift } = situation;
  if (!isChanged(situation)) return journal.rollout ? "the rollout goes on" : (drift ?? "catching up");
  if (isRemoved(agent)) return "it still runs, and the stack wants none";
  return from ? describeChange(from.settings, agent.settings) : `installed (${describeSettings(agent.settings)})`;
}

function verbFor({ agent, change, from }: Situation, behind: readonly NodeFacts[]): string {
  const { handover } = change.move;
  if (isRemoved(agent)) return "is removed with its rules from";
  const handsOver = handover && (!from || behind.some((node) => !runsOn(from, node)));
  return handsOver ? `takes over from ${nameOf(handover)} on` : "restarts on";
}

function announce(situation: Situation, behind: readonly NodeFacts[], course: Schedule, context: PlanContext): void {
  const { diagnostics } = context;
  const { agent, from, drift, policy, journal } = situation;
  const repairs = drift !== undefined && !isChanged(situation) && !journal.rollout;
  const parts = [
    headline(situation),
    repairs && behind.length === 0
      ? "it is put back, and only pods that started from the edit restart"
      : describeSchedule(verbFor(situation, behind), course, policy),
    ...(from && isChanged(situation)
      ? (agent.effects?.(from.settings).filter((effect) => typeof effect === "string") ?? [])
      : []),
  ];
  diagnostics.announce(`${agent.name}: ${parts.join("; ")}.`);
  if (drift !== undefined && isChanged(situation) && !journal.rollout) {
    diagnostics.warn(`${drift}; the edit is undone too.`);
  }
  const before = journal.rollout ? agentOf(journal.rollout.origin) : from;
  const losses = before && agent.effects?.(before.settings).filter((effect) => typeof effect !== "string");
  announceLosses(policy, losses ?? [], context);
  if (policy.gate === "readiness") {
    const reason =
      context.rollout.gate === "readiness" ? "weft:rollout.gate is readiness" : "the cluster has no pod network yet";
    diagnostics.skip(`traffic after ${agent.name} changes`, reason);
  }
}

function warnOfSkipped(
  { agent, policy, journal }: Situation,
  behind: readonly NodeFacts[],
  { facts, diagnostics, leaving }: PlanContext,
): void {
  const { moved = [], inFlight = [], isDone } = journal.rollout ?? {};
  const changed = new Set(isDone ? [] : [...nodesOf(moved), ...inFlight]);
  const isLost = (node: NodeFacts): boolean => reasonToSkip(node, policy) === "down" && changed.has(node.name);
  const lost = namesOf(facts.nodes.filter(isLost));
  if (lost.length > 0) {
    diagnostics.warn(
      `${agent.name}: ${listOf(lost)} went down in the middle of the change or since, so the rollout cannot go on. ` +
        "Bring that back first, or name it in weft:rollout.exclude.",
    );
  }
  const until = { down: "it is down; due when it returns", excluded: "weft:rollout.exclude names it" };
  for (const [reason, words] of Object.entries(until)) {
    const skipped = namesOf(
      behind.filter((node) => reasonToSkip(node, policy) === reason && !isLost(node) && !leaving.includes(node.name)),
    );
    if (skipped.length > 0) diagnostics.warn(`${agent.name}: skipped on ${listOf(skipped)} (${words}).`);
  }
}

export interface Waves extends Pick<Outlook, "stopped" | "skipped"> {
  /** One entry for each wave of the policy: its input if it is due. */
  readonly waves: (Wave | undefined)[];
  readonly awaitsLastProbe?: boolean;
  readonly heldBack?: Agent["daemonSet"] | undefined;
}

export function planWaves(situation: Situation, context: PlanContext): Waves {
  const { agent, change, from, journal, drift, policy } = situation;
  const { nodes } = context.facts;
  const { rollout } = journal;
  const behind = nodesBehind(situation, nodes);
  const reachable = nodes.filter((node) => !reasonToSkip(node, policy));
  const [lagging, moved] = [new Set(behind), new Set(nodesOf(rollout?.moved ?? []))];
  const pending = reachable.filter((node) => lagging.has(node));
  const done = reachable.filter((node) => moved.has(node.name) && !lagging.has(node));
  const lastWave = Math.min(context.rollout.stopAfterWave ?? Infinity, policy.waves.length);
  const course = { nodes: namesOf([...done, ...pending]), done: done.length, lastWave };
  const goals = waveGoals(policy, course.nodes);
  const end = goals[lastWave - 1] ?? 0;
  warnOfSkipped(situation, behind, context);
  const skipped = namesOf(behind.filter((node) => reasonToSkip(node, policy) && !context.leaving.includes(node.name)));
  const heldBack = from && isHeldBack(change, lastWave, isChanged(situation)) ? asWritten(from.daemonSet) : undefined;
  const rest = { stopped: pending.length > 0 && end < course.nodes.length, skipped, ...(heldBack && { heldBack }) };

  if (rollout?.isDone && !isChanged(situation) && drift === undefined && pending.length === 0) {
    context.diagnostics.announce(
      `${agent.name}: the rollout has reached its nodes, and ends once this run has passed.`,
    );
    return { ...rest, waves: policy.waves.map(() => undefined), awaitsLastProbe: true };
  }
  const unsettled =
    rollout && (rollout.soaking.length > 0 || pending.some(({ name }) => rollout.inFlight.includes(name)));
  const needsTidying = rollout ? pending.length === 0 && !unsettled : journal.behind.length > behind.length;
  const moves = end > done.length || (lastWave > 0 && unsettled);
  const isChecked = heldBack !== undefined && rollout?.target === revisionOf(agent);
  if (isChecked || !(isChanged(situation) || drift !== undefined || moves || needsTidying)) {
    if (pending.length > 0) {
      context.diagnostics.announce(
        `${agent.name}: stopped after wave ${lastWave}; still to go: ${listOf(namesOf(pending))}.`,
      );
    }
    return { ...rest, waves: policy.waves.map(() => undefined) };
  }

  announce(situation, behind, course, context);
  checkChoices(context);
  checkProbeTolerates(pending, context);
  if (!rollout && pending.length > 0) {
    checkNodeCount(context);
    checkJournalFits(situation, namesOf(pending), skipped, context);
  }
  // A wave finishes those before it, so one that would stop where a later one does is left to that one.
  const earlier = goals.flatMap((goal, index) =>
    goal > Math.max(done.length, goals[index - 1] ?? 0) && goal < end ? [index + 1] : [],
  );
  const due = [...earlier, lastWave];
  const waves = policy.waves.map((_, index) => {
    const number = due.find((candidate) => Math.max(candidate, 1) === index + 1);
    return number === undefined
      ? undefined
      : { change, policy, number, opens: number === due[0], closes: number === lastWave };
  });
  return { ...rest, waves };
}
