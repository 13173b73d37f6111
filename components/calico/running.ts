// What the calico-node that runs now has been told, whoever installed it.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { liveAgent } from "../../cluster/state/agents";
import { type Facts, findConfigMap } from "../../cluster/state/facts";
import { journalAmong } from "../../cluster/state/journal";
import { adoptedDaemonSet } from "../core/adoption/detect";
import { variablesOf } from "../core/kube/containers";

function variableIn({ metadata, spec }: V1DaemonSet, name: string, facts: Facts): string | undefined {
  const node = spec?.template.spec?.containers.find((each) => each.name === "calico-node");
  const dataOf = (configMap: string): Record<string, string> | undefined =>
    findConfigMap(facts.configMaps, metadata?.namespace ?? "", configMap)?.data;
  return (
    [...(node ? variablesOf(node, dataOf) : [])].findLast(([other]) => other.toUpperCase() === name)?.[1] || undefined
  );
}

/** A variable's value in each template that nodes run: none before an install, and during a rollout the earlier one first. */
export function runningValues(agent: string, name: string, facts: Facts): (string | undefined)[] {
  const live = liveAgent(facts, agent)?.daemonSet ?? adoptedDaemonSet(agent, facts);
  const origin = journalAmong(facts.configMaps, agent).rollout?.origin;
  return [origin, live].flatMap((daemonSet) => (daemonSet ? [variableIn(daemonSet, name, facts)] : []));
}
