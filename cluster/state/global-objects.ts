// Global objects, such as IP pools: all nodes depend on them at once, so no rollout can change them node by node.
// Their types, and reading them from the API. global/reconcile.ts works out the writes.
import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import { type Api, type Query, unlessStatus } from "../api/client";
import type { Json } from "../json";
import { RecordStore } from "./records";

export interface Collection {
  /** An API path, or a key prefix in etcd. */
  readonly collection: string;
  readonly inEtcd?: boolean | undefined;
}

export interface ObjectAddress extends Collection {
  readonly name: string;
}

export interface LiveObject extends ObjectAddress {
  readonly object: Json;
}

/** What the stack wants of one object. Records hold this format. */
export interface DesiredObject extends ObjectAddress {
  /** The object's name in messages, such as "IPPool blue". */
  readonly title: string;
  /** Replaces the list of changed fields in messages. */
  readonly summary?: string;
  /** The only fields that Weft writes to an object that exists. */
  readonly fields: Json;
  /** The rest of a new object. Without it, Weft waits for something else to create the object. */
  readonly blank?: Json | undefined;
  /** If set, the object must exist already, and this is the remedy if it does not. */
  readonly required?: string | undefined;
  /** Immutable fields, each with the remedy if the live object differs. */
  readonly fixed?: readonly { readonly fields: Json; readonly remedy: string }[];
  /** The defaults of absent fields. */
  readonly assumed?: Json;
  /** Identifies the object by `spec.cidr` instead of by name. */
  readonly range?: string;
  /** The object is not needed if another one overlaps its range. */
  readonly yields?: boolean;
  /** Identifies the object by this text in its JSON instead of by name. */
  readonly holding?: string;
  /**
   * What happens to fields that the stack stops setting: `stay` keeps them, and `restore` writes back the values
   * that Weft found. `delete` does that too, but deletes an object that Weft made.
   */
  readonly onDrop: "stay" | "restore" | "delete";
  /** For an object that is never deleted: the patches that disable a new one after a failure, and enable it again. */
  readonly parking?: { readonly off: Json; readonly on: Json };
  /** The object is to be deleted, whoever created it. */
  readonly unwanted?: boolean;
}

/** Objects that change together. */
export interface GlobalChange {
  readonly name: string;
  readonly entries: readonly DesiredObject[];
  /** Traffic is probed before and after the change. */
  readonly carriesTraffic: boolean;
}

/** An object as Weft last applied it. Records hold this format. */
export interface LastApplied {
  readonly entry: DesiredObject;
  /** The live object's name, which may differ from the desired one. */
  readonly name: string;
  /** The fields' values before Weft set them. */
  readonly prior: Json;
  readonly created: boolean;
  /** Kept for etcd, which a preview cannot read. */
  readonly spec?: unknown;
}

/** An idempotent write. Records hold this format. */
export type Write = ObjectAddress & ({ readonly create: Json } | { readonly patch: Json } | { readonly delete: true });

export function isSameCollection(one: Collection, other: Collection): boolean {
  return one.collection === other.collection;
}

export function isDeployment({ collection }: Collection): boolean {
  return collection.endsWith("/deployments");
}

export function collectionsOf(addresses: readonly Collection[]): Collection[] {
  return [...new Map(addresses.map(({ collection, inEtcd }) => [collection, { collection, inEtcd }])).values()];
}

/** A kind that the cluster does not have yet has no objects. */
export async function listCollection(api: Api, { collection }: Collection, query?: Query): Promise<LiveObject[]> {
  const { items = [] } = (await unlessStatus(api.list<KubernetesObject>(collection, query), 404)) ?? {};
  return items.map((object) => ({ collection, name: object.metadata?.name ?? "", object: { ...object } }));
}

export interface GlobalRecord {
  /** By the name of the `GlobalChange`. */
  readonly held: Readonly<Record<string, readonly LastApplied[]>>;
  /** The writes that roll a change back. Set from before its first write until it has passed or been rolled back. */
  readonly undo?: readonly Write[] | undefined;
}

export const globalRecords = new RecordStore<GlobalRecord>("weft-shared-", "shared.json");

export function globalRecordAmong(configMaps: readonly V1ConfigMap[], agent: string): GlobalRecord {
  return globalRecords.findIn(configMaps, agent) ?? { held: {} };
}
