import { agentOf, hasPassedAnywhere, liveAgent } from "../../../cluster/state/agents";
import { isVersioned } from "../../../cluster/state/config-maps";
import type { Facts } from "../../../cluster/state/facts";
import { journalAmong } from "../../../cluster/state/journal";
import type { ObjectOf } from "../kube/objects";
import type { Agent, Settings } from "../plan/agent";

/**
 * What a setting that is left out defaults to. While a rollout is under way these are the settings from before it, so
 * that deleting the line that started it rolls it back.
 */
export function lastAppliedSettings(facts: Facts, name: string): Settings | undefined {
  const { rollout } = journalAmong(facts.configMaps, name);
  return (rollout ? agentOf(rollout.origin) : liveAgent(facts, name))?.settings;
}

/** Whether anything shows that the agent is in use. Deleting or recreating its DaemonSet does not change that. */
export function hasWorked(facts: Facts, name: string): boolean {
  return hasPassedAnywhere(name, facts.nodes) || (facts.hasWorkloads === true && liveAgent(facts, name) !== undefined);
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
