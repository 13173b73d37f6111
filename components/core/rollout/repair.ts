// The drift in an agent's objects, which a run repairs before it changes anything.
import type { KubernetesObject } from "@kubernetes/client-node";
import { pathOf } from "../../../cluster/api/paths";
import { type Binding, isAccountAmong } from "../../../cluster/drift/dependencies";
import { describeDrift, describeEdit } from "../../../cluster/drift/detect";
import { lostDaemonSet, unrecordedOutdatedNodes } from "../../../cluster/drift/lost";
import { titleOf } from "../../../cluster/drift/objects";
import { liveAgent, type LiveAgent, runsOn } from "../../../cluster/state/agents";
import { configMapsOf, isVersioned } from "../../../cluster/state/config-maps";
import { type Facts, findConfigMap } from "../../../cluster/state/facts";
import { type AgentDrift, type Drift, installedAmong } from "../../../cluster/state/installed";
import type { OutdatedNode } from "../../../cluster/state/journal";
import type { Part } from "../../../cluster/state/owners";
import type { Repair } from "../../../cluster/steps/repair";
import { asDeclared } from "../kube/objects";
import { type Agent, isRemoved } from "../plan/agent";
import type { PlanContext } from "../plan/context";

export interface RepairPlan {
  /** Unset unless a repair is due. */
  readonly repair: Omit<Repair, "rolls"> | undefined;
  /** Why pods may have to restart, though the stack has not changed. */
  readonly drift: string | undefined;
}

/** The cluster as it is once these parts' deleted DaemonSets and ConfigMaps are back, which is what a run plans from. */
export function withLostObjects(context: PlanContext, parts: readonly Part[]): PlanContext {
  const { facts } = context;
  const records = installedAmong(facts.configMaps)
    .map(({ declared }) => declared)
    .filter(({ part }) => parts.includes(part));
  const lost = records.flatMap((declared) =>
    [lostDaemonSet(declared, facts) ?? []].flat().map((daemonSet) => ({ ...declared, daemonSet })),
  );
  const configMaps = records
    .flatMap(({ objects }) => objects)
    .filter((each) => each.kind === "ConfigMap" && !isVersioned(each))
    .filter(({ metadata }) => !findConfigMap(facts.configMaps, metadata?.namespace ?? "", metadata?.name ?? ""));
  return {
    ...context,
    facts: {
      ...facts,
      lost: lost.map(({ agent }) => agent),
      daemonSets: [...facts.daemonSets, ...lost.map(({ daemonSet }) => daemonSet)],
      configMaps: [...facts.configMaps, ...configMaps],
    },
  };
}

/** The agent's objects as Pulumi applies them, without the Deployments, which a step of their own compares. */
export function plainObjectsOf({ objects }: Agent): KubernetesObject[] {
  return Object.values(objects)
    .filter(({ kind }) => kind !== "Deployment")
    .map(asDeclared);
}

export function driftIn({ drift = [] }: Facts, agent: string): AgentDrift | undefined {
  return drift.find(({ installed }) => installed.declared.agent === agent);
}

type OwnDrift = Drift & { readonly before: KubernetesObject };

/** An object that differs from the record may just be as the stack wants it now. */
function ownDrift(agent: Agent, live: LiveAgent, facts: Facts): OwnDrift[] {
  const wanted = new Map(plainObjectsOf(agent).map((object) => [pathOf(object), object]));
  const recorded = (driftIn(facts, agent.name)?.own ?? []).flatMap(({ before, found }) => {
    const own = wanted.get(pathOf(before)) ?? (isVersioned(before) ? before : undefined);
    return own ? { before: own, found } : [];
  });
  // Every run reads the mounted ConfigMaps, so comparing them needs no record.
  const mounted = configMapsOf(live.daemonSet.spec?.template);
  const configMaps = [...wanted.values()]
    .filter((each) => isVersioned(each) && mounted.includes(each.metadata?.name ?? ""))
    .map((before) => ({
      before,
      found: findConfigMap(facts.configMaps, before.metadata?.namespace ?? "", before.metadata?.name ?? ""),
    }));
  const all = new Map([...configMaps, ...recorded].map((each) => [pathOf(each.before), each]));
  return [...all.values()].flatMap(({ before, found }) => {
    const words = describeDrift(before, found);
    return words ? { before, found, words } : [];
  });
}

