// A draft is what one source of an import gives: claims to settings, and notes. Then come the tools that build one.
import { isDeepStrictEqual } from "node:util";
import { isMap, type Json } from "../../cluster/json";
import { isBlank } from "../../components/core/config/section";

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
    const isWhole = !isMap(value) || (path.length === 1 && atomicMaps.includes(key));
    return isWhole ? { path: [...path, key], value, source } : claimsOf([...path, key], value, source);
  });
}

/** A value, and where it is from. */
export interface Found<T = unknown> {
  readonly value: T;
  readonly source: string;
}

/** Such as `network.mtu`. A name that may have dots in it needs the list. */
type Path = string | readonly string[];

const keysOf = (path: Path): readonly string[] => (typeof path === "string" ? path.split(".") : path);

export function isUnder(path: readonly string[], above: Path): boolean {
  return keysOf(above).every((step, index) => path[index] === step);
}

/** Matches the names of variables and flags that may hold a credential. */
export const secretName = /pass(w|phrase|$|[_-])|pwd|secret|token|credential|(private|access|api)[_-]?key$/i;

/** A value made from another, and from the same place. */
export function derived<T>(found: Found | undefined, convert: (value: unknown) => T): Found<T> | undefined {
  return found && { value: convert(found.value), source: found.source };
}

/** Normalises an enum value. Weft's settings accept any letter case, so the import must too. */
export function keyword(found: Found | undefined): Found | undefined {
  return derived(found, (value) => (typeof value === "string" ? value.trim().toLowerCase() : value));
}

export function grouped<T>(items: Iterable<T>, keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}

export class DraftBuilder implements Draft {
  readonly claims: Claim[] = [];
  readonly notes: Note[] = [];
  private readonly noted = new Set<string>();

  claim(path: Path, found: Found | undefined, convert = (value: unknown): unknown => value): void {
    const converted = derived(found, convert);
    if (converted && !isBlank(converted.value)) this.claims.push({ path: keysOf(path), ...converted });
  }

  /** A variable that many hosts share is mentioned once. */
  note(level: Note["level"], where: string | undefined, text: string, about?: Path, remedy?: string): void {
    const key = JSON.stringify([where, text]);
    if (!this.noted.has(key)) this.notes.push({ level, where, text, remedy, about: about ? keysOf(about) : undefined });
    this.noted.add(key);
  }

  /** Claims a setting that hosts can override. If every host has a value, the commonest becomes the default. */
  claimForHosts(path: readonly string[], byHost: ReadonlyMap<string, Found | undefined>): void {
    const values = [...byHost.values()].filter((found) => found !== undefined);
    // A tie goes by the value, because a listing has the hosts in another order than their inventory.
    const alike = [...grouped(values, ({ value }) => JSON.stringify(value))].sort(
      ([one, a], [other, b]) => b.length - a.length || (one < other ? -1 : 1),
    );
    const commonest = values.length === byHost.size ? alike[0]?.[1][0] : undefined;
    this.claim(path, commonest);
    for (const [host, found] of byHost) {
      if (!isDeepStrictEqual(found?.value, commonest?.value)) this.claim(["hosts", host, ...path], found);
    }
  }
}
