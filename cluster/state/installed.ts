// The record of what the last run installed for an agent, and the types for drift from that record.
// A preview and `weft status` compare the cluster with the record.
import type { KubernetesObject, V1ConfigMap } from "@kubernetes/client-node";
import { labels } from "../names";
import type { Manifests } from "./change";
import type { Part } from "./owners";
import { RecordStore } from "./records";

/** An object that an agent needs and that Weft does not write. */
export interface Dependency {
  readonly object: KubernetesObject;
  /** Weft recreates the object if it is missing. False for one that someone has added since the first run. */
  readonly isNeeded: boolean;
}

/** The part of the record that follows from the stack. */
export interface Declared {
  readonly agent: string;
  readonly part: Part;
  /** Someone other than Weft has created the agent's RBAC. */
  readonly isInherited: boolean;
  /** What the agent runs since the last rollout that reached its last wave. Unset during a first handover. */
  readonly edition?: Manifests | undefined;
  /** The agent's objects, except its DaemonSet and its Deployments, which are global objects. */
  readonly objects: readonly KubernetesObject[];
  /** The names of the agent's CRDs. */
  readonly definitions: readonly string[];
  /** The API paths of the ServiceAccounts that the agent's pods run under. */
  readonly accounts: readonly string[];
  /** The API paths of the adopted ConfigMaps that the agent's pods read. */
  readonly originals: readonly string[];
}

/** Clusters hold this format. */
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
  /** Unset if the object has been deleted. */
  readonly found: KubernetesObject | undefined;
  /** A sentence without its full stop. */
  readonly words: string;
}

export interface AgentDrift {
  readonly installed: Installed;
  /** Drift in the objects that Weft writes, other than the DaemonSet and global objects. */
  readonly own: readonly (Drift & { readonly before: KubernetesObject })[];
  readonly dependencies: readonly (Drift & Pick<Dependency, "isNeeded">)[];
  /** The credentials may not read all of the agent's objects. */
  readonly isPartial: boolean;
}
