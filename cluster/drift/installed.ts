// What the last run has left of an agent, so that a preview and `weft status` can tell what has changed since.
// Clusters hold this format.
import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { labels, managedByWeft, systemNamespace } from "../marks";
import type { Part } from "../owners";
import type { Edition } from "../rollout/change";

/** An object that an agent needs and that Weft does not write. */
export interface Dependency {
  readonly object: KubernetesObject;
  /** Weft makes the object again if it is missing. False for one that someone has added since the first run. */
  readonly isNeeded: boolean;
}

/** The part of the record that follows from the stack. */
export interface Declared {
  readonly agent: string;
  readonly part: Part;
  /** Someone other than Weft has granted the agent its rights. */
  readonly isInherited: boolean;
  /** What the agent runs since the last rollout that reached its last wave. Unset during a first handover. */
  readonly edition?: Edition | undefined;
  /** Without its DaemonSet, and without its Deployments, which are in the record of its shared objects. */
  readonly objects: readonly KubernetesObject[];
  /** The names of its CRDs. */
  readonly definitions: readonly string[];
  /** The API paths of the ServiceAccounts that its pods run under. */
  readonly accounts: readonly string[];
  /** The API paths of the ConfigMaps that its pods read and that came with an adoption. */
  readonly originals: readonly string[];
}

export interface Installed {
  readonly declared: Declared;
  readonly dependencies: readonly Dependency[];
}

const prefix = "weft-installed-";
const key = "installed.json";

function pathFor(agent: string): string {
  return paths.configMaps(systemNamespace, prefix + agent);
}

export function installedAmong(configMaps: readonly V1ConfigMap[]): Installed[] {
  return configMaps.flatMap(({ metadata, data }) => {
    const json = metadata?.namespace === systemNamespace && metadata.name?.startsWith(prefix) ? data?.[key] : undefined;
    return json === undefined ? [] : (JSON.parse(json) as Installed);
  });
}

export async function readInstalled(api: Api, agent: string): Promise<Installed | undefined> {
  const stored = await api.find<V1ConfigMap>(pathFor(agent));
  return installedAmong(stored ? [stored] : [])[0];
}

/** The record's ConfigMap has the agent's label, so an uninstall deletes it too. */
export function installedObject(installed: Installed): V1ConfigMap {
  const { agent } = installed.declared;
  const metadata = {
    namespace: systemNamespace,
    name: prefix + agent,
    labels: { ...managedByWeft, [labels.agent]: agent },
  };
  return { apiVersion: "v1", kind: "ConfigMap", metadata, data: { [key]: JSON.stringify(installed) } };
}

export async function saveInstalled(api: Api, installed: Installed): Promise<void> {
  await api.apply(pathFor(installed.declared.agent), installedObject(installed));
}

export function forgetInstalled(api: Api, agent: string): Promise<void> {
  return api.delete(pathFor(agent));
}
