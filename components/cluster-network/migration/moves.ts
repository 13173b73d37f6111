// Which nodes belong on the new plugin, and in which waves they move.
import {
  type AcceptedDeletions,
  blockersAmong,
  type NetworkedPod,
  remedyForBlockers,
} from "../../../cluster/migration/pods";
import { mustMove, wantedSide } from "../../../cluster/migration/progress";
import {
  type Amount,
  batchSize,
  inOrder,
  nodesIn,
  type Policy,
  reasonToSkip,
  waveGoals,
} from "../../../cluster/rollout/policy";
import { type Goal, movingOf, sideOf, type Sides } from "../../../cluster/state/migration";
import { namesOf, type NodeFacts } from "../../../cluster/state/nodes";
import type { MigrationWave } from "../../../cluster/steps/migration";
import { count, indent, listOf } from "../../../cluster/wording";
import { settingPath } from "../../core/config/diagnostics";
import { stableJson } from "../../core/kube/encoding";
import { type PlanContext, stayingNodes } from "../../core/plan/context";
import { checkChosenNodes, checkNodeChoices, checkProbeTolerates, nodesChosenBy } from "../../core/plan/policy";
import type { MigrationSettings, WantedNodes } from "./settings";

export interface MovesPlan {
  readonly goal: Goal;
  /** For the nodes that an earlier run has left in the middle of their move. */
  readonly resume: MigrationWave | undefined;
  readonly waves: readonly (MigrationWave | undefined)[];
}

interface Situation {
  readonly sides: Sides;
  readonly policy: Policy;
  readonly nodes: readonly NodeFacts[];
  /** By node, for the nodes that have any. */
  readonly blockers: ReadonlyMap<string, string[]>;
  readonly context: PlanContext;
}

function blockersByNode(pods: readonly NetworkedPod[], accepted: AcceptedDeletions): Map<string, string[]> {
  const found = new Map<string, string[]>();
  for (const pod of pods) {
    for (const words of blockersAmong([pod], accepted)) found.set(pod.node, [...(found.get(pod.node) ?? []), words]);
  }
  return found;
}

function canMove(node: NodeFacts, { policy, blockers }: Situation): boolean {
  return !reasonToSkip(node, policy) && !blockers.has(node.name);
}

/** Chooses the nodes for a number or a share, so that few must move. Nodes that cannot move are chosen last. */
function someNodes(amount: Amount, situation: Situation): string[] {
  const { nodes, sides, policy } = situation;
  const moved = new Set(namesOf(nodes.filter((node) => sideOf(node, sides) === "to")));
  const movable = new Set(namesOf(nodes.filter((node) => canMove(node, situation))));
  const ordered = inOrder(
    nodes,
    (name) => moved.has(name),
    (name) => moved.has(name) !== movable.has(name),
    (name) => policy.canary.includes(name),
  );
  return ordered.slice(0, nodesIn(amount, nodes.length));
}

function goalFor(wanted: WantedNodes, earlier: Goal | undefined, situation: Situation): Goal {
  const { nodes, sides, context } = situation;
  const setting = stableJson(wanted);
  const kept = earlier?.setting === setting ? earlier : undefined;
  const present = [...namesOf(nodes), ...context.joining];
  if (typeof wanted === "object" && !kept) {
    checkChosenNodes(settingPath("migration", "nodes"), wanted, present, context);
  }
  const choose = (): readonly string[] => {
    if (typeof wanted === "object") return nodesChosenBy(wanted, nodes);
    return wanted === "100%" ? present : (kept?.nodes ?? someNodes(wanted, situation));
  };
  const chosen = choose();
  const goal = { nodes: present.filter((name) => chosen.includes(name)).sort() };
  const due = [
    ...namesOf(nodes.filter((node) => mustMove(node, sides, goal))),
    ...context.joining.filter((name) => goal.nodes.includes(name)),
  ];
  const changing = present.filter((name) => due.includes(name) || kept?.changing.includes(name)).sort();
  return { setting, ...goal, changing };
}

const blockersShown = 20;

function describeBlockers(nodes: readonly NodeFacts[], { blockers }: Situation): string {
  const all = nodes.flatMap(({ name }) => blockers.get(name)?.map((words) => `${name}: ${words}`) ?? []);
  const rest = all.slice(blockersShown);
  const namespaces = [...new Set(rest.map((line) => /: ([^/]+)/.exec(line)?.[1] ?? ""))];
  const more = rest.length > 0 ? [`and ${rest.length} more, in ${namespaces.join(", ")}`] : [];
  return `${indent([...all.slice(0, blockersShown), ...more].join("\n"))}\n${remedyForBlockers}`;
}

