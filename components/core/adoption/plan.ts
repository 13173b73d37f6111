// An adopted plugin as an agent: someone else's template, with the stack's settings laid over it.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { liveAgent } from "../../../cluster/state/agents";
import { paths } from "../../../cluster/api/paths";
import { configMapsOf } from "../../../cluster/state/config-maps";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import { findConfigMap } from "../../../cluster/state/facts";
import { count, listOf } from "../../../cluster/wording";
import type { PlanContext } from "../plan/context";
import { settingPath } from "../config/diagnostics";
import { networkOf, unusedDaemonSets } from "../plan/known-networks";
import { stableJson } from "../kube/encoding";
import type { Agent, Settings } from "../plan/agent";
import { type AgentPlan, planAgent } from "../rollout/plan";
import { type Snapshot, snapshotObject } from "../plan/snapshot";
import { adoptedSetting, type Adoption } from "./detect";
import type { Template } from "./template";

export interface AdoptedAgent extends Omit<Agent, "daemonSet" | "isAdopted" | "isTemplateUnchanged"> {
  /** The template with the stack's changes made. */
  readonly template: Template;
  /** The agent's settings as they were found. */
  readonly before: Settings;
  /** Files that the agent's pods read on a node, and that its installer put there. */
  readonly requiredHostFiles?: readonly string[];
}

/** For a setting that Weft cannot lay over this template. */
export function refuseInapplicable(key: string, reason: string, { diagnostics }: PlanContext): void {
  diagnostics.refuse({ path: settingPath("network", key), reason, remedy: "Leave it out, or give what runs." });
}

/** Immutable settings are compared with the snapshot and not with the DaemonSet, which may have been deleted. */
function refuseImmutable({ name, immutable = {}, before, settings }: AdoptedAgent, { diagnostics }: PlanContext): void {
  for (const [key, { path, because }] of Object.entries(immutable)) {
    if (before[key] === settings[key]) continue;
    diagnostics.refuse({
      path,
      reason: `The adopted ${name} has ${key} ${before[key] ?? "unset"}, and the stack ${settings[key] ?? "none"}. That cannot change, because ${because}.`,
      remedy: "Give the stack what runs; `weft import` prints it.",
    });
  }
}

/** Returns the adopted ConfigMaps that no pod may go back to, because they are gone or no longer hold what they did. */
export function checkOriginals(
  { daemonSet, configMaps }: Snapshot,
  agent: string,
  { facts, diagnostics }: PlanContext,
): string[] {
  const namespace = daemonSet.metadata?.namespace ?? "";
  const inUse = configMapsOf(liveAgent(facts, agent)?.daemonSet.spec?.template);
  return Object.keys(configMaps).filter((name) => {
    const live = findConfigMap(facts.configMaps, namespace, name);
    if (live && stableJson(live.data) === stableJson(configMaps[name])) return false;
    if (!live || !inUse.includes(name)) return true;
    diagnostics.warn(
      `ConfigMap ${namespace}/${name} has been edited since Weft adopted ${agent}. A pod that restarts gets the edit with no gate, ` +
        "and a change by Weft may drop it. Revert the edit, and make it in the stack.",
    );
    return false;
  });
}

function warnAtAdoption(name: string, foreign: V1DaemonSet, unused: string[], { diagnostics }: PlanContext): void {
  diagnostics.warn(
    `Applying ${name}'s old manifests again undoes Weft's changes, and restarts its pods with no gate. ` +
      "Kubespray keeps them in /etc/kubernetes on the control planes, and applies them in every run: stop that first.",
  );
  const { currentNumberScheduled = 0, updatedNumberScheduled = 0 } = foreign.status ?? {};
  if (updatedNumberScheduled < currentNumberScheduled) {
    diagnostics.warn(
      `DaemonSet ${qualifiedName(foreign)} has an older template on ${count(currentNumberScheduled - updatedNumberScheduled, "node")}. Those pods stay until its first change.`,
    );
  }
  if (unused.length > 0) diagnostics.announce(`${name}: left alone, since they run on no node: ${listOf(unused)}.`);
}

/** The part of an agent that follows from an adopted template. */
export type AdoptedManifests = Pick<Agent, "daemonSet" | "objects" | "isAdopted" | "isTemplateUnchanged">;

/** @param copies The copies of ConfigMaps that `daemonSet` reads, by their keys among the agent's objects. */
export function adoptedManifests(
  snapshot: Snapshot,
  daemonSet = snapshot.daemonSet,
  copies: Agent["objects"] = {},
): AdoptedManifests {
  return {
    daemonSet,
    objects: { snapshot: snapshotObject(snapshot), ...copies },
    isAdopted: true,
    isTemplateUnchanged: stableJson(daemonSet) === stableJson(snapshot.daemonSet),
  };
}

export function planAdopted(adopted: AdoptedAgent, adoption: Adoption<unknown>, context: PlanContext): AgentPlan {
  const { template, before, requiredHostFiles = [], ...described } = adopted;
  const { snapshot, foreign } = adoption;
  const { facts, diagnostics, joining } = context;
  const { name } = described;
  const unused = unusedDaemonSets(facts.daemonSets).filter((each) => networkOf(each) === networkOf(snapshot.daemonSet));
  refuseImmutable(adopted, context);
  if (foreign) warnAtAdoption(name, foreign, unused.map(qualifiedName), context);
  if (joining.length > 0 && requiredHostFiles.length > 0) {
    diagnostics.skip(
      `that ${listOf(requiredHostFiles)} will be on ${listOf(joining)}`,
      `Weft does not put there what the adopted ${name} reads from a node; copy it first`,
    );
  }

  const { daemonSet, copies } = template.result(checkOriginals(snapshot, name, context));
  const { namespace } = daemonSet.metadata ?? {};
  const config = Object.entries(copies).map(([original, copy]) => [`config-${original}`, copy] as const);
  const manifests = adoptedManifests(snapshot, daemonSet, Object.fromEntries(config));
  const common = { ...described, immutable: undefined };
  const agent: Agent = {
    ...common,
    ...manifests,
    settings: { ...adoptedSetting, ...described.settings },
    objects: { ...described.objects, ...manifests.objects },
    originals: [
      ...(described.originals ?? []),
      // A ConfigMap that is not named after the agent may belong to something else.
      ...Object.keys(snapshot.configMaps)
        .filter((each) => each.includes(name))
        .map((each) => paths.configMaps(namespace, each)),
      ...unused.map(({ metadata }) => paths.daemonSets(metadata?.namespace, metadata?.name)),
    ],
  };
  const asFound = foreign && { ...common, ...adoptedManifests(snapshot), settings: { ...adoptedSetting, ...before } };
  return planAgent(agent, context, { asFound });
}
