// An agent's ConfigMaps that are named by their content.
import type { V1ConfigMap, V1DaemonSet, V1Pod, V1PodTemplateSpec } from "@kubernetes/client-node";
import type { Api } from "./api/client";
import { paths } from "./api/paths";
import { ownSelector } from "./daemon-set";
import { labels } from "./marks";

export function isVersioned(configMap: V1ConfigMap): boolean {
  return configMap.immutable === true;
}

function mountedConfigMaps({ spec }: V1PodTemplateSpec): string[] {
  return spec?.volumes?.flatMap(({ configMap }) => configMap?.name ?? []) ?? [];
}

export async function writeConfigMaps(api: Api, configMaps: readonly V1ConfigMap[]): Promise<void> {
  for (const each of configMaps) await api.apply(paths.configMaps(each.metadata?.namespace, each.metadata?.name), each);
}

/** Deletes those that neither a pod nor one of these templates mounts. */
export async function pruneConfigMaps(
  api: Api,
  daemonSet: V1DaemonSet,
  templates: readonly V1PodTemplateSpec[],
): Promise<void> {
  const { namespace, labels: marks } = daemonSet.metadata ?? {};
  const [pods, configMaps] = await Promise.all([
    api.list<V1Pod>(paths.pods(namespace), ownSelector(daemonSet)),
    api.list<V1ConfigMap>(paths.configMaps(namespace), {
      labelSelector: `${labels.agent}=${marks?.[labels.agent] ?? ""}`,
    }),
  ]);
  const staying = pods.items.filter(({ metadata }) => !metadata?.deletionTimestamp);
  const needed = new Set([...templates, ...staying].flatMap(mountedConfigMaps));
  for (const { metadata: { name = "" } = {} } of configMaps.items.filter(isVersioned)) {
    if (!needed.has(name)) await api.delete(paths.configMaps(namespace, name));
  }
}
