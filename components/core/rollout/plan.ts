import { withOutdatedNodes } from "../../../cluster/drift/lost";
import { labels } from "../../../cluster/names";
import { nameOf } from "../../../cluster/nodes/host-jobs";
import { type Policy, reasonToSkip } from "../../../cluster/rollout/policy";
import { agentOf, liveAgent, type LiveAgent, runsOn } from "../../../cluster/state/agents";
import type { Change, Manifests } from "../../../cluster/state/change";
import { containersIn } from "../../../cluster/state/daemon-set";
import { type Journal, journalAmong } from "../../../cluster/state/journal";
import { describeNode, namesOf } from "../../../cluster/state/nodes";
import type { CrdUpdate } from "../../../cluster/steps/crds";
import type { CutoverCheck } from "../../../cluster/steps/cutover";
import type { Installation } from "../../../cluster/steps/install";
import type { Repair } from "../../../cluster/steps/repair";
import type { Undo, Wave } from "../../../cluster/steps/rollout";
import { count } from "../../../cluster/wording";
import { asDeclared } from "../kube/objects";
import { type Agent, handoverOf, isRemoved } from "../plan/agent";
import { withStagedCni } from "../plan/coexistence";
import { type PlanContext, stayingNodes } from "../plan/context";
import { jobOptions, policyFor, policyForChange, withGateFor } from "../plan/policy";
import { checkNodeCount } from "../plan/size";
import { planCrds } from "./crds";
import { type GlobalsPlan, planGlobals } from "./global";
import { withImages } from "./images";
import { hasWorked, isHandingOver, lastAppliedSettings, revisionOf, versionedConfigMaps } from "./live-state";
import { withWeftMetadata } from "./manifests";
import { changesBetween, describeChange, describeSettings } from "./messages";
import { withPodSettings } from "./pod-settings";
import { refuseDroppedHandover, refuseEvictions, refuseOversize, refuseSplits, refuseUnrecorded } from "./refusals";
import { planRepair, type RepairPlan } from "./repair";
import { isReverted, planUndo } from "./undo";
import { planWaves, type Waves } from "./waves";

