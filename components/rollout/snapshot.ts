import type { V1DaemonSet } from "@kubernetes/client-node";
import { asWritten } from "../../cluster/daemon-set";
import { type Facts, findConfigMap } from "../../cluster/facts";
import { configMap, type ObjectOf, type Place, stableJson } from "../kube/objects";

/** A DaemonSet that someone else made, as it was when Weft took it over. Clusters hold this format. */
export interface Snapshot {
  readonly daemonSet: ObjectOf<"DaemonSet">;
  /** The data of the ConfigMaps that it mounts, by volume. */
  readonly volumes: Readonly<Record<string, Readonly<Record<string, string>>>>;
}

const key = "snapshot.json";

const weftsOwn = /^(pulumi\.com|weft)\//;

export function takeSnapshot(live: V1DaemonSet, facts: Facts): Snapshot {
  const written = asWritten(live);
  const { metadata = {}, spec } = written;
  const annotations = Object.fromEntries(
    Object.entries(metadata.annotations ?? {}).filter(([mark]) => !weftsOwn.test(mark)),
  );
  const volumes = (spec?.template.spec?.volumes ?? []).flatMap((volume) => {
    const data = findConfigMap(facts.configMaps, metadata.namespace ?? "", volume.configMap?.name ?? "")?.data;
    return data ? [[volume.name, data] as const] : [];
  });
  return { daemonSet: { ...written, metadata: { ...metadata, annotations } }, volumes: Object.fromEntries(volumes) };
}

function placeOf({ namespace, name }: Place): Place {
  return { namespace, name: `weft-adopted-${name}` };
}

export function snapshotObject(daemonSet: Place, snapshot: Snapshot): ObjectOf<"ConfigMap"> {
  return configMap(placeOf(daemonSet), { [key]: stableJson(snapshot) });
}

export function storedSnapshot(daemonSet: Place, facts: Facts): Snapshot | undefined {
  const { namespace, name } = placeOf(daemonSet);
  const json = findConfigMap(facts.configMaps, namespace, name)?.data?.[key];
  return json === undefined ? undefined : (JSON.parse(json) as Snapshot);
}
