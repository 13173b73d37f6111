// The snapshot of an adopted agent, which the cluster keeps in a ConfigMap, and reading the ConfigMaps that go into it.
import type { V1ConfigMap, V1DaemonSet, V1Deployment, V1ObjectMeta } from "@kubernetes/client-node";
import type { Api } from "../../../cluster/api/client";
import { paths } from "../../../cluster/api/paths";
import { labels, systemNamespace } from "../../../cluster/names";
import { configMapsOf } from "../../../cluster/state/config-maps";
import { asWritten } from "../../../cluster/state/daemon-set";
import { type Facts, findConfigMap } from "../../../cluster/state/facts";
import { stableJson } from "../kube/encoding";
import { apiAddressName, configMap, type ObjectOf } from "../kube/objects";

/** A DaemonSet that someone else made, as it was when Weft adopted it. Clusters hold this format. */
export interface Snapshot {
  readonly daemonSet: ObjectOf<"DaemonSet">;
  /** The data of the ConfigMaps that the DaemonSet reads, by name. */
  readonly configMaps: Readonly<Record<string, Readonly<Record<string, string>>>>;
  /** The Deployments that belong with the DaemonSet. */
  readonly deployments: readonly ObjectOf<"Deployment">[];
}

const prefix = "weft-adopted-";
const key = "snapshot.json";

const toolAnnotations = /^(pulumi\.com|weft|(kubectl|deployment)\.kubernetes\.io)\//;

function authoredMetadata({ name, namespace, labels, annotations = {} }: V1ObjectMeta = {}): V1ObjectMeta {
  const written = Object.entries(annotations).filter(([annotation]) => !toolAnnotations.test(annotation));
  return { name, namespace, labels, annotations: Object.fromEntries(written) };
}

function deploymentAsWritten({ metadata, spec }: V1Deployment): ObjectOf<"Deployment"> {
  // Older servers show this null, which in a patch would mean "remove".
  const template = { ...spec?.template, metadata: { ...spec?.template.metadata, creationTimestamp: undefined } };
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: authoredMetadata(metadata),
    spec: spec && { ...spec, template },
  };
}

export function takeSnapshot(live: V1DaemonSet, facts: Facts, deployments: readonly V1Deployment[] = []): Snapshot {
  const written = asWritten(live);
  const configMaps = configMapsOf(live.spec?.template)
    // The API's address is the cluster's, and is meant to be edited.
    .filter((name) => name !== apiAddressName)
    .flatMap((name) => {
      const data = findConfigMap(facts.configMaps, live.metadata?.namespace ?? "", name)?.data;
      return data ? [[name, data] as const] : [];
    });
  return {
    daemonSet: { ...written, metadata: authoredMetadata(written.metadata) },
    configMaps: Object.fromEntries(configMaps),
    deployments: deployments.map(deploymentAsWritten),
  };
}

export function snapshotObject(snapshot: Snapshot): ObjectOf<"ConfigMap"> {
  const { namespace = "", name = "" } = snapshot.daemonSet.metadata ?? {};
  return configMap({ namespace, name: prefix + name }, { [key]: stableJson(snapshot) });
}

/** The snapshots by their agents' names. */
function storedSnapshots({ configMaps }: Facts): Map<string | undefined, Snapshot> {
  return new Map(
    configMaps.flatMap(({ metadata, data }) => {
      const json = metadata?.name?.startsWith(prefix) ? data?.[key] : undefined;
      return json === undefined ? [] : [[metadata?.labels?.[labels.agent], JSON.parse(json) as Snapshot]];
    }),
  );
}

export function storedSnapshot(agent: string, facts: Facts): Snapshot | undefined {
  return storedSnapshots(facts).get(agent);
}

/** The facts' ConfigMaps, and those that a plugin outside kube-system reads, or read when it was adopted. */
export async function withPluginConfigMaps(api: Api, facts: Facts): Promise<V1ConfigMap[]> {
  const adopted = [...storedSnapshots(facts).values()].map(({ daemonSet }) => daemonSet);
  const wanted = [...facts.daemonSets, ...adopted]
    .filter(({ metadata, spec }) => metadata?.namespace !== systemNamespace && spec?.template.spec?.hostNetwork)
    .flatMap(({ metadata, spec }) =>
      configMapsOf(spec?.template)
        .filter((name) => !findConfigMap(facts.configMaps, metadata?.namespace ?? "", name))
        .map((name) => paths.configMaps(metadata?.namespace, name)),
    );
  const [usual, found] = await Promise.all([
    // For a plugin that this run installs.
    api.list<V1ConfigMap>(paths.configMaps(), { fieldSelector: `metadata.name=${apiAddressName}` }),
    Promise.all([...new Set(wanted)].map((path) => api.find<V1ConfigMap>(path))),
  ]);
  return [...facts.configMaps, ...usual.items, ...found.filter((each) => each !== undefined)];
}
