import { isDeepStrictEqual } from "node:util";
import { isBlank } from "../../components/core/config/section";
import type { Claim, Draft, Note } from "./draft";

/** A value, and where it is from. */
export interface Found<T = unknown> {
  readonly value: T;
  readonly source: string;
}

/** Such as `network.mtu`. A name that may have dots in it needs the list. */
type Path = string | readonly string[];

const stepsOf = (path: Path): readonly string[] => (typeof path === "string" ? path.split(".") : path);

export function isUnder(path: readonly string[], above: Path): boolean {
  return stepsOf(above).every((step, index) => path[index] === step);
}

/** The names of what may hold a credential. */
export const secretName = /pass(w|phrase|$|[_-])|pwd|secret|token|credential|(private|access|api)[_-]?key$/i;

/** A value made from another, and from the same place. */
export function derived<T>(found: Found | undefined, convert: (value: unknown) => T): Found<T> | undefined {
  return found && { value: convert(found.value), source: found.source };
}

/** A choice among words. Weft's settings take it in any letter case, so what depends on it must too. */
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

/** A draft in the making. */
export class Drafting implements Draft {
  readonly claims: Claim[] = [];
  readonly notes: Note[] = [];
  private readonly said = new Set<string>();

  claim(path: Path, found: Found | undefined): void {
    if (found && !isBlank(found.value)) this.claims.push({ path: stepsOf(path), ...found });
  }

  /** A variable that many hosts share is mentioned once. */
  note(level: Note["level"], where: string | undefined, text: string, about?: Path, remedy?: string): void {
    const key = JSON.stringify([where, text]);
    if (!this.said.has(key)) this.notes.push({ level, where, text, remedy, about: about ? stepsOf(about) : undefined });
    this.said.add(key);
  }

  /** Claims a setting that hosts can override. If each has a value, the commonest is the stack's. */
  claimForHosts(path: readonly string[], byHost: ReadonlyMap<string, Found | undefined>): void {
    const values = [...byHost.values()].filter((found) => found !== undefined);
    const alike = [...grouped(values, ({ value }) => JSON.stringify(value)).values()];
    const usual = values.length === byHost.size ? alike.sort((a, b) => b.length - a.length)[0]?.[0] : undefined;
    this.claim(path, usual);
    for (const [host, found] of byHost) {
      if (!isDeepStrictEqual(found?.value, usual?.value)) this.claim(["hosts", host, ...path], found);
    }
  }
}
