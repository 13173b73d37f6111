// What has changed since the last run. A preview and `weft status` both use this, and so agree.
import type { KubernetesObject, V1DaemonSet } from "@kubernetes/client-node";
import { type Api, unlessForbidden } from "../api/client";
import { pathOf } from "../api/paths";
import { agentOf, liveAgent } from "../state/agents";
import { configMapsOf, isVersioned } from "../state/config-maps";
import { qualifiedName, wasEdited } from "../state/daemon-set";
import type { Progress } from "../state/facts";
import { otherWriters } from "../state/field-ownership";
import { globalRecordAmong } from "../state/global-objects";
import { type AgentDrift, type Dependency, type Installed, installedAmong } from "../state/installed";
import { journalAmong } from "../state/journal";
import { listOf } from "../wording";
import { type Binding, listBindings, readDependencies } from "./dependencies";
import { describeDifferences, differences } from "./differences";
import { findUnlessDeleting, titleOf } from "./objects";

/** Unset if the object is as it should be. */
export function describeDrift(wanted: KubernetesObject, found: KubernetesObject | undefined): string | undefined {
  if (!found) return `${titleOf(wanted)} has been deleted`;
  const changes = differences(wanted, found);
  return changes.length > 0 ? `${titleOf(wanted)} has been changed (${describeDifferences(changes)})` : undefined;
}

/**
 * A recreated DaemonSet starts again at generation 1, so the generation alone does not show an edit.
 * @param candidates The versions of the DaemonSet that Weft may have written.
 */
export function describeEdit(live: V1DaemonSet, candidates: readonly (V1DaemonSet | undefined)[]): string | undefined {
  const wanted = candidates.find((each) => each && agentOf(each)?.revision === agentOf(live)?.revision);
  const editors = otherWriters(live);
  const isTouched = wasEdited(live) || editors.length > 0;
  const changes = (wanted ? differences(wanted, live) : []).filter(({ path }) => isTouched || path[0] === "metadata");
  if (changes.length === 0 && !wasEdited(live)) return undefined;
  const [who, what] = [editors.length > 0 ? ` by ${listOf(editors)}` : "", describeDifferences(changes)];
  return `DaemonSet ${qualifiedName(live)} has been edited${who}${what && ` (${what})`}`;
}

/** A ConfigMap that is named by its content matters only while a pod can start from it. */
function objectsInUse({ declared: { agent, objects, edition } }: Installed, progress: Progress): KubernetesObject[] {
  const origin = journalAmong(progress.configMaps, agent).rollout?.origin;
  const current = liveAgent(progress, agent)?.daemonSet ?? edition?.daemonSet;
  const mounted = [current, origin].flatMap((each) => configMapsOf(each?.spec?.template));
  const all = new Map([...(edition?.configMaps ?? []), ...objects].map((object) => [pathOf(object), object]));
  return [...all.values()].filter((object) => !isVersioned(object) || mounted.includes(object.metadata?.name ?? ""));
}

function compareDependencies(recorded: readonly Dependency[], now: readonly Dependency[]): AgentDrift["dependencies"] {
  const found = new Map(now.map(({ object }) => [pathOf(object), object]));
  const changed = recorded.flatMap(({ object: before, isNeeded }) => {
    const live = found.get(pathOf(before));
    const words = live || isNeeded ? describeDrift(before, live) : `${titleOf(before)} is gone or no longer applies`;
    found.delete(pathOf(before));
    return words ? { before, found: live, words, isNeeded } : [];
  });
  const added = [...found.values()].map((object) => {
    const role = "roleRef" in object ? `, and grants ${(object as Binding).roleRef.name}` : "";
    return { before: undefined, found: object, words: `${titleOf(object)} now applies${role}`, isNeeded: false };
  });
  return [...changed, ...added];
}

async function readAgentDrift(
  api: Api,
  installed: Installed,
  progress: Progress,
  listing: Promise<Binding[]>,
): Promise<AgentDrift> {
  const { declared, dependencies: earlier } = installed;
  const held = Object.values(globalRecordAmong(progress.configMaps, declared.agent).held).flat();
  const compare = async (before: KubernetesObject): Promise<AgentDrift["own"]> => {
    const found = await findUnlessDeleting(api, before);
    const words = describeDrift(before, found);
    return words ? [{ before, found, words }] : [];
  };
  const [now, own] = await Promise.all([
    unlessForbidden(listing.then((bindings) => readDependencies(api, declared, { bindings, held, earlier }))),
    Promise.all(objectsInUse(installed, progress).map((object) => unlessForbidden(compare(object)))),
  ]);
  return {
    installed,
    own: own.flatMap((each) => (each === "forbidden" ? [] : each)),
    dependencies: now === "forbidden" ? [] : compareDependencies(earlier, now),
    isPartial: now === "forbidden" || own.includes("forbidden"),
  };
}

/** The drift of each agent that has a record. */
export async function readDrift(api: Api, progress: Progress): Promise<AgentDrift[]> {
  const records = installedAmong(progress.configMaps);
  if (records.length === 0) return [];
  const listing = listBindings(api);
  return Promise.all(records.map((installed) => readAgentDrift(api, installed, progress, listing)));
}
