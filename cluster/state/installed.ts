// What the last run has left of an agent, so that a preview and `weft status` can tell what has changed since.
// Clusters hold this format.
import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import { labels } from "../names";
import type { Manifests } from "./change";
import type { Part } from "./owners";
import { RecordStore } from "./records";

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
  readonly edition?: Manifests | undefined;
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

/** A record has its agent's label, so an uninstall deletes the record too. */
export const installedRecords = new RecordStore<Installed>("weft-installed-", "installed.json", labels.agent);

export function installedAmong(configMaps: readonly V1ConfigMap[]): Installed[] {
  return [...installedRecords.allIn(configMaps).values()];
}

export interface Drift {
  /** The object before it drifted. Unset if the object has been added. */
  readonly before: KubernetesObject | undefined;
  /** Unset for one that has been deleted. */
  readonly found: KubernetesObject | undefined;
  /** A sentence without its full stop. */
  readonly words: string;
}

export interface AgentDrift {
  readonly installed: Installed;
  /** In the objects that Weft writes, other than the DaemonSet and the shared ones. */
  readonly own: readonly (Drift & { readonly before: KubernetesObject })[];
  readonly dependencies: readonly (Drift & Pick<Dependency, "isNeeded">)[];
  /** These credentials may not read all that it takes. */
  readonly isPartial: boolean;
}
