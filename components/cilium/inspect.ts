// What a plan for Cilium reads beyond the facts of every run.
import type { KubernetesObject, V1Deployment } from "@kubernetes/client-node";
import type { Api } from "../../cluster/api/client";
import { paths } from "../../cluster/api/paths";
import type { LiveObject } from "../../cluster/state/global-objects";
import { type HelmRelease, helmReleaseOf, isKnownToHelm } from "../../cluster/state/helm";
import { agentName, configName, operatorConfigName, operatorName } from "./pods";

export interface CiliumFacts {
  /** The operator's Deployment and its ConfigMap. */
  readonly objects: readonly LiveObject[];
  /** The Helm release that the DaemonSet came with, as long as Helm has a record of it. */
  readonly helmRelease?: HelmRelease | undefined;
}

/** In every namespace, since an adopted Cilium may be in any. */
async function named(api: Api, collectionIn: (namespace?: string) => string, name: string): Promise<LiveObject[]> {
  const { items } = await api.listAs(collectionIn(), { fieldSelector: `metadata.name=${name}` }, (object) => ({
    collection: collectionIn(object.metadata?.namespace),
    name: object.metadata?.name ?? "",
    object: { ...object },
  }));
  return items;
}

async function recordedRelease(api: Api): Promise<HelmRelease | undefined> {
  const [daemonSet] = await named(api, paths.daemonSets, agentName);
  const release = daemonSet && helmReleaseOf(daemonSet.object);
  return release && (await isKnownToHelm(api, release)) ? release : undefined;
}

async function read(_settings: unknown, api: Api): Promise<CiliumFacts> {
  const [helmRelease, ...objects] = await Promise.all([
    recordedRelease(api),
    named(api, paths.deployments, operatorName),
    named(api, paths.configMaps, configName),
    named(api, paths.configMaps, operatorConfigName),
  ]);
  return { helmRelease, objects: objects.flat() };
}

export const ciliumInspection = { read, unread: { objects: [] } };

export function operatorsBeside({ objects }: CiliumFacts, { metadata }: KubernetesObject): V1Deployment[] {
  const isOperator = ({ collection, name }: LiveObject): boolean =>
    collection === paths.deployments(metadata?.namespace) && name === operatorName;
  return objects.filter(isOperator).map(({ object }) => object);
}
