// Each agent, node by node.
import type { V1Pod } from "@kubernetes/client-node";
import { describeEdit } from "../../cluster/drift/detect";
import { unrecordedOutdatedNodes } from "../../cluster/drift/lost";
import { annotations } from "../../cluster/names";
import { agentOf, agentsAmong, type LiveAgent, probeRecord, runsOn } from "../../cluster/state/agents";
import { qualifiedName } from "../../cluster/state/daemon-set";
import { journalAmong, nodesOf, type Rollout } from "../../cluster/state/journal";
import { isLinux, type NodeFacts } from "../../cluster/state/nodes";
import { isReady } from "../../cluster/state/placement";
import { parseReference } from "../../components/core/config/image-reference";
import { describeChange } from "../../components/core/rollout/messages";
import { byName } from "../terminal";
import { isBusy, type Snapshot } from "./snapshot";

export interface AgentOnNode {
  readonly node: string;
  /** The pod's revision, or `adopted` for a pod that was running before Weft came. */
  readonly revision: string | null;
  /** The tag of the pod's first image. */
  readonly version?: string | undefined;
  /** kube-proxy's mode, or how the plugin carries packets, where Weft knows it of this revision. */
  readonly mode?: string | undefined;
  /** A rollout has yet to change the node. */
  readonly behind: boolean;
  /** `unknown` is a node that is down. `none` is one that the DaemonSet keeps off for now, as in a handover. */
  readonly pod: "ready" | "notReady" | "missing" | "unknown" | "none";
  /** Kubernetes' word for why the pod is not Ready. */
  readonly reason?: string | undefined;
  /** The gate that the node has passed with this pod's revision. */
  readonly probed: "traffic" | "readiness" | "no";
}

export interface RolloutState {
  /** `stopped` is between two batches, and `halted` within one. `goingBack` is a rollback that has not ended. */
  readonly state: "running" | "stopped" | "halted" | "goingBack";
  /** Why it has stopped or halted. Unset for a rollout that release 0.1.0 has left. */
  readonly ending?: Rollout["ending"];
  /** The settings that change, in words. */
  readonly change: string;
  readonly from: string | null;
  readonly to: string;
  readonly changed: readonly string[];
  /** The changed nodes that have not passed the gate. */
  readonly unsettled: readonly string[];
  readonly pending: readonly string[];
}

export interface AgentStatus {
  readonly name: string;
  readonly daemonSet: string;
  readonly revision: string;
  readonly settings: LiveAgent["settings"];
  /** Someone else has changed the DaemonSet. */
  readonly edited: boolean;
  /** Who edited the DaemonSet, and which fields. */
  readonly edit?: string | undefined;
  readonly rollout: RolloutState | null;
  readonly nodes: readonly AgentOnNode[];
}

export const adopted = "adopted";

function whyNotReady({ status, metadata }: V1Pod): string | undefined {
  if (metadata?.deletionTimestamp) return "Terminating";
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  return containers.map(({ state }) => state?.waiting?.reason).find(Boolean) ?? status?.reason;
}

function podState(agent: LiveAgent, node: NodeFacts, pod: V1Pod | undefined): Pick<AgentOnNode, "pod" | "reason"> {
  if (node.health === "down") return { pod: "unknown" };
  if (!pod) return { pod: runsOn(agent, node) ? "missing" : "none" };
  return isReady(pod) && !pod.metadata?.deletionTimestamp
    ? { pod: "ready" }
    : { pod: "notReady", reason: whyNotReady(pod) };
}

