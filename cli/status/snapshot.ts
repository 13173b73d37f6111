// Reads all that `weft status` needs, with a few list requests and one more for each agent.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import { type Api, unlessForbidden } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import { readDrift } from "../../cluster/drift/detect";
import { agentOf } from "../../cluster/state/agents";
import { isOwnedBy, ownSelector } from "../../cluster/state/daemon-set";
import { type Progress, readProgress } from "../../cluster/state/facts";
import { listCollection, collectionsOf, type LiveObject } from "../../cluster/state/global-objects";
import { globalRecordAmong, globalRecords } from "../../cluster/state/global-objects";
import { type AgentDrift, installedAmong } from "../../cluster/state/installed";
import { type LockState, readLock } from "../../cluster/state/lease";
import { type LiveMigration, readMigration } from "./migration";

export interface Snapshot extends Progress {
  readonly context: string;
  /** Pods by their agent's name. */
  readonly pods: ReadonlyMap<string, readonly V1Pod[]>;
  readonly drift: readonly AgentDrift[];
  /** The cluster-wide objects in which Weft has set fields. */
  readonly globalObjects: readonly LiveObject[] | "forbidden";
  /** The names of the agents' CRDs that the cluster lacks. */
  readonly missingCrds: readonly string[] | "forbidden";
  readonly lock: LockState | "forbidden" | undefined;
  readonly migration?: LiveMigration | undefined;
}

async function podsOf(api: Api, daemonSet: V1DaemonSet): Promise<[string, V1Pod[]]> {
  const { items } = await api.list<V1Pod>(paths.pods(daemonSet.metadata?.namespace), ownSelector(daemonSet));
  return [agentOf(daemonSet)?.name ?? "", items.filter((pod) => isOwnedBy(daemonSet, pod))];
}

async function readGlobalObjects(api: Api, { configMaps }: Progress): Promise<LiveObject[]> {
  const lastApplied = [...globalRecords.allIn(configMaps).keys()].flatMap((agent) =>
    Object.values(globalRecordAmong(configMaps, agent).held).flat(),
  );
  const collections = collectionsOf(lastApplied.map(({ entry }) => entry).filter(({ inEtcd }) => !inEtcd));
  return (await Promise.all(collections.map((collection) => listCollection(api, collection)))).flat();
}

async function readMissingCrds(api: Api, { configMaps }: Progress): Promise<string[]> {
  const names = installedAmong(configMaps).flatMap(({ declared }) => declared.definitions);
  const found = await Promise.all(names.map((name) => api.find(paths.crds(name))));
  return names.filter((_, index) => !found[index]);
}

export async function readSnapshot(api: Api): Promise<Snapshot> {
  const [progress, lock] = await Promise.all([readProgress(api), unlessForbidden(readLock(api))]);
  const [pods, drift, globalObjects, missingCrds, migration] = await Promise.all([
    Promise.all(progress.daemonSets.map((daemonSet) => podsOf(api, daemonSet))),
    readDrift(api, progress),
    unlessForbidden(readGlobalObjects(api, progress)),
    unlessForbidden(readMissingCrds(api, progress)),
    readMigration(api, progress),
  ]);
  return { context: api.context, ...progress, pods: new Map(pods), drift, globalObjects, missingCrds, lock, migration };
}

/** A step holds the lock and renews it. */
export function isBusy({ lock }: Snapshot): boolean {
  return typeof lock === "object" && !lock.stale;
}
