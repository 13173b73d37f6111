import { withOutdatedNodes } from "../../../cluster/drift/lost";
import { labels } from "../../../cluster/names";
import type { EtcdSeed, EtcdWork } from "../../../cluster/nodes/etcd";
import { nameOf } from "../../../cluster/nodes/host-jobs";
import { type Policy, reasonToSkip } from "../../../cluster/rollout/policy";
import { agentOf, liveAgent, type LiveAgent } from "../../../cluster/state/agents";
import type { Change, Manifests } from "../../../cluster/state/change";
import { type Journal, journalAmong, nodesOf, type Rollout } from "../../../cluster/state/journal";
import { namesOf } from "../../../cluster/state/nodes";
import type { CrdUpdate } from "../../../cluster/steps/crds";
import type { CutoverCheck } from "../../../cluster/steps/cutover";
import type { Installation } from "../../../cluster/steps/install";
import type { Repair } from "../../../cluster/steps/repair";
import type { Undo, Wave } from "../../../cluster/steps/rollout";
import { count, listOf } from "../../../cluster/wording";
import { asDeclared } from "../kube/objects";
import type { Agent } from "../plan/agent";
import { stayingNodes, type PlanContext } from "../plan/context";
import { etcdWork } from "../plan/etcd";
import { policyFor, policyForChange, withGateFor, jobOptions } from "../plan/policy";
import { checkNodeCount } from "../plan/size";
import type { HostWork } from "../ssh/invocation";
import { planCrds } from "./crds";
import { planGlobals, type GlobalsPlan } from "./global";
import { withImages } from "./images";
import { hasWorked, isHandingOver, revisionOf, lastAppliedSettings, versionedConfigMaps } from "./live-state";
import { withWeftMetadata } from "./manifests";
import { describeChange, describeSettings } from "./messages";
import { refuseDroppedHandover, refuseEvictions, refuseOversize, refuseSplits, refuseUnknownPast } from "./refusals";
import { planRepair, type RepairPlan } from "./repair";
import { planWaves, type Waves } from "./waves";

/** Whether the stack asks again for what a rollout set out from. */
export function isReverted({ origin, originWasEdited, target }: Rollout, wanted: string | undefined): boolean {
  return !originWasEdited && wanted === agentOf(origin)?.revision && wanted !== target;
}

/** Takes back the agent's rollout, if one is under way. */
export function planUndo(name: string, context: PlanContext): Undo | undefined {
  const { facts, diagnostics } = context;
  const { rollout } = journalAmong(facts.configMaps, name);
  const live = liveAgent(facts, name);
  if (!rollout) return undefined;
  if (context.rollout.stopAfterWave === 0) {
    diagnostics.warn(`${name}: the unfinished rollout is not taken back, because weft:rollout.stopAfterWave is 0.`);
    return undefined;
  }

  const touched = new Set(nodesOf(rollout.moved));
  const moved = facts.nodes.filter((node) => touched.has(node.name));
  const down = namesOf(moved.filter(({ health }) => health === "down"));
  const reachable = namesOf(moved.filter(({ health }) => health !== "down"));
  if (down.length > 0) {
    diagnostics.warn(`${name}: cannot be taken back on ${listOf(down)} (it is down; due when it returns).`);
  }
  const isBack = !rollout.origin || live?.revision === agentOf(rollout.origin)?.revision;
  if (isBack && moved.length > 0 && reachable.length === 0) return undefined;
  diagnostics.announce(`${name}: the unfinished rollout is taken back; restarts on ${listOf(reachable) || "no node"}.`);
  return { agent: name, origin: agentOf(rollout.origin)?.revision, policy: withGateFor(policyFor(context), context) };
}

/** The steps that bring an agent to what the stack asks for. Each is `undefined` unless it is due. */
export interface AgentPlan {
  /** With Weft's marks on all its objects. */
  readonly agent: Agent;
  readonly repair?: Repair | undefined;
  readonly cutoverCheck: CutoverCheck | undefined;
  readonly definitions: CrdUpdate | undefined;
  readonly seed?: (EtcdWork & EtcdSeed) | undefined;
  readonly hostSeed?: HostWork | undefined;
  readonly globals: GlobalsPlan;
  readonly install: Installation | undefined;
  readonly undo: Undo | undefined;
  readonly waves: readonly (Wave | undefined)[];
  /** The DaemonSet as it stands, if the run must not write the stack's template. */
  readonly heldBack?: Agent["daemonSet"] | undefined;
  /** Its rollout has reached every node in an earlier run, which then failed. */
  readonly awaitsLastProbe?: boolean;
  /** The run ends before the rollout's last wave. */
  readonly isStopped?: boolean;
  readonly exclude: readonly string[];
}