/** A binding comes back for the agent alone: whoever else it named may have lost the right on purpose. */
function forAgentAlone(object: KubernetesObject, accounts: readonly string[]): KubernetesObject {
  const subjects = (object as Binding).subjects?.filter((subject) => isAccountAmong(accounts, subject));
  return subjects ? ({ ...object, subjects } as Binding) : object;
}

/** Reports the drift in all dependencies, and returns the ones that are recreated. */
function missingDependencies(name: string, { facts, diagnostics }: PlanContext): KubernetesObject[] {
  const drift = driftIn(facts, name);
  return (drift?.dependencies ?? []).flatMap(({ before, found, isNeeded, words }) => {
    const isMissing = before && !found && isNeeded;
    const outcome = isMissing ? "it is recreated" : "that is not Weft's, so it stays, and this run takes note of it";
    diagnostics.warn(`${name}: ${words}; ${outcome}.`);
    return isMissing ? forAgentAlone(before, drift?.installed.declared.accounts ?? []) : [];
  });
}

function byNamespaceFirst(a: KubernetesObject, b: KubernetesObject): number {
  return Number(b.kind === "Namespace") - Number(a.kind === "Namespace");
}

export function planRepair(agent: Agent, context: PlanContext): RepairPlan {
  const { facts, diagnostics, rollout } = context;
  const { name } = agent;
  const live = liveAgent(facts, name);
  if (!live) return { repair: undefined, drift: undefined };
  const detected = driftIn(facts, name);
  const edit = describeEdit(live.daemonSet, [agent.daemonSet, detected?.installed.declared.edition?.daemonSet]);
  if (isRemoved(agent)) return { repair: undefined, drift: edit };

  const isLost = facts.lost?.includes(name) ?? false;
  const own = ownDrift(agent, live, facts);
  if (isLost) {
    diagnostics.warn(
      `${name}: ${titleOf(agent.daemonSet)} has been deleted; it is recreated as it ran, before any change.`,
    );
  }
  for (const { words } of own) diagnostics.warn(`${name}: ${words}; it is put back.`);
  const dependencies = missingDependencies(name, context);
  if (detected?.isPartial) {
    diagnostics.skip(
      `all of ${name}'s objects and RBAC`,
      "these credentials may not read them; see docs/reference/runs.md#rbac-for-finding-drift",
    );
  }
  const unrecorded = facts.drift && !detected ? plainObjectsOf(agent).filter((each) => !isVersioned(each)) : [];
  if (unrecorded.length > 0) {
    diagnostics.skip(
      `whether ${name}'s objects have been changed`,
      "the cluster has no record of them yet; the run compares them",
    );
  }

  // Deleting a ServiceAccount invalidates its pods' tokens.
  const account = [...own.filter(({ found }) => !found).map(({ before }) => before), ...dependencies].find(
    ({ kind, metadata }) =>
      kind === "ServiceAccount" && metadata?.name === live.daemonSet.spec?.template.spec?.serviceAccountName,
  );
  const staleOn = ({ name: node }: { name: string }): OutdatedNode => ({
    node,
    mode: live.settings.mode ?? "",
    isStale: true,
  });
  const outdated = unrecordedOutdatedNodes(facts, name);
  const behind = account && !isLost ? facts.nodes.filter((node) => runsOn(live, node)).map(staleOn) : outdated;
  const config = own.find(({ before, found }) => found && isVersioned(before));
  const reasons = [
    edit,
    config && `${titleOf(config.before)} was edited`,
    account && !isLost && `its pods need tokens of the new ${titleOf(account)}`,
    outdated.length > 0 && "the journal of its rollout is lost",
  ];

  const objects = [...own.map(({ before }) => before), ...unrecorded].sort(byNamespaceFirst);
  const daemonSet = isLost ? live.daemonSet : undefined;
  const isDue = isLost || objects.length + dependencies.length + behind.length > 0;
  return {
    repair: isDue
      ? { agent: name, objects, dependencies, daemonSet, behind, timeoutMs: rollout.nodeTimeout * 1000 }
      : undefined,
    drift: reasons.filter(Boolean).join(", and ") || undefined,
  };
}
