// What each source of an import gives.
import { isJson, type Json } from "../../cluster/json";

/** One setting of the stack, and where it is from. */
export interface Claim {
  /** Such as `["network", "mtu"]` for `weft:network.mtu`. */
  readonly path: readonly string[];
  readonly value: unknown;
  /** Such as `group_vars/all.yml:12 (calico_mtu)` or `DaemonSet kube-system/calico-node`. */
  readonly source: string;
}

export interface Note {
  /** `lost`: the stack lacks something that the source says, and the import is incomplete. */
  readonly level: "info" | "warning" | "lost";
  /** `file:line`, or an object of the cluster. */
  readonly where?: string | undefined;
  readonly text: string;
  /** Left out where the live cluster supplies the setting. */
  readonly remedy?: string | undefined;
  /** The setting or section that an inventory's note is about. The live cluster's value supersedes the note. */
  readonly about?: readonly string[] | undefined;
}

export interface Draft {
  readonly claims: readonly Claim[];
  readonly notes: readonly Note[];
}

/** Settings whose maps count as one value. */
const atomicMaps = ["interface", "config", "extraArgs"];

/** One claim for each value that is set. */
export function claimsOf(path: readonly string[], settings: Json, source: string): Claim[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (value === undefined) return [];
    const isWhole = !isJson(value) || (path.length === 1 && atomicMaps.includes(key));
    return isWhole ? { path: [...path, key], value, source } : claimsOf([...path, key], value, source);
  });
}
