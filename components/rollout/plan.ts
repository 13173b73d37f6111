import { agentOf, type LiveAgent, liveAgent } from "../../cluster/agents";
import { withLaggards } from "../../cluster/drift/lost";
import { nameOf } from "../../cluster/jobs/host-jobs";
import { labels } from "../../cluster/marks";
import { namesOf } from "../../cluster/nodes";
import type { Change, Edition } from "../../cluster/rollout/change";
import { type Journal, journalAmong } from "../../cluster/rollout/journal";
import { type Policy, reasonToSkip } from "../../cluster/rollout/policy";
import type { CutoverCheck } from "../../cluster/steps/cutover";
import type { Definitions } from "../../cluster/steps/definitions";
import type { EtcdSeed, EtcdWork } from "../../cluster/steps/etcd-data";
import type { Installation } from "../../cluster/steps/install";
import type { Repair } from "../../cluster/steps/repair";
import type { Undo, Wave } from "../../cluster/steps/roll";
import { count } from "../../cluster/wording";
import { checkNodeCount } from "../checks/size";
import { stayingNodes, type Survey } from "../checks/survey";
import { etcdWork } from "../etcd/plan";
import { withImages } from "../images/agent";
import { asDeclared } from "../kube/declare";
import type { HostWork } from "../remote/command";
import type { Agent } from "./agent";
import { planDefinitions } from "./definitions-plan";
import { marked } from "./marking";
import { policyFor, policyForChange, withGateFor, workTerms } from "./policy";
import { refuseDroppedHandover, refuseEvictions, refuseOversize, refuseSplits, refuseUnknownPast } from "./refusals";
import { planRepair, type RepairPlan } from "./repair-plan";
import { describeChange, describeSettings } from "./sentences";
import { planShares, type SharesPlan } from "./shares-plan";
import { hasWorked, isHandingOver, revisionOf, settledSettings, versionedConfigMaps } from "./standing";
import { isReverted, planUndo } from "./undo-plan";
import { planWaves, type Waves } from "./waves-plan";

