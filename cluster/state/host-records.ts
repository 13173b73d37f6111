// What the cluster remembers of a host beyond its Node, which may be missing.
import type { V1ConfigMap } from "@kubernetes/client-node";
import { type Api, retryOnConflict } from "../api/client";
import { paths } from "../api/paths";
import { findConfigMap } from "./facts";
import { managedByWeft, systemNamespace } from "../names";

/** Clusters hold this format. */
export interface HostRecord {
  /** How far Weft's last join of the host came. Unset if Weft never joined the host, or has removed it. */
  readonly stage?: "queued" | "retried" | "joined" | undefined;
  /** The host's position among the hosts that were queued with it. */
  readonly place?: number | undefined;
  /** The `rejoin` values that have been acted on. */
  readonly rejoins?: readonly string[];
  readonly wasReset?: true;
  /** The index of the batch in which the host last left, unless that is 0. That batch keeps the host's resources. */
  readonly batch?: number | undefined;
  /** The id of the token that Weft issued for the join, until the token is revoked. */
  readonly token?: string | undefined;
  /** The host's Node is gone and the stack does not list the host, so nothing is due. */
  readonly isUnlisted?: true | undefined;
}

/** By node name. */
export type HostRecords = ReadonlyMap<string, HostRecord>;

export const hostRecordsName = "weft-hosts";

export function hostRecordsAmong(configMaps: readonly V1ConfigMap[]): HostRecords {
  const data = findConfigMap(configMaps, systemNamespace, hostRecordsName)?.data ?? {};
  return new Map(Object.entries(data).map(([node, json]) => [node, JSON.parse(json) as HostRecord]));
}

/** The records as a ConfigMap's `data`. */
export function asData(records: Iterable<readonly [string, HostRecord]>): Record<string, string> {
  return Object.fromEntries([...records].map(([node, record]) => [node, JSON.stringify(record)]));
}

/** Replaces these hosts' records, and keeps all others. */
export async function saveHostRecords(api: Api, records: Readonly<Record<string, HostRecord>>): Promise<void> {
  const data = asData(Object.entries(records));
  const path = paths.configMaps(systemNamespace, hostRecordsName);
  const metadata = { name: hostRecordsName, labels: managedByWeft };
  await retryOnConflict(async () => {
    if (await api.find(path)) await api.merge(path, { data });
    else await api.create(paths.configMaps(systemNamespace), { metadata, data });
  });
}
