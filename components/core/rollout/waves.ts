// Which waves a run needs, what the preview says of them, and whether their journal will fit. The facts give an
// estimate; a wave itself goes by the pods that it finds.
import { familyOf } from "../../../cluster/cidr";
import { nameOf } from "../../../cluster/nodes/host-jobs";
import { pathNames } from "../../../cluster/probe/checks";
import { batchSize, type Policy, reasonToSkip, waveGoals } from "../../../cluster/rollout/policy";
import { isHeldBack, isMeantFor } from "../../../cluster/rollout/start";
import { type LiveAgent, runsOn } from "../../../cluster/state/agents";
import type { Change } from "../../../cluster/state/change";
import { asWritten } from "../../../cluster/state/daemon-set";
import { type Journal, nodesOf } from "../../../cluster/state/journal";
import { namesOf, type NodeFacts } from "../../../cluster/state/nodes";
import type { Wave } from "../../../cluster/steps/rollout";
import { count, listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import { jsonBytes } from "../config/limits";
import { type Agent, isRemoved } from "../plan/agent";
import type { PlanContext } from "../plan/context";
import { checkNodeChoices, checkProbeTolerates } from "../plan/policy";
import { checkFitsConfigMap, checkNodeCount } from "../plan/size";
import type { Outlook } from "./global";
import { revisionOf } from "./live-state";
import { checkLosses, knownLosses, withDrainedLosses } from "./losses";
import {
  changesBetween,
  describeChange,
  describeSchedule,
  describeSettings,
  type Schedule,
  waveSizes,
} from "./messages";

interface RolloutInput {
  readonly agent: Agent;
  readonly change: Change;
  /** A handover may begin with no DaemonSet. */
  readonly from: LiveAgent | undefined;
  readonly journal: Journal;
  readonly drift: string | undefined;
  readonly policy: Policy;
}

export interface Waves extends Pick<Outlook, "stopped" | "skipped"> {
  /** One item for each wave of the policy: its input if it is due. */
  readonly waves: (Wave | undefined)[];
  readonly awaitsLastProbe?: boolean;
  readonly heldBack?: Agent["daemonSet"] | undefined;
}

function isChanged({ agent, from }: RolloutInput): boolean {
  return from?.revision !== revisionOf(agent);
}

function outdatedNodes(input: RolloutInput, nodes: readonly NodeFacts[]): NodeFacts[] {
  const { agent, change, journal } = input;
  const listed = new Set(nodesOf(journal.behind));
  const label = change.move.handover?.label;
  const isDue = (node: NodeFacts): boolean =>
    isChanged(input) || isRemoved(agent) || (label !== undefined && node.labels[label] === "false");
  return nodes.filter((node) => listed.has(node.name) || (isMeantFor(change, node) && isDue(node)));
}

function headline(input: RolloutInput): string {
  const { agent, from, journal, drift } = input;
  if (!isChanged(input)) return journal.rollout ? "the rollout goes on" : (drift ?? "catching up");
  if (isRemoved(agent)) return "it still runs, and the stack wants none";
  return from ? describeChange(from.settings, agent.settings) : `installed (${describeSettings(agent.settings)})`;
}

function verbFor({ agent, change, from }: RolloutInput, behind: readonly NodeFacts[]): string {
  const { handover } = change.move;
  if (isRemoved(agent)) return "is removed with its rules from";
  const handsOver = handover && (!from || behind.some((node) => !runsOn(from, node)));
  return handsOver ? `takes over from ${nameOf(handover)} on` : "restarts on";
}

function announce(input: RolloutInput, behind: readonly NodeFacts[], schedule: Schedule, context: PlanContext): void {
  const { diagnostics } = context;
  const { agent, from, drift, policy, journal } = input;
  const repairs = drift !== undefined && !isChanged(input) && !journal.rollout;
  const parts = [
    headline(input),
    repairs && behind.length === 0
      ? "it is put back, and only pods that started from the edit restart"
      : describeSchedule(verbFor(input, behind), schedule, policy),
    ...(from && isChanged(input)
      ? (agent.effects?.(from.settings).filter((effect) => typeof effect === "string") ?? [])
      : []),
  ];
  diagnostics.announce(`${agent.name}: ${parts.join("; ")}.`, {
    kind: isRemoved(agent) ? "uninstall" : "restart",
    subject: agent.name,
    settings: changesBetween(from?.settings ?? {}, agent.settings),
    nodes: schedule.nodes.slice(schedule.done),
    waves: waveSizes(schedule, policy),
  });
  if (drift !== undefined && isChanged(input) && !journal.rollout) {
    diagnostics.warn(`${drift}; the edit is undone too.`);
  }

  if (policy.gate === "readiness") {
    const reason =
      context.rollout.gate === "readiness" ? "weft:rollout.gate is readiness" : "the cluster has no pod network yet";
    diagnostics.skip(`traffic after ${agent.name} changes`, reason);
  }
}

function warnOfSkipped(
  { agent, policy, journal }: RolloutInput,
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

/** A placeholder of the length of the controller's revision hash, and of a rollout's id and target. */
const hash = "0123456789";
/** The current template, and two that skipped nodes may still run. */
const templateCount = 3;
/** Nodes differ in which paths work on them, but not in many ways. */
const kindsOfNode = 20;

/** The journal while the last batch moves, had every check failed on every node before the change. */
function fullestJournal(
  { change: { move }, from, journal, policy }: RolloutInput,
  pending: readonly string[],
  skipped: readonly string[],
  { ranges }: PlanContext,
): Journal {
  const mode = from?.settings.mode ?? "";
  const families = ranges.pods.length > 0 ? ranges.pods.map(({ cidr }) => familyOf(cidr)) : [4, 6];
  const checks = families.flatMap((family) => ["pod", "service"].map((path) => `${path}/${family}`));
  const working = Object.fromEntries(
    families.flatMap((family) => pathNames.map((path) => [`${path}/${family}/variant`, true] as const)),
  );
  const inFlight = pending.slice(-batchSize(policy, pending.length));
  const template = from?.daemonSet.spec?.template ?? {};
  return {
    behind: [...skipped, ...inFlight].map((node) => ({ node, mode })),
    rollout: {
      id: hash,
      target: hash,
      origin: from && asWritten(from.daemonSet),
      originWasEdited: false,
      templates: Object.fromEntries(
        Array.from({ length: templateCount }, (_, index) => [hash + String(index), template]),
      ),
      behindBefore: journal.behind,
      move,
      baselines: pending.map((node) => ({ node, failed: policy.gate === "traffic" ? checks : [], works: 10 })),
      working: Array.from({ length: Math.min(pending.length, kindsOfNode) }, () => working),
      labelled: move.handover ? [...pending, ...skipped] : [],
      moved: pending.map((node) => ({ node, mode, hash, label: move.handover && "false" })),
      inFlight,
      soaking: policy.soakMs > 0 || policy.checks ? pending : [],
    },
  };
}

export function planWaves(input: RolloutInput, context: PlanContext): Waves {
  const { agent, change, from, journal, drift, policy } = input;
  const { diagnostics } = context;
  const { nodes } = context.facts;
  const { rollout } = journal;
  const behind = outdatedNodes(input, nodes);
  const reachable = nodes.filter((node) => !reasonToSkip(node, policy));
  const [outdated, moved] = [new Set(behind), new Set(nodesOf(rollout?.moved ?? []))];
  const pending = reachable.filter((node) => outdated.has(node));
  const done = reachable.filter((node) => moved.has(node.name) && !outdated.has(node));
  const lastWave = Math.min(context.rollout.stopAfterWave ?? Infinity, policy.waves.length);
  const schedule = { nodes: namesOf([...done, ...pending]), done: done.length, lastWave };
  const goals = waveGoals(policy, schedule.nodes);
  const end = goals[lastWave - 1] ?? 0;
  warnOfSkipped(input, behind, context);
  const skipped = namesOf(behind.filter((node) => reasonToSkip(node, policy) && !context.leaving.includes(node.name)));
  const heldBack = from && isHeldBack(change, lastWave, isChanged(input)) ? asWritten(from.daemonSet) : undefined;
  const rest = { stopped: pending.length > 0 && end < schedule.nodes.length, skipped, ...(heldBack && { heldBack }) };

  if (rollout?.isDone && !isChanged(input) && drift === undefined && pending.length === 0) {
    diagnostics.announce(`${agent.name}: the rollout has reached its nodes, and ends once this run has passed.`);
    return { ...rest, waves: policy.waves.map(() => undefined), awaitsLastProbe: true };
  }
  const hasUnfinishedNodes =
    rollout && (rollout.soaking.length > 0 || pending.some(({ name }) => rollout.inFlight.includes(name)));
  const needsTidying = rollout ? pending.length === 0 && !hasUnfinishedNodes : journal.behind.length > behind.length;
  const moves = end > done.length || (lastWave > 0 && hasUnfinishedNodes);
  const hasPassedPreflight = heldBack !== undefined && rollout?.target === revisionOf(agent);
  if (hasPassedPreflight || !(isChanged(input) || drift !== undefined || moves || needsTidying)) {
    if (pending.length > 0) {
      diagnostics.announce(`${agent.name}: stopped after wave ${lastWave}; still to go: ${listOf(namesOf(pending))}.`);
    }
    return { ...rest, waves: policy.waves.map(() => undefined) };
  }

  const losses = pending.length > 0 ? knownLosses(agent, from, journal) : [];
  announce(input, behind, schedule, context);
  checkLosses(policy, losses, context);
  checkNodeChoices(context);
  checkProbeTolerates(pending, context);
  if (!rollout && pending.length > 0) {
    checkNodeCount(context);
    checkFitsConfigMap(
      `The journal of a rollout of ${agent.name} over ${count(pending.length, "node")}`,
      jsonBytes(fullestJournal(input, namesOf(pending), skipped, context)),
      {
        path: settingPath("rollout", "exclude"),
        remedy: "Exclude half of the nodes with a selector. When the others are done, run again without it.",
      },
      diagnostics,
    );
  }
  // A wave also finishes the earlier waves, so of several that end on the same node only one is due.
  const earlier = goals.flatMap((goal, index) =>
    goal > Math.max(done.length, goals[index - 1] ?? 0) && goal < end ? [index + 1] : [],
  );
  const due = [...earlier, lastWave];
  const waves = policy.waves.map((_, index) => {
    const number = due.find((candidate) => Math.max(candidate, 1) === index + 1);
    return number === undefined
      ? undefined
      : {
          change,
          policy: withDrainedLosses(policy, losses),
          number,
          opens: number === due[0],
          closes: number === lastWave,
        };
  });
  return { ...rest, waves };
}
