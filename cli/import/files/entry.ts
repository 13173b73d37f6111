import { isMap } from "../../../cluster/json";

/** A value that is never read, such as one from Ansible's vault. */
export const encrypted = Symbol("sealed");

/** The line of each key or item of the maps and lists that were read. */
const lines = new WeakMap<object, Map<string, number>>();

export function recordLine(container: object, key: string, line: number): void {
  lines.set(container, (lines.get(container) ?? new Map<string, number>()).set(key, line));
}

/** A value of a file, with its line and the lines of its parts. */
export class Entry {
  constructor(
    readonly value: unknown,
    readonly file: string,
    readonly line = 1,
    readonly key = "",
  ) {}

  get where(): string {
    return `${this.file}:${this.line}`;
  }

  /** A missing key gives an entry whose value is undefined. */
  at(key: string, ...deeper: string[]): Entry {
    const container = typeof this.value === "object" && this.value !== null ? this.value : {};
    const value: unknown = Object.hasOwn(container, key) ? Reflect.get(container, key) : undefined;
    const entry = new Entry(value, this.file, lines.get(container)?.get(key) ?? this.line, key);
    return deeper.reduce((parent, next) => parent.at(next), entry);
  }

  /** The entries of a map or a list. */
  parts(): Entry[] {
    return isMap(this.value) || Array.isArray(this.value) ? Object.keys(this.value).map((key) => this.at(key)) : [];
  }
}

export function sourceOf({ where, key }: Entry): string {
  return `${where} (${key})`;
}
