import { agentsAmong, type LiveAgent, probedRevision, wasProbedWith } from "../../cluster/agents";
import type { Facts } from "../../cluster/facts";
import { annotations, labels, managedByWeft } from "../../cluster/marks";
import type { Installation } from "../../cluster/steps/install";
import { count } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { settingPath } from "../config/findings";
import { contentHash, type ObjectOf, stableJson, withMarks } from "../kube/objects";
import type { Agent } from "./agent";

export interface AgentPlan {
  /** With Weft's marks on all its objects. */
  readonly agent: Agent;
  /** `undefined` when the cluster already has the agent as wanted. */
  readonly action: Installation["action"] | undefined;
}

export function liveAgent(facts: Facts, name: string): LiveAgent | undefined {
  return agentsAmong(facts.daemonSets).find((agent) => agent.name === name);
}

function revisionOf({ daemonSet }: Agent): string {
  return contentHash(daemonSet.spec?.template);
}

function marked(agent: Agent): Agent {
  const marks = { ...managedByWeft, [labels.agent]: agent.name };
  const revision = { [annotations.revision]: revisionOf(agent) };
  const daemonSet: ObjectOf<"DaemonSet"> = structuredClone(agent.daemonSet);
  if (daemonSet.spec) {
    // Kubernetes must never restart an agent by itself.
    daemonSet.spec.updateStrategy = { type: "OnDelete" };
    const { template } = daemonSet.spec;
    if (!agent.adopted) {
      template.metadata = { ...template.metadata, annotations: { ...template.metadata?.annotations, ...revision } };
    }
  }
  return {
    ...agent,
    daemonSet: withMarks(daemonSet, marks, { ...revision, [annotations.settings]: stableJson(agent.settings) }),
    objects: Object.fromEntries(
      Object.entries(agent.objects).map(([key, object]) => [key, withMarks(object, marks, {})]),
    ),
  };
}

export function describeChange(from: Agent["settings"], to: Agent["settings"]): string {
  const changed = Object.keys({ ...from, ...to }).filter((key) => from[key] !== to[key]);
  return (
    changed.map((key) => `${key} ${from[key] ?? "unset"} → ${to[key] ?? "unset"}`).join(", ") || "a new pod template"
  );
}

export function refuseChange(agent: Agent, change: string, { findings }: Survey): void {
  const { namespace = "", name = "" } = agent.daemonSet.metadata ?? {};
  // Deleting one that was taken over would lose the settings that Weft does not know.
  const wayOut = agent.adopted
    ? ""
    : ` Or, if the cluster can take an outage, first delete DaemonSet ${namespace}/${name}.`;
  findings.refuse({
    path: settingPath(agent.section),
    reason: `This changes the running ${agent.name}: ${change}. Weft cannot change a running agent yet.`,
    remedy: `Set it back to what runs.${wayOut}`,
  });
}

function chooseAction(agent: Agent, survey: Survey): AgentPlan["action"] {
  const { facts, findings } = survey;
  const live = liveAgent(facts, agent.name);
  const revision = revisionOf(agent);
  const summary = Object.entries(agent.settings)
    .map(([key, value]) => `${key} ${value}`)
    .join(", ");
  if (!live) {
    findings.announce(
      `${agent.name}: ${agent.adopted ? "taken over as it runs; nothing restarts" : "installed on every node"} (${summary}).`,
    );
    if (agent.adopted) return "takeOver";
    if (facts.nodes.some((node) => (probedRevision(agent.name, node) ?? revision) !== revision)) {
      findings.warn(
        `The ${agent.name} that was deleted had other settings. All nodes change at once, and running pods keep the old ones.`,
      );
    }
    return "create";
  }

  const changed = live.revision !== revision;
  const change = describeChange(live.settings, agent.settings);
  if (agent.adopted || facts.nodes.some((node) => wasProbedWith(live, node))) {
    if (changed) refuseChange(agent, change, survey);
    return undefined;
  }

  // A first install that failed can be corrected. A run that was killed while it did so leaves outdated pods.
  const { currentNumberScheduled: pods = 0, updatedNumberScheduled: current = 0 } = live.daemonSet.status ?? {};
  if (!changed && current >= pods) return undefined;
  findings.announce(
    `${agent.name}: ${change}; restarts on ${count(pods, "node")} at once, since none has passed the probe with it.`,
  );
  return "replace";
}

export function planAgent(agent: Agent, survey: Survey): AgentPlan {
  return { agent: marked(agent), action: chooseAction(agent, survey) };
}