/** The steps that bring an agent to what the stack asks for. Each is `undefined` unless it is due. */
export interface AgentPlan {
  /** With Weft's labels and annotations on all its objects. */
  readonly agent: Agent;
  /** Nothing shows that the agent has ever served. */
  readonly isNew: boolean;
  readonly repair?: Repair | undefined;
  readonly cutoverCheck: CutoverCheck | undefined;
  readonly crds: CrdUpdate | undefined;
  readonly globals: GlobalsPlan;
  readonly install: Installation | undefined;
  readonly undo: Undo | undefined;
  readonly waves: readonly (Wave | undefined)[];
  /** The live DaemonSet, if the run must not write the stack's template. */
  readonly heldBack?: Agent["daemonSet"] | undefined;
  /** The rollout has reached every node in an earlier run, which then failed. */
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

function changeTo(agent: Agent, from?: LiveAgent, journal: Journal = { behind: [] }): Change {
  const { name, settings, strategy, hostFiles = [], tunnelDevices } = agent;
  const handover = handoverOf(agent);
  // A node that an earlier rollout has left behind may have any earlier MTU.
  const hasOlderNodes = (journal.rollout?.behindBefore ?? journal.behind).some(({ isStale }) => !isStale);
  const mayChangeMtu = from?.settings.mtu !== settings.mtu || (agent.section === "network" && hasOlderNodes);
  const move = {
    removes: isRemoved(agent),
    handover: handover && { ...handover.from, label: settings.handoverLabel ?? "", cutover: handover.cutover },
    files: hostFiles,
    provenByTraffic: strategy?.provenByTraffic,
    failureInLog: strategy?.failureInLog,
    ...(mayChangeMtu && {
      changesMtu: true,
      tunnels: tunnelDevices && { devices: tunnelDevices, mtu: settings.mtu },
    }),
    mode: settings.mode ?? "",
    check: strategy?.check,
    clear: strategy?.clear ?? {},
  };
  return { ...manifestsOf(agent), agent: name, move };
}

/** The label stays in the template after the handover, or deleting a line that has done its work would restart every pod. */
function withHandoverLabel(agent: Agent, { facts }: PlanContext): Agent {
  const applied = lastAppliedSettings(facts, agent.name)?.handoverLabel;
  const handover = handoverOf(agent)?.from;
  const handoverLabel = handover
    ? (handover.label ?? applied ?? handover.usualLabel ?? labels.handover(agent.name))
    : applied;
  return handoverLabel ? { ...agent, settings: { ...agent.settings, handoverLabel } } : agent;
}

function describePlacement({ daemonSet }: Agent): string {
  const runsWith = (labels: Record<string, string>): boolean =>
    runsOn({ daemonSet }, describeNode({ metadata: { labels: { "kubernetes.io/os": "linux", ...labels } } }));
  return runsWith({ "node-role.kubernetes.io/control-plane": "" }) && !runsWith({})
    ? "every control plane"
    : "every node";
}

function planCreation(agent: Agent, context: PlanContext): Installation {
  checkNodeCount(context);
  refuseUnrecorded(agent, context);
  context.diagnostics.announce(
    `${agent.name}: installed on ${describePlacement(agent)} (${describeSettings(agent.settings)}).`,
    { kind: "install", subject: agent.name, settings: changesBetween({}, agent.settings) },
  );
  return { ...manifestsOf(agent), action: "create" };
}

interface AgentOptions {
  /** The agent exactly as someone else runs it, if Weft has yet to adopt it. */
  readonly asFound?: Agent | undefined;
  /** Why the agent carries no traffic now, though it has before. A change then restarts all its pods at once. */
  readonly idleBecause?: string | undefined;
}

/** What the agent changes from, beyond its live DaemonSet. */
type Origin = RepairPlan & AgentOptions;

/** A first install that failed can be corrected without a rollout: there is nothing to keep up or go back to. */
function planCorrection(
  agent: Agent,
  live: LiveAgent,
  { drift, idleBecause }: Origin,
  { diagnostics, facts }: PlanContext,
): Installation | undefined {
  const what = live.revision === revisionOf(agent) ? drift : describeChange(live.settings, agent.settings);
  if (what === undefined) return undefined;
  const pods = count(live.daemonSet.status?.currentNumberScheduled ?? 0, "node");
  const nodes = namesOf(facts.nodes.filter((node) => runsOn(live, node)));
  const reason = idleBecause ?? "none has passed the probe with it";
  diagnostics.announce(`${agent.name}: ${what}; restarts on ${pods} at once, since ${reason}.`, {
    kind: "restart",
    subject: agent.name,
    settings: changesBetween(live.settings, agent.settings),
    nodes,
    waves: [nodes.length],
  });
  return { ...manifestsOf(agent), action: "replace" };
}

/** What happens on the nodes. */
type NodesPlan = Pick<AgentPlan, "install" | "undo"> & Waves;

function planNodes(agent: Agent, policy: Policy, origin: Origin, context: PlanContext): NodesPlan {
  const { repair, drift, asFound, idleBecause } = origin;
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
  if (!isRemoved(agent)) refuseDroppedHandover(agent, journal, context);

  const adopted = asFound && withWeftMetadata(asFound);
  const from = adopted ? agentOf(adopted.daemonSet) : live;
  if (isRemoved(agent) && !from && !journal.rollout) return idle;
  const onlyRestarts = !handoverOf(agent) && !isRemoved(agent);
  const mayServe = agent.isAdopted === true || !onlyRestarts || journal.rollout !== undefined;
  if (!from && onlyRestarts) return { ...idle, install: planCreation(agent, context) };
  if (live && !mayServe && (idleBecause !== undefined || !hasWorked(facts, agent.name))) {
    return { ...idle, install: planCorrection(agent, live, origin, context) };
  }

  if (adopted) {
    const restarts = revisionOf(adopted) === revisionOf(agent) ? "; nothing restarts" : "";
    diagnostics.announce(`${agent.name}: adopted as it runs${restarts} (${describeSettings(adopted.settings)}).`, {
      kind: "adopt",
      subject: agent.name,
    });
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

function planCutoverCheck(agent: Agent, policy: Policy, context: PlanContext): CutoverCheck | undefined {
  const { handover } = changeTo(agent).move;
  const nodes = namesOf(stayingNodes(context).filter((node) => node.health === "ready" && !reasonToSkip(node, policy)));
  if (!handover?.cutover || liveAgent(context.facts, agent.name) || nodes.length === 0) return undefined;
  context.diagnostics.skip(`${nameOf(handover)} on the nodes`, "that takes a pod; the run checks it before all else");
  const containers = containersIn(agent.daemonSet.spec?.template);
  const images = [...new Set(containers.map(({ image }) => image))].map((image) => ({ image }));
  return { ...jobOptions(context), handover, nodes, images };
}

/** Decides which of an agent's steps are due, and checks that each of them is safe. */
export function planAgent(described: Agent, context: PlanContext, options: AgentOptions = {}): AgentPlan {
  const { facts } = context;
  const changes = [withStagedCni, withPodSettings, withImages, withHandoverLabel];
  const agent = withWeftMetadata(changes.reduce((changed, change) => change(changed, context), described));
  refuseOversize(agent, context);
  const pace = handoverOf(agent)?.cutover && isHandingOver(facts, agent.name) ? { maxUnavailable: 1 } : {};
  const policy = { ...policyFor(context, agent.transport), ...pace };
  const isNew =
    !agent.isAdopted && !hasWorked(facts, agent.name) && !journalAmong(facts.configMaps, agent.name).rollout;
  const cutoverCheck = planCutoverCheck(agent, policy, context);
  const { repair, drift } = planRepair(agent, context);
  const { stopped, skipped, ...nodes } = planNodes(agent, policy, { repair, drift, ...options }, context);
  const serving = !isNew || cutoverCheck !== undefined;
  return {
    agent,
    repair: repair && { ...repair, ...(isNew && { behind: [] }), rolls: nodes.waves.some(Boolean) },
    isStopped: stopped || nodes.heldBack !== undefined,
    cutoverCheck,
    crds: planCrds(agent, context),
    isNew,
    ...nodes,
    globals: planGlobals(agent, { serving, stopped, skipped }, policy, context),
    exclude: policy.exclude,
  };
}
