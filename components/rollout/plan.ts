import { agentOf, hasWorkedOn, type LiveAgent, liveAgent, probedRevision } from "../../cluster/agents";
import { labels } from "../../cluster/marks";
import type { Change, Edition } from "../../cluster/rollout/change";
import { journalAmong } from "../../cluster/rollout/journal";
import type { EtcdSeed, EtcdWork } from "../../cluster/steps/etcd-data";
import type { Installation } from "../../cluster/steps/install";
import type { Undo, Wave } from "../../cluster/steps/roll";
import { count } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { etcdWork } from "../etcd/plan";
import { asDeclared } from "../kube/declare";
import type { Agent } from "./agent";
import { marked } from "./marking";
import { policyFor } from "./policy";
import { refuseDroppedHandover, refuseEvictions, refuseSplits } from "./refusals";
import { describeChange, describeSettings } from "./sentences";
import { driftOf, revisionOf, settledSettings, versionedConfigMaps } from "./standing";
import { isReverted, planUndo } from "./undo-plan";
import { planWaves } from "./waves-plan";

/** The steps that bring an agent to what the stack asks for. Each is `undefined` unless it is due. */
export interface AgentPlan {
  /** With Weft's marks on all its objects. */
  readonly agent: Agent;
  readonly seed: (EtcdWork & EtcdSeed) | undefined;
  readonly install: Installation | undefined;
  readonly undo: Undo | undefined;
  readonly waves: readonly (Wave | undefined)[];
  readonly exclude: readonly string[];
}

export function isDue({ install, undo, waves }: AgentPlan): boolean {
  return [install, undo, ...waves].some(Boolean);
}

function editionOf(agent: Agent): Edition {
  return { daemonSet: asDeclared(agent.daemonSet), configMaps: versionedConfigMaps(agent).map(asDeclared) };
}

function changeTo(agent: Agent): Change {
  const { name, settings, handover, removed = false, hostFiles = [], modeChange = { clear: {} } } = agent;
  const move = {
    removes: removed,
    handover: handover && { ...handover, label: settings.handoverLabel ?? "" },
    files: hostFiles,
    mode: settings.mode ?? "",
    ...modeChange,
  };
  return { ...editionOf(agent), agent: name, move };
}

/** The label stays in the template after the handover, or deleting a line that has done its work would restart every pod. */
function withHandoverLabel(agent: Agent, { facts }: Survey): Agent {
  const settled = settledSettings(facts, agent.name)?.handoverLabel;
  const handoverLabel = agent.handover ? (agent.handover.label ?? settled ?? labels.handover(agent.name)) : settled;
  return handoverLabel ? { ...agent, settings: { ...agent.settings, handoverLabel } } : agent;
}

function planCreation(agent: Agent, { facts, findings }: Survey): Installation {
  const revision = revisionOf(agent);
  findings.announce(`${agent.name}: installed on every node (${describeSettings(agent.settings)}).`);
  if (facts.nodes.some((node) => (probedRevision(agent.name, node) ?? revision) !== revision)) {
    findings.warn(
      `The ${agent.name} that was deleted had other settings. All nodes change at once, and running pods keep the old ones.`,
    );
  }
  return { ...editionOf(agent), action: "create" };
}

/** A first install that failed can be corrected without a rollout: there is nothing to keep up or go back to. */
function planCorrection(agent: Agent, live: LiveAgent, { facts, findings }: Survey): Installation | undefined {
  const what =
    live.revision === revisionOf(agent) ? driftOf(agent, live, facts) : describeChange(live.settings, agent.settings);
  if (what === undefined) return undefined;
  const pods = count(live.daemonSet.status?.currentNumberScheduled ?? 0, "node");
  findings.announce(`${agent.name}: ${what}; restarts on ${pods} at once, since none has passed the probe with it.`);
  return { ...editionOf(agent), action: "replace" };
}

/** @param adoption The agent exactly as someone else runs it, if Weft has yet to take it over. */
export function planAgent(described: Agent, survey: Survey, adoption?: Agent): AgentPlan {
  const { facts, findings } = survey;
  const agent = marked(withHandoverLabel(described, survey));
  const policy = policyFor(survey, agent.transport);
  const live = liveAgent(facts, agent.name);
  const journal = journalAmong(facts.configMaps, agent.name);
  const hasWorked = live !== undefined && facts.nodes.some((node) => hasWorkedOn(live, node));
  const idle = {
    agent,
    seed:
      agent.etcd && survey.etcd && !hasWorked && !journal.rollout
        ? { ...etcdWork(survey.etcd, survey), ...agent.etcd.seed }
        : undefined,
    install: undefined,
    undo: undefined,
    waves: policy.waves.map(() => undefined),
    exclude: policy.exclude,
  };
  if (live && journal.rollout && isReverted(journal.rollout, revisionOf(agent))) {
    return { ...idle, undo: planUndo(agent.name, survey) };
  }
  if (!agent.removed) refuseDroppedHandover(agent, journal, survey);

  const adopted = adoption && marked(adoption);
  const from = adopted ? agentOf(adopted.daemonSet) : live;
  if (agent.removed && !from && !journal.rollout) return idle;
  const mayServe = agent.inherited ?? agent.handover ?? agent.removed ?? journal.rollout;
  if (!from && !agent.handover && !agent.removed) return { ...idle, install: planCreation(agent, survey) };
  if (live && !mayServe && !hasWorked) {
    return { ...idle, install: planCorrection(agent, live, survey) };
  }

  if (adopted) {
    const restarts = revisionOf(adopted) === revisionOf(agent) ? "; nothing restarts" : "";
    findings.announce(`${agent.name}: taken over as it runs${restarts} (${describeSettings(adopted.settings)}).`);
  }
  if (from) {
    refuseSplits(agent, from, survey);
    refuseEvictions(agent, from, survey);
  }
  const situation = {
    agent,
    change: changeTo(agent),
    from,
    journal,
    drift: live && driftOf(agent, live, facts),
    policy,
  };
  return {
    ...idle,
    install: adopted && { ...editionOf(adopted), action: "takeOver" },
    waves: planWaves(situation, survey),
  };
}
