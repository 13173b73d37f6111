// Objects that all nodes depend on at once, so that no rollout can change them node by node.
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { hasStatus, type Query } from "../api/transport";
import type { Json } from "../json";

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
  /** As it reads in a sentence, such as "IPPool blue". */
  readonly title: string;
  /** Said in place of the single fields. */
  readonly summary?: string;
  /** The only fields that Weft writes to an object that exists. */
  readonly fields: Json;
  /** The rest of a new object. Without it the object is waited for, since something else makes it. */
  readonly blank?: Json | undefined;
  /** Why it must exist already. */
  readonly required?: string | undefined;
  /** Fields that must already be so, and what to do if they are not. */
  readonly fixed?: readonly { readonly fields: Json; readonly remedy: string }[];
  /** What a field means when it is absent. */
  readonly assumed?: Json;
  /** It is known by this `spec.cidr` and not by its name. */
  readonly range?: string;
  /** It is not needed if another object has a part of its range. */
  readonly yields?: boolean;
  /** It is known by this text in its JSON and not by its name. */
  readonly holding?: string;
  /**
   * What happens to what the stack stops setting. With `stay` nothing, and with `restore` each field gets back the value
   * that Weft found. `delete` does that too, but deletes an object that Weft made.
   */
  readonly onDrop: "stay" | "restore" | "delete";
  /** For an object that is never deleted: what puts a new one out of use if its change fails, and in use at the next try. */
  readonly parking?: { readonly off: Json; readonly on: Json };
  /** It is to be deleted, whoever made it. */
  readonly unwanted?: boolean;
}

/** Entries that change together. */
export interface GlobalChange {
  readonly name: string;
  readonly entries: readonly DesiredObject[];
  /** Traffic is probed before and after it changes. */
  readonly carriesTraffic: boolean;
}

/** An entry as Weft last applied it. */
export interface LastApplied {
  readonly entry: DesiredObject;
  /** The object's own name. */
  readonly name: string;
  /** What its fields were before Weft set them. */
  readonly prior: Json;
  readonly created: boolean;
  /** Kept for etcd, which a preview cannot read. */
  readonly spec?: unknown;
}

/** Each can be repeated. */
export type Write = ObjectAddress & ({ readonly create: Json } | { readonly patch: Json } | { readonly delete: true });

export function isOn(shelf: Collection, other: Collection): boolean {
  return shelf.collection === other.collection;
}

export function isDeployment({ collection }: Collection): boolean {
  return collection.endsWith("/deployments");
}

export function collectionsOf(addresses: readonly Collection[]): Collection[] {
  return [...new Map(addresses.map(({ collection, inEtcd }) => [collection, { collection, inEtcd }])).values()];
}

/** A kind that the cluster does not have yet has no objects. */
export async function listCollection(api: Api, { collection }: Collection, query?: Query): Promise<LiveObject[]> {
  try {
    const { items } = await api.list<KubernetesObject>(collection, query);
    return items.map((object) => ({ collection, name: object.metadata?.name ?? "", object: { ...object } }));
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}
