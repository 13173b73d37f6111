// The start of a rollout, or of a run that resumes one. Nothing here stops a pod.
import { randomBytes } from "node:crypto";
import type { V1DaemonSet } from "@kubernetes/client-node";
import type { AgentPods } from "../nodes/agent-pods";
import { agentOf, runsOn } from "../state/agents";
import { writeConfigMaps } from "../state/config-maps";
import {
  asWritten,
  daemonSetPath,
  templatesInUse,
  recordGeneration,
  wasEdited,
  writeDaemonSet,
} from "../state/daemon-set";
import type { LiveNodes } from "../nodes/live-nodes";
import { labels } from "../names";
import { namesOf, type NodeFacts } from "../state/nodes";
import type { StepContext } from "../api/context";
import type { Change } from "../state/change";
import { type Journal, type OutdatedNode, nodesOf, type Rollout, saveJournal } from "../state/journal";
import type { RolloutStep } from "./live-run";

/** What a run found before it wrote its change. */
export interface RolloutStart {
  readonly daemonSet: V1DaemonSet | undefined;
  readonly journal: Journal;
  /** The rollout as this run goes on with it. */
  readonly rollout: Rollout;
  /** The nodes that must be labelled before the DaemonSet is written. */
  readonly exposed: readonly string[];
  /** The mode of that DaemonSet. */
  readonly mode: string;
  /** The nodes that have been put down as behind without a look at their pods. */
  readonly presumed: ReadonlySet<string>;
}

async function newRollout(
  context: StepContext,
  live: V1DaemonSet | undefined,
  { move }: Change,
  { behind }: Journal,
): Promise<Rollout> {
  return {
    id: randomBytes(4).toString("hex"),
    origin: live && asWritten(live),
    originWasEdited: live !== undefined && wasEdited(live),
    templates: live ? await templatesInUse(context, live) : {},
    behindBefore: behind,
    target: "",
    move,
    baselines: [],
    labelled: [],
    moved: [],
    inFlight: [],
    soaking: [],
  };
}

/** Whether the agent is to run on a node once any handover there is done. */
export function isMeantFor(
  { daemonSet, move: { handover } }: Pick<Change, "daemonSet" | "move">,
  node: NodeFacts,
): boolean {
  return runsOn({ daemonSet }, handover ? { ...node, labels: { ...node.labels, [handover.label]: "true" } } : node);
}

/** The nodes on which a handover's DaemonSet would start beside the old service. */
function exposedNodes(change: Change, live: V1DaemonSet | undefined, nodes: LiveNodes): string[] {
  const label = change.move.handover?.label;
  if (label === undefined) return [];
  const isUndecided = (node: NodeFacts): boolean => !["true", "false"].includes(node.labels[label] ?? "");
  const lacksPod = (node: NodeFacts): boolean => !live || !runsOn({ daemonSet: live }, node);
  return namesOf(nodes.all.filter((node) => isMeantFor(change, node) && isUndecided(node) && lacksPod(node)));
}

/** Works out the journal, and writes nothing. A rollout that is under way keeps its origin, even if it now heads elsewhere. */
export async function startRollout({ context, journal, nodes }: RolloutStep, change: Change): Promise<RolloutStart> {
  const { api } = context;
  const { move } = change;
  const live = await api.find<V1DaemonSet>(daemonSetPath(change.daemonSet));
  const found = structuredClone(journal);
  const rollout = (journal.rollout ??= await newRollout(context, live, change, journal));
  // A node that the agent is leaving may have lost its pod and still hold its rules.
  const concerned = new Set(namesOf(nodes.all.filter((node) => move.removes || isMeantFor(change, node))));
  const kept = journal.behind.filter(({ node }) => concerned.has(node));
  const known = new Set(nodesOf(kept));
  const presumed = namesOf(nodes.all.filter((node) => isMeantFor(change, node) && !known.has(node.name)));
  const mode = agentOf(live)?.settings.mode ?? "";
  journal.behind = [...kept, ...presumed.map((node) => ({ node, mode }))];

  const exposed = exposedNodes(change, live, nodes);
  rollout.labelled = [...new Set([...rollout.labelled, ...exposed])];
  rollout.target = agentOf(change.daemonSet)?.revision ?? "";
  rollout.move = {
    ...move,
    files: [...new Set([...rollout.move.files, ...move.files])],
    changesMtu: (rollout.moved.length > 0 && rollout.move.changesMtu) || move.changesMtu,
    tunnels: move.tunnels ?? rollout.move.tunnels,
  };
  rollout.isDone = undefined;
  return { daemonSet: live, journal: found, rollout, exposed, mode, presumed: new Set(presumed) };
}

/** Notes how to get back, and then writes the change. */
export async function writeChange(
  { context: { api }, journal, nodes }: RolloutStep,
  change: Change,
  { exposed }: RolloutStart,
): Promise<V1DaemonSet> {
  const { agent, move } = change;
  await saveJournal(api, agent, journal);
  // `OnDelete` does not guard placement, so the labels must be there before the DaemonSet is.
  if (move.handover) for (const node of exposed) await nodes.mark(node, { labels: { [move.handover.label]: "false" } });
  await writeConfigMaps(api, change.configMaps);
  const written = await writeDaemonSet(api, change.daemonSet);
  await recordGeneration(api, written);
  const abandoned = move.removes ? [] : nodes.all.filter((node) => labels.removed(agent) in node.labels);
  for (const { name } of abandoned) await nodes.mark(name, { labels: { [labels.removed(agent)]: null } });
  return written;
}

/**
 * Whether a run that restarts nothing leaves the DaemonSet as it is, so that no pod can start from the change.
 * @param replacesTemplate There is a DaemonSet, and the change gives it another template.
 */
export function isHeldBack({ move }: Pick<Change, "move">, lastWave: number, replacesTemplate: boolean): boolean {
  return lastWave === 0 && replacesTemplate && !move.removes;
}

/** Who is behind, going by the pods. A node may also have joined while the change was being written. */
export function findOutdatedNodes(
  { behind, rollout }: Journal,
  { presumed, mode }: RolloutStart,
  pods: AgentPods,
  hash: string,
): OutdatedNode[] {
  const isCurrent = (node: string): boolean => !rollout?.move.removes && pods.hashOn(node) === hash;
  const listed = new Set(nodesOf(behind));
  return [
    ...behind.filter(({ node }) => !presumed.has(node) || !isCurrent(node)),
    ...pods.nodes.filter((node) => !listed.has(node) && !isCurrent(node)).map((node) => ({ node, mode })),
  ];
}
