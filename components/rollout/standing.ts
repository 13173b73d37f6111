import { agentOf, hasWorkedOn, type LiveAgent, liveAgent } from "../../cluster/agents";
import { isVersioned } from "../../cluster/config-maps";
import { wasEdited } from "../../cluster/daemon-set";
import { type Facts, findConfigMap } from "../../cluster/facts";
import { otherWriters } from "../../cluster/field-ownership";
import { journalAmong } from "../../cluster/rollout/journal";
import { listOf } from "../../cluster/wording";
import type { ObjectOf } from "../kube/objects";
import type { Agent, Settings } from "./agent";

/**
 * What a setting that is left out defaults to. While a rollout is under way these are the settings from before it, so
 * that deleting the line that started it takes it back.
 */
export function settledSettings(facts: Facts, name: string): Settings | undefined {
  const { rollout } = journalAmong(facts.configMaps, name);
  return (rollout ? agentOf(rollout.origin) : liveAgent(facts, name))?.settings;
}

/** Whether any node has passed a gate with the agent's DaemonSet. */
export function hasWorked(facts: Facts, name: string): boolean {
  const live = liveAgent(facts, name);
  return live !== undefined && facts.nodes.some((node) => hasWorkedOn(live, node));
}

/** For an agent with a handover: whether the old service still runs anywhere. */
export function isHandingOver(facts: Facts, name: string): boolean {
  const label = liveAgent(facts, name)?.settings.handoverLabel;
  return label === undefined || facts.nodes.some((node) => node.labels[label] === "false");
}

export function revisionOf({ daemonSet }: Agent): string | undefined {
  return agentOf(daemonSet)?.revision;
}

export function versionedConfigMaps({ objects }: Agent): ObjectOf<"ConfigMap">[] {
  return Object.values(objects).flatMap((object) =>
    object.kind === "ConfigMap" && isVersioned(object) ? [object] : [],
  );
}

/** What someone has done to the agent's objects since Weft wrote them, in words. */
export function driftOf(agent: Agent, live: LiveAgent, { configMaps }: Facts): string | undefined {
  const { namespace = "", name = "" } = live.daemonSet.metadata ?? {};
  if (wasEdited(live.daemonSet)) {
    const editors = otherWriters(live.daemonSet);
    return `DaemonSet ${namespace}/${name} has been edited${editors.length > 0 ? ` by ${listOf(editors)}` : ""}`;
  }
  const lost = versionedConfigMaps(agent).find(
    ({ metadata }) => !findConfigMap(configMaps, namespace, metadata?.name ?? ""),
  );
  return lost && live.revision === revisionOf(agent)
    ? `ConfigMap ${namespace}/${lost.metadata?.name ?? ""} has been deleted`
    : undefined;
}