/** The steps that bring an agent to what the stack asks for. Each is `undefined` unless it is due. */
export interface AgentPlan {
  /** With Weft's marks on all its objects. */
  readonly agent: Agent;
  readonly repair?: Repair | undefined;
  readonly cutoverCheck: CutoverCheck | undefined;
  readonly definitions: Definitions | undefined;
  readonly seed?: (EtcdWork & EtcdSeed) | undefined;
  readonly hostSeed?: HostWork | undefined;
  readonly shares: SharesPlan;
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

export function isDue({ repair, shares, install, undo, waves, awaitsLastProbe }: AgentPlan): boolean {
  return [repair, shares.before, install, undo, ...waves, shares.after, awaitsLastProbe].some(Boolean);
}

export function editionOf(agent: Agent): Edition {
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
  return { ...editionOf(agent), agent: name, move };
}

/** The label stays in the template after the handover, or deleting a line that has done its work would restart every pod. */
function withHandoverLabel(agent: Agent, { facts }: Survey): Agent {
  const settled = settledSettings(facts, agent.name)?.handoverLabel;
  const { handover, name } = agent;
  const handoverLabel = handover
    ? (handover.label ?? settled ?? handover.usualLabel ?? labels.handover(name))
    : settled;
  return handoverLabel ? { ...agent, settings: { ...agent.settings, handoverLabel } } : agent;
}

function planCreation(agent: Agent, survey: Survey): Installation {
  checkNodeCount(survey);
  refuseUnknownPast(agent, survey);
  survey.findings.announce(
    `${agent.name}: installed on ${agent.where ?? "every node"} (${describeSettings(agent.settings)}).`,
  );
  return { ...editionOf(agent), action: "create" };
}

/** A first install that failed can be corrected without a rollout: there is nothing to keep up or go back to. */
function planCorrection(
  agent: Agent,
  live: LiveAgent,
  drift: string | undefined,
  { findings }: Survey,
): Installation | undefined {
  const what = live.revision === revisionOf(agent) ? drift : describeChange(live.settings, agent.settings);
  if (what === undefined) return undefined;
  const pods = count(live.daemonSet.status?.currentNumberScheduled ?? 0, "node");
  const reason = agent.idleBecause ?? "none has passed the probe with it";
  findings.announce(`${agent.name}: ${what}; restarts on ${pods} at once, since ${reason}.`);
  return { ...editionOf(agent), action: "replace" };
}

/** What happens on the nodes. */
type NodesPlan = Pick<AgentPlan, "install" | "undo"> & Waves;

interface Past extends RepairPlan {
  readonly adoption: Agent | undefined;
}

function planNodes(agent: Agent, policy: Policy, { repair, drift, adoption }: Past, survey: Survey): NodesPlan {
  const { facts, findings } = survey;
  const live = liveAgent(facts, agent.name);
  const journal = withLaggards(journalAmong(facts.configMaps, agent.name), repair?.behind ?? []);
  const idle = {
    install: undefined,
    undo: undefined,
    waves: policy.waves.map(() => undefined),
    stopped: false,
    skipped: [],
  };
  if (live && journal.rollout && isReverted(journal.rollout, revisionOf(agent))) {
    const undo = planUndo(agent.name, survey);
    return { ...idle, undo, stopped: !undo };
  }
  if (!agent.removed) refuseDroppedHandover(agent, journal, survey);

  const adopted = adoption && marked(adoption);
  const from = adopted ? agentOf(adopted.daemonSet) : live;
  if (agent.removed && !from && !journal.rollout) return idle;
  const mayServe = agent.inherited ?? agent.handover ?? agent.removed ?? journal.rollout;
  if (!from && !agent.handover && !agent.removed) return { ...idle, install: planCreation(agent, survey) };
  if (live && !mayServe && (agent.idleBecause !== undefined || !hasWorked(facts, agent.name))) {
    return { ...idle, install: planCorrection(agent, live, drift, survey) };
  }

  if (adopted) {
    const restarts = revisionOf(adopted) === revisionOf(agent) ? "; nothing restarts" : "";
    findings.announce(`${agent.name}: taken over as it runs${restarts} (${describeSettings(adopted.settings)}).`);
  }
  if (from) {
    refuseSplits(agent, from, survey);
    refuseEvictions(agent, from, survey);
  }
  const own = policyForChange(withGateFor(policy, survey), `${agent.name}-${revisionOf(agent) ?? ""}`, survey);
  return {
    ...planWaves({ agent, change: changeTo(agent, from, journal), from, journal, drift, policy: own }, survey),
    install: adopted && { ...editionOf(adopted), action: "takeOver" },
    undo: undefined,
  };
}

function planSeed({ etcd }: Agent, survey: Survey): Pick<AgentPlan, "seed" | "hostSeed"> {
  if (!etcd?.seed || !survey.etcd) return {};
  return typeof etcd.seed === "function"
    ? { hostSeed: etcd.seed() }
    : { seed: { ...etcdWork(survey.etcd, survey), ...etcd.seed } };
}

function planCutoverCheck(agent: Agent, policy: Policy, survey: Survey): CutoverCheck | undefined {
  const { handover } = changeTo(agent).move;
  const nodes = namesOf(stayingNodes(survey).filter((node) => node.health === "ready" && !reasonToSkip(node, policy)));
  if (!handover?.cutover || liveAgent(survey.facts, agent.name) || nodes.length === 0) return undefined;
  survey.findings.skip(`${nameOf(handover)} on the nodes`, "that takes a pod; the run checks it before all else");
  const { initContainers = [], containers = [] } = agent.daemonSet.spec?.template.spec ?? {};
  const images = [...new Set([...initContainers, ...containers].map(({ image }) => image))].map((image) => ({ image }));
  return { ...workTerms(survey), handover, nodes, images };
}

/** @param adoption The agent exactly as someone else runs it, if Weft has yet to take it over. */
export function planAgent(described: Agent, survey: Survey, adoption?: Agent): AgentPlan {
  const { facts } = survey;
  const agent = marked(withHandoverLabel(withImages(described, survey), survey));
  refuseOversize(agent, survey);
  const pace = agent.cutover && isHandingOver(facts, agent.name) ? { maxUnavailable: 1 } : {};
  const policy = { ...policyFor(survey, agent.transport), ...pace };
  const isNew =
    !agent.inherited && !hasWorked(facts, agent.name) && !journalAmong(facts.configMaps, agent.name).rollout;
  const cutoverCheck = planCutoverCheck(agent, policy, survey);
  const { repair, drift } = planRepair(agent, survey);
  const { stopped, skipped, ...nodes } = planNodes(agent, policy, { repair, drift, adoption }, survey);
  const serving = !isNew || cutoverCheck !== undefined;
  return {
    agent,
    repair: repair && { ...repair, ...(isNew && { behind: [] }), rolls: nodes.waves.some(Boolean) },
    isStopped: stopped || nodes.heldBack !== undefined,
    cutoverCheck,
    definitions: planDefinitions(agent, survey),
    ...(isNew && planSeed(agent, survey)),
    ...nodes,
    shares: planShares(agent, { serving, stopped, skipped }, policy, survey),
    exclude: policy.exclude,
  };
}