function warnOfSkipped(skipped: readonly NodeFacts[], situation: Situation): void {
  const { blockers, policy, sides, nodes, context } = situation;
  const { diagnostics } = context;
  for (const reason of ["down", "excluded"]) {
    const names = namesOf(skipped.filter((node) => reasonToSkip(node, policy) === reason));
    if (names.length > 0) diagnostics.warn(`migration: not moved: ${listOf(names)} (it is ${reason}).`);
  }
  const blocked = skipped.filter(({ name }) => blockers.has(name));
  if (blocked.length > 0) {
    diagnostics.warn(`migration: these pods keep their nodes from moving.\n${describeBlockers(blocked, situation)}`);
  }
  const later = nodes.filter(
    (node) => blockers.has(node.name) && sideOf(node, sides) === "from" && !blocked.includes(node),
  );
  if (later.length > 0) {
    diagnostics.announce(
      `migration: these pods will keep their nodes from moving.\n${describeBlockers(later, situation)}`,
    );
  }
}

function announce(moving: readonly string[], goal: Goal, { sides, policy, nodes, context }: Situation): void {
  const { diagnostics } = context;
  const pace = Math.min(batchSize(policy, nodes.length), moving.length);
  for (const side of ["from", "to"] as const) {
    const names = moving.filter((name) => wantedSide(name, goal) === side);
    if (names.length === 0) continue;
    diagnostics.announce(
      `migration: moves ${count(names.length, "node")} ${side === "from" ? "back " : ""}to ${sides[side].plugin}, ${pace} at a time: ${listOf(names)}. ` +
        "Each is drained, and its DaemonSets' pods are recreated, except those on the host's network.",
      { kind: "move", subject: sides[side].plugin, nodes: names },
    );
  }
  checkNodeChoices(context);
  checkProbeTolerates(nodes, context);
  if (policy.gate !== "traffic") diagnostics.skip("traffic on the nodes that move", "weft:rollout.gate is readiness");
}

export function planMoves(
  settings: MigrationSettings,
  { sides, earlier, pods }: { sides: Sides; earlier: Goal | undefined; pods: readonly NetworkedPod[] },
  policy: Policy,
  context: PlanContext,
): MovesPlan {
  const { deleteBarePods, deleteEmptyDirData } = settings;
  const { stopAfterWave = Infinity, drainTimeout } = context.rollout;
  const accepted = { deleteBarePods, deleteEmptyDirData };
  const situation = { sides, policy, context, nodes: stayingNodes(context), blockers: blockersByNode(pods, accepted) };
  const goal = goalFor(settings.nodes, earlier, situation);
  const waveOf = (names: readonly string[], own = policy): MigrationWave | undefined => {
    const to = (side: keyof Sides): string[] => names.filter((name) => wantedSide(name, goal) === side);
    const moves = { from: to("from"), to: to("to") };
    return names.length > 0 ? { sides, policy: own, drainTimeoutMs: drainTimeout * 1000, accepted, moves } : undefined;
  };

  const due = situation.nodes.filter((node) => mustMove(node, sides, goal));
  const [movable = [], skipped = []] = [true, false].map((can) =>
    due.filter((node) => canMove(node, situation) === can),
  );
  const begun = stopAfterWave > 0 ? namesOf(movable.filter(movingOf)) : [];
  const waiting = [
    ...inOrder(movable, (name) => policy.canary.includes(name)).filter((name) => !begun.includes(name)),
    ...context.joining.filter((name) => goal.nodes.includes(name)),
  ];
  const done = goal.changing.filter((name) => !waiting.includes(name) && !namesOf(skipped).includes(name));
  const order = [...done, ...waiting];
  const waves = waveGoals(policy, order).map((end, index, ends) =>
    index < stopAfterWave ? order.slice(Math.max(done.length, ends[index - 1] ?? 0), end) : [],
  );

  const [moving, later] = [[...begun, ...waves.flat()], waiting.slice(waves.flat().length)];
  warnOfSkipped(skipped, situation);
  if (begun.length > 0) {
    context.diagnostics.warn(`migration: an earlier run has left ${listOf(begun)} in the middle of a move.`);
  }
  if (moving.length > 0) announce(moving, goal, situation);
  if (later.length > 0) context.diagnostics.announce(`migration: left for a later wave: ${listOf(later)}.`);
  // A node that is half moved may be the reason why the user's checks fail, and it holds up all else.
  const resume = waveOf(begun, { ...policy, onFailure: "rollback", soakMs: 0, checks: [] });
  return { goal, resume, waves: waves.map((names) => waveOf(names)) };
}