export function isDue({ repair, globals, install, undo, waves, awaitsLastProbe }: AgentPlan): boolean {
  return [repair, globals.before, install, undo, ...waves, globals.after, awaitsLastProbe].some(Boolean);
}

export function manifestsOf(agent: Agent): Manifests {
  return { daemonSet: asDeclared(agent.daemonSet), configMaps: versionedConfigMaps(agent).map(asDeclared) };
}

/** A node that an earlier rollout has left behind may have any earlier MTU. */
function mayChangeMtu(
  { section, settings }: Agent,
  from: LiveAgent | undefined,
  { rollout, behind }: Journal,
): boolean {
  const hasOlderNodes = (rollout?.behindBefore ?? behind).some(({ isStale }) => !isStale);
  return from?.settings.mtu !== settings.mtu || (section === "network" && hasOlderNodes);
}

function changeTo(agent: Agent, from?: LiveAgent, journal: Journal = { behind: [] }): Change {
  const { name, settings, handover, cutover, removed = false, hostFiles = [], modeChange = { clear: {} } } = agent;
  const move = {
    removes: removed,
    handover: handover && { ...handover, label: settings.handoverLabel ?? "", cutover },
    files: hostFiles,
    provenByTraffic: agent.provenByTraffic,
    failureInLog: agent.failureInLog,
    ...(mayChangeMtu(agent, from, journal) && {
      changesMtu: true,
      tunnels: agent.tunnelDevices && { devices: agent.tunnelDevices, mtu: settings.mtu },
    }),
    mode: settings.mode ?? "",
    ...modeChange,
  };
  return { ...manifestsOf(agent), agent: name, move };
}

/** The label stays in the template after the handover, or deleting a line that has done its work would restart every pod. */
function withHandoverLabel(agent: Agent, { facts }: PlanContext): Agent {
  const settled = lastAppliedSettings(facts, agent.name)?.handoverLabel;
  const { handover, name } = agent;
  const handoverLabel = handover
    ? (handover.label ?? settled ?? handover.usualLabel ?? labels.handover(name))
    : settled;
  return handoverLabel ? { ...agent, settings: { ...agent.settings, handoverLabel } } : agent;
}

function planCreation(agent: Agent, context: PlanContext): Installation {
  checkNodeCount(context);
  refuseUnknownPast(agent, context);
  context.diagnostics.announce(
    `${agent.name}: installed on ${agent.where ?? "every node"} (${describeSettings(agent.settings)}).`,
  );
  return { ...manifestsOf(agent), action: "create" };
}

/** A first install that failed can be corrected without a rollout: there is nothing to keep up or go back to. */
function planCorrection(
  agent: Agent,
  live: LiveAgent,
  drift: string | undefined,
  { diagnostics }: PlanContext,
): Installation | undefined {
  const what = live.revision === revisionOf(agent) ? drift : describeChange(live.settings, agent.settings);
  if (what === undefined) return undefined;
  const pods = count(live.daemonSet.status?.currentNumberScheduled ?? 0, "node");
  const reason = agent.idleBecause ?? "none has passed the probe with it";
  diagnostics.announce(`${agent.name}: ${what}; restarts on ${pods} at once, since ${reason}.`);
  return { ...manifestsOf(agent), action: "replace" };
}

/** What happens on the nodes. */
type NodesPlan = Pick<AgentPlan, "install" | "undo"> & Waves;

interface Past extends RepairPlan {
  readonly adoption: Agent | undefined;
}