function onNode(agent: LiveAgent, node: NodeFacts, pod: V1Pod | undefined, rollout: Rollout | undefined): AgentOnNode {
  const own = pod?.metadata?.annotations?.[annotations.revision];
  const behind = agent.behind.has(node.name);
  // An adopted template names no revision, or that of an earlier stack. Its pods count as the DaemonSet's revision.
  const inTemplate = agent.daemonSet.spec?.template.metadata?.annotations?.[annotations.revision];
  const revision = (own === inTemplate ? agent.revision : own) ?? agentOf(rollout?.origin)?.revision ?? "";
  const record = node.annotations[annotations.probed(agent.name)];
  const gate = (["traffic", "readiness"] as const).find((each) => record === probeRecord({ ...agent, revision }, each));
  const { mode, backend, encapsulation } =
    [agent, agentOf(rollout?.origin)].find((each) => each?.revision === revision)?.settings ?? {};
  const image = pod?.spec?.containers[0]?.image;
  return {
    node: node.name,
    version: image && parseReference(image).tag,
    mode: pod && (mode ?? backend ?? encapsulation),
    revision: pod ? (own === undefined ? adopted : revision) : null,
    behind,
    ...podState(agent, node, pod),
    probed: (pod && gate) ?? "no",
  };
}

function rolloutState(snapshot: Snapshot, agent: LiveAgent, rollout: Rollout): RolloutState {
  const changed = nodesOf(rollout.moved);
  const unsettled = [...new Set([...rollout.inFlight, ...rollout.soaking])];
  const stateOf = (): RolloutState["state"] => {
    if (isBusy(snapshot)) return "running";
    // A rollback writes the earlier template first.
    if (changed.length > 0 && agent.revision !== rollout.target) return "goingBack";
    return unsettled.length > 0 ? "halted" : "stopped";
  };
  const waiting = snapshot.nodes.filter(({ name }) => agent.behind.has(name) && !changed.includes(name));
  const state = stateOf();
  const origin = agentOf(rollout.origin);
  return {
    state,
    ...((state === "stopped" || state === "halted") && { ending: rollout.ending }),
    change:
      agent.revision === rollout.target
        ? describeChange(origin?.settings ?? {}, agent.settings)
        : `revision ${rollout.target}`,
    from: origin?.revision ?? null,
    to: rollout.target,
    changed,
    unsettled,
    pending: waiting.map(({ name }) => name).sort(byName),
  };
}

function statusOf(snapshot: Snapshot, agent: LiveAgent): AgentStatus {
  const { name, daemonSet, revision, settings } = agent;
  const { rollout } = journalAmong(snapshot.configMaps, name);
  const recorded = snapshot.drift.find(({ installed }) => installed.declared.agent === name)?.installed.declared;
  const edit = describeEdit(daemonSet, [recorded?.edition?.daemonSet]);
  const isTerminating = (pod: V1Pod): number => Number(pod.metadata?.deletionTimestamp !== undefined);
  // Of two pods on a node, the one that stays is the one that counts.
  const pods = (snapshot.pods.get(name) ?? []).toSorted((a, b) => isTerminating(b) - isTerminating(a));
  const byNode = new Map(pods.map((pod) => [pod.spec?.nodeName, pod]));
  const relevant = snapshot.nodes.filter(
    (node) => byNode.has(node.name) || agent.behind.has(node.name) || (isLinux(node) && runsOn(agent, node)),
  );
  return {
    name,
    daemonSet: qualifiedName(daemonSet),
    revision,
    settings,
    edited: edit !== undefined,
    edit,
    rollout: rollout ? rolloutState(snapshot, agent, rollout) : null,
    nodes: relevant
      .map((node) => onNode(agent, node, byNode.get(node.name), rollout))
      .sort((a, b) => byName(a.node, b.node)),
  };
}

export function agentStatuses(snapshot: Snapshot): AgentStatus[] {
  return agentsAmong(snapshot.daemonSets, snapshot.configMaps)
    .map((agent) =>
      statusOf(snapshot, {
        ...agent,
        behind: new Set([...agent.behind, ...nodesOf(unrecordedOutdatedNodes(snapshot, agent.name))]),
      }),
    )
    .sort((a, b) => byName(a.name, b.name));
}
