// The start of a rollout, or of a run that resumes one. Nothing here stops a pod.
import { randomBytes } from "node:crypto";
import type { V1DaemonSet } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { labels } from "../names";
import type { AgentPods } from "../nodes/agent-pods";
import type { LiveNodes } from "../nodes/live-nodes";
import { agentOf, runsOn } from "../state/agents";
import type { Change } from "../state/change";
import { writeConfigMaps } from "../state/config-maps";
import {
  asWritten,
  daemonSetPath,
  recordGeneration,
  templatesInUse,
  wasEdited,
  writeDaemonSet,
} from "../state/daemon-set";
import { type Journal, nodesOf, type OutdatedNode, type Rollout, saveJournal } from "../state/journal";
import { namesOf, type NodeFacts } from "../state/nodes";
import type { RolloutStep } from "./live-run";
import { strategyOf } from "./strategies";

/** What a run found before it wrote its change. */
export interface RolloutStart {
  readonly daemonSet: V1DaemonSet | undefined;
  readonly journal: Journal;
  /** The rollout as this run goes on with it. */
  readonly rollout: Rollout;
  /** The nodes that must be labelled before the DaemonSet is written. */
  readonly exposed: readonly string[];
  /** The mode of the DaemonSet that the run found. */
  readonly mode: string;
  /** The nodes that are presumed outdated, before their pods have been read. */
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

/** Whether the agent is to run on a node once the node's turn has come. */
export function isMeantFor({ daemonSet, move }: Pick<Change, "daemonSet" | "move">, node: NodeFacts): boolean {
  const { turnLabel } = strategyOf(move);
  return runsOn({ daemonSet }, turnLabel ? { ...node, labels: { ...node.labels, [turnLabel]: "true" } } : node);
}

/** The nodes on which a handover's DaemonSet would start beside the old service. */
function exposedNodes(change: Change, live: V1DaemonSet | undefined, nodes: LiveNodes): string[] {
  const label = strategyOf(change.move).turnLabel;
  if (label === undefined) return [];
  const isUndecided = (node: NodeFacts): boolean => !["true", "false"].includes(node.labels[label] ?? "");
  const lacksPod = (node: NodeFacts): boolean => !live || !runsOn({ daemonSet: live }, node);
  return namesOf(nodes.all.filter((node) => isMeantFor(change, node) && isUndecided(node) && lacksPod(node)));
}

/** Updates the journal in memory only. A rollout under way keeps its origin, even if its target changes. */
export async function startRollout({ context, journal, nodes }: RolloutStep, change: Change): Promise<RolloutStart> {
  const { api } = context;
  const { move } = change;
  const live = await api.find<V1DaemonSet>(daemonSetPath(change.daemonSet));
  const found = structuredClone(journal);
  const rollout = (journal.rollout ??= await newRollout(context, live, change, journal));
  // A node that the agent is leaving may have lost its pod and still hold its rules.
  const concerned = new Set(
    namesOf(nodes.all.filter((node) => !strategyOf(move).keepsAgent || isMeantFor(change, node))),
  );
  const kept = journal.behind.filter(({ node }) => concerned.has(node));
  const known = new Set(nodesOf(kept));
  const presumed = namesOf(nodes.all.filter((node) => isMeantFor(change, node) && !known.has(node.name)));
  const mode = agentOf(live)?.settings.mode ?? "";
  journal.behind = [...kept, ...presumed.map((node) => ({ node, mode }))];

  const exposed = exposedNodes(change, live, nodes);
  rollout.labelled = [...new Set([...rollout.labelled, ...exposed])];
  rollout.ending = "interrupted";
  rollout.target = agentOf(change.daemonSet)?.revision ?? "";
  rollout.move = {
    ...move,
    files: [...new Set([...rollout.move.files, ...move.files])],
    // A node may hold the rules of a mode that this rollout has since given up.
    clear: { ...(rollout.moved.length > 0 && rollout.move.clear), ...move.clear },
    changesMtu: (rollout.moved.length > 0 && rollout.move.changesMtu) || move.changesMtu,
    tunnels: move.tunnels ?? rollout.move.tunnels,
  };
  rollout.isDone = undefined;
  return { daemonSet: live, journal: found, rollout, exposed, mode, presumed: new Set(presumed) };
}

/** Saves the journal, which a rollback needs, and then writes the change. */
export async function writeChange(
  { context: { api }, journal, nodes }: RolloutStep,
  change: Change,
  { exposed }: RolloutStart,
): Promise<V1DaemonSet> {
  const { agent } = change;
  const { turnLabel, keepsAgent } = strategyOf(change.move);
  await saveJournal(api, agent, journal);
  // `OnDelete` does not guard placement, so the labels must be there before the DaemonSet is.
  if (turnLabel) for (const node of exposed) await nodes.patchMetadata(node, { labels: { [turnLabel]: "false" } });
  await writeConfigMaps(api, change.configMaps);
  const written = await writeDaemonSet(api, change.daemonSet);
  await recordGeneration(api, written);
  const abandoned = keepsAgent ? nodes.all.filter((node) => labels.removed(agent) in node.labels) : [];
  for (const { name } of abandoned) await nodes.patchMetadata(name, { labels: { [labels.removed(agent)]: null } });
  return written;
}

/**
 * Whether a run that restarts nothing leaves the DaemonSet as it is, so that no pod can start from the change.
 * @param replacesTemplate There is a DaemonSet, and the change gives it another template.
 */
export function isHeldBack({ move }: Pick<Change, "move">, lastWave: number, replacesTemplate: boolean): boolean {
  return lastWave === 0 && replacesTemplate && strategyOf(move).keepsAgent;
}

/** The outdated nodes, judged by their pods. A node may also have joined while the change was being written. */
export function findOutdatedNodes(
  { behind, rollout }: Journal,
  { presumed, mode }: RolloutStart,
  pods: AgentPods,
  hash: string,
): OutdatedNode[] {
  const keepsAgent = !rollout || strategyOf(rollout.move).keepsAgent;
  const isCurrent = (node: string): boolean => keepsAgent && pods.hashOn(node) === hash;
  const listed = new Set(nodesOf(behind));
  return [
    ...behind.filter(({ node }) => !presumed.has(node) || !isCurrent(node)),
    ...pods.nodes.filter((node) => !listed.has(node) && !isCurrent(node)).map((node) => ({ node, mode })),
  ];
}