function planNodes(agent: Agent, policy: Policy, { repair, drift, adoption }: Past, context: PlanContext): NodesPlan {
  const { facts, diagnostics } = context;
  const live = liveAgent(facts, agent.name);
  const journal = withOutdatedNodes(journalAmong(facts.configMaps, agent.name), repair?.behind ?? []);
  const idle = {
    install: undefined,
    undo: undefined,
    waves: policy.waves.map(() => undefined),
    stopped: false,
    skipped: [],
  };
  if (live && journal.rollout && isReverted(journal.rollout, revisionOf(agent))) {
    const undo = planUndo(agent.name, context);
    return { ...idle, undo, stopped: !undo };
  }
  if (!agent.removed) refuseDroppedHandover(agent, journal, context);

  const adopted = adoption && withWeftMetadata(adoption);
  const from = adopted ? agentOf(adopted.daemonSet) : live;
  if (agent.removed && !from && !journal.rollout) return idle;
  const mayServe = agent.inherited ?? agent.handover ?? agent.removed ?? journal.rollout;
  if (!from && !agent.handover && !agent.removed) return { ...idle, install: planCreation(agent, context) };
  if (live && !mayServe && (agent.idleBecause !== undefined || !hasWorked(facts, agent.name))) {
    return { ...idle, install: planCorrection(agent, live, drift, context) };
  }

  if (adopted) {
    const restarts = revisionOf(adopted) === revisionOf(agent) ? "; nothing restarts" : "";
    diagnostics.announce(`${agent.name}: taken over as it runs${restarts} (${describeSettings(adopted.settings)}).`);
  }
  if (from) {
    refuseSplits(agent, from, context);
    refuseEvictions(agent, from, context);
  }
  const own = policyForChange(withGateFor(policy, context), `${agent.name}-${revisionOf(agent) ?? ""}`, context);
  return {
    ...planWaves({ agent, change: changeTo(agent, from, journal), from, journal, drift, policy: own }, context),
    install: adopted && { ...manifestsOf(adopted), action: "takeOver" },
    undo: undefined,
  };
}

function planSeed({ etcd }: Agent, context: PlanContext): Pick<AgentPlan, "seed" | "hostSeed"> {
  if (!etcd?.seed || !context.etcd) return {};
  return typeof etcd.seed === "function"
    ? { hostSeed: etcd.seed() }
    : { seed: { ...etcdWork(context.etcd, context), ...etcd.seed } };
}

function planCutoverCheck(agent: Agent, policy: Policy, context: PlanContext): CutoverCheck | undefined {
  const { handover } = changeTo(agent).move;
  const nodes = namesOf(stayingNodes(context).filter((node) => node.health === "ready" && !reasonToSkip(node, policy)));
  if (!handover?.cutover || liveAgent(context.facts, agent.name) || nodes.length === 0) return undefined;
  context.diagnostics.skip(`${nameOf(handover)} on the nodes`, "that takes a pod; the run checks it before all else");
  const { initContainers = [], containers = [] } = agent.daemonSet.spec?.template.spec ?? {};
  const images = [...new Set([...initContainers, ...containers].map(({ image }) => image))].map((image) => ({ image }));
  return { ...jobOptions(context), handover, nodes, images };
}

/** @param adoption The agent exactly as someone else runs it, if Weft has yet to take it over. */
export function planAgent(described: Agent, context: PlanContext, adoption?: Agent): AgentPlan {
  const { facts } = context;
  const agent = withWeftMetadata(withHandoverLabel(withImages(described, context), context));
  refuseOversize(agent, context);
  const pace = agent.cutover && isHandingOver(facts, agent.name) ? { maxUnavailable: 1 } : {};
  const policy = { ...policyFor(context, agent.transport), ...pace };
  const isNew =
    !agent.inherited && !hasWorked(facts, agent.name) && !journalAmong(facts.configMaps, agent.name).rollout;
  const cutoverCheck = planCutoverCheck(agent, policy, context);
  const { repair, drift } = planRepair(agent, context);
  const { stopped, skipped, ...nodes } = planNodes(agent, policy, { repair, drift, adoption }, context);
  const serving = !isNew || cutoverCheck !== undefined;
  return {
    agent,
    repair: repair && { ...repair, ...(isNew && { behind: [] }), rolls: nodes.waves.some(Boolean) },
    isStopped: stopped || nodes.heldBack !== undefined,
    cutoverCheck,
    definitions: planCrds(agent, context),
    ...(isNew && planSeed(agent, context)),
    ...nodes,
    globals: planGlobals(agent, { serving, stopped, skipped }, policy, context),
    exclude: policy.exclude,
  };
}
