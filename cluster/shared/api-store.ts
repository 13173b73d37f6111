import type { KubernetesObject } from "@kubernetes/client-node";
import { type Api, hasStatus, type Query } from "../api/client";
import type { Shelf, Stored, Write } from "./entry";

/** A kind that the cluster does not have yet has no objects. */
export async function listShelf(api: Api, { collection }: Shelf, query?: Query): Promise<Stored[]> {
  try {
    const { items } = await api.list<KubernetesObject>(collection, query);
    return items.map((object) => ({ collection, name: object.metadata?.name ?? "", object: { ...object } }));
  } catch (error) {
    if (hasStatus(error, 404)) return [];
    throw error;
  }
}

export async function writeThroughApi(api: Api, write: Write): Promise<void> {
  const path = `${write.collection}/${encodeURIComponent(write.name)}`;
  try {
    if ("create" in write) await api.create(write.collection, write.create);
    else if ("patch" in write) await api.merge(path, write.patch);
    else await api.delete(path);
  } catch (error) {
    if (!hasStatus(error, "create" in write ? 409 : 404)) throw error;
  }
}
