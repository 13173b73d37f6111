// The policies with which Weft lets the other side's pods through a plugin that cannot tell who they are.
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { pathOf } from "../api/paths";
import { labels, migrationAgent } from "../names";
import { mapInBatches } from "../nodes/each-node";
import { listCollection } from "../state/global-objects";

export interface Exceptions {
  readonly objects: readonly KubernetesObject[];
  /** The API paths of the collections in which any other exception is deleted. */
  readonly policyKinds: readonly string[];
}

export function isException({ metadata }: KubernetesObject): boolean {
  return metadata?.labels?.[labels.agent] === migrationAgent;
}

/** Writes before it deletes, so that nothing which both the old and the new ones allow is denied meanwhile. */
export async function writeExceptions(api: Api, { objects, policyKinds }: Exceptions): Promise<void> {
  await mapInBatches(objects, (object) => api.apply(pathOf(object), object));
  const wanted = new Set(objects.map(pathOf));
  for (const collection of policyKinds) {
    const live = await listCollection(api, { collection }, { labelSelector: `${labels.agent}=${migrationAgent}` });
    const unwanted = live.map(({ object }) => pathOf(object)).filter((path) => !wanted.has(path));
    await mapInBatches(unwanted, (path) => api.delete(path));
  }
}
