// JSON documents field by field, by the rules of a merge patch: maps merge, lists are replaced, and null deletes.

export type Json = Readonly<Record<string, unknown>>;

export interface Field {
  readonly path: readonly string[];
  readonly value: unknown;
}

export function isMap(value: unknown): value is Json {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function parseIfJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function fieldsOf(json: Json, parentPath: readonly string[] = []): Field[] {
  return Object.entries(json).flatMap(([key, value]) => {
    if (value === undefined) return [];
    return isMap(value) ? fieldsOf(value, [...parentPath, key]) : [{ path: [...parentPath, key], value }];
  });
}

export function valueAt(json: unknown, path: readonly string[]): unknown {
  return path.reduce((value, key) => (isMap(value) ? value[key] : undefined), json);
}

/** The patch that sets these fields. Of two fields with the same path, the later wins. */
export function patchOf(fields: readonly Field[]): Json {
  const patch: Record<string, unknown> = {};
  for (const { path, value } of fields) {
    const parent = path.slice(0, -1).reduce((map, key) => (map[key] ??= {}) as Record<string, unknown>, patch);
    parent[path.at(-1) ?? ""] = value;
  }
  return patch;
}

export function patched(json: unknown, patch: Json): Json {
  const result = new Map(Object.entries(isMap(json) ? json : {}));
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) result.delete(key);
    else if (value !== undefined) result.set(key, isMap(value) ? patched(result.get(key), value) : value);
  }
  return Object.fromEntries(result);
}

/** Whether `found` matches `wanted`, ignoring extra fields such as a server's defaults. */
export function satisfies(found: unknown, wanted: unknown): boolean {
  if (wanted === undefined) return true;
  if (Array.isArray(wanted)) {
    return Array.isArray(found) && found.length === wanted.length && wanted.every((it, at) => satisfies(found[at], it));
  }
  if (!isMap(wanted)) return (found ?? null) === wanted;
  return isMap(found) && Object.entries(wanted).every(([key, value]) => satisfies(found[key], value));
}
