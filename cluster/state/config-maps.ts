// An agent's ConfigMaps that are immutable, and named by a hash of their content.
import type { V1ConfigMap, V1DaemonSet, V1Pod, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { labels } from "../names";
import { containersIn, ownSelector } from "./daemon-set";

export function isVersioned(configMap: V1ConfigMap): boolean {
  return configMap.immutable === true;
}

/** Every place in a pod that names a ConfigMap. */
export function configMapReferences(pod: V1PodTemplateSpec): { name?: string; optional?: boolean }[] {
  return [
    ...(pod.spec?.volumes ?? []).flatMap(({ configMap, projected }) => [
      configMap,
      ...(projected?.sources ?? []).map((each) => each.configMap),
    ]),
    ...containersIn(pod).flatMap(({ env = [], envFrom = [] }) => [
      ...envFrom.map(({ configMapRef }) => configMapRef),
      ...env.map(({ valueFrom }) => valueFrom?.configMapKeyRef),
    ]),
  ].filter((reference) => reference !== undefined);
}

export function configMapsOf(template: V1PodTemplateSpec | undefined): string[] {
  return [...new Set(configMapReferences(template ?? {}).flatMap(({ name }) => name ?? []))];
}

export async function writeConfigMaps(api: Api, configMaps: readonly V1ConfigMap[]): Promise<void> {
  for (const each of configMaps) await api.apply(paths.configMaps(each.metadata?.namespace, each.metadata?.name), each);
}

/** Deletes all versioned ConfigMaps of an agent that has no DaemonSet. */
export async function deleteConfigMaps(api: Api, agent: string): Promise<void> {
  const { items } = await api.list<V1ConfigMap>(paths.configMaps(), { labelSelector: `${labels.agent}=${agent}` });
  for (const { metadata } of items.filter(isVersioned)) {
    await api.delete(paths.configMaps(metadata?.namespace, metadata?.name));
  }
}

/** Deletes the versioned ConfigMaps that neither a pod nor one of these templates references. */
export async function pruneConfigMaps(
  api: Api,
  daemonSet: V1DaemonSet,
  templates: readonly V1PodTemplateSpec[],
): Promise<void> {
  const { namespace, labels: ownLabels } = daemonSet.metadata ?? {};
  const [pods, configMaps] = await Promise.all([
    api.list<V1Pod>(paths.pods(namespace), ownSelector(daemonSet)),
    api.list<V1ConfigMap>(paths.configMaps(namespace), {
      labelSelector: `${labels.agent}=${ownLabels?.[labels.agent] ?? ""}`,
    }),
  ]);
  const staying = pods.items.filter(({ metadata }) => !metadata?.deletionTimestamp);
  const needed = new Set([...templates, ...staying].flatMap(configMapsOf));
  for (const { metadata: { name = "" } = {} } of configMaps.items.filter(isVersioned)) {
    if (!needed.has(name)) await api.delete(paths.configMaps(namespace, name));
  }
}
