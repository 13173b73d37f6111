// Inventories and plans switch a value off in many ways. Such a value is unset, unless the variable is a boolean.
import { isMap } from "../../cluster/json";
import { isBlank } from "../../components/core/config/section";

/**
 * What a variable holds, which decides whether a spelling of false is data: all of them are in a `boolean`, zero is in
 * a `number`, and the letters `n` and `f` are in a `name`.
 */
export type Kind = "boolean" | "number" | "name" | "other";

const wordOf = (value: unknown): string =>
  typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? String(value).trim() : "";

export function isTrue(value: unknown): boolean {
  return /^(true|t|yes|y|on|1)$/i.test(wordOf(value));
}

function isEmpty(value: unknown): boolean {
  if (isMap(value)) return Object.keys(value).length === 0;
  if (Array.isArray(value)) return value.length === 0;
  // INI and quotes turn these into text.
  return isBlank(value) || /^(null|none|~|\[\s*\]|\{\s*\})$/i.test(wordOf(value));
}

function isFalse(value: unknown, kind: Kind): boolean {
  const word = wordOf(value);
  if (/^0(\.0)?$/.test(word)) return kind !== "number";
  return /^[nf]$/i.test(word) ? kind !== "name" : /^(false|no|off)$/i.test(word);
}

/** Undefined if the value is switched off. A list loses the items that are, and a boolean's spelling is normalised. */
export function unlessOff(value: unknown, kind: Kind = "other"): unknown {
  const kept = Array.isArray(value) ? value.filter((item) => unlessOff(item, kind) !== undefined) : value;
  if (isEmpty(kept)) return undefined;
  if (isFalse(kept, kind)) return kind === "boolean" ? false : undefined;
  return kind === "boolean" && isTrue(kept) ? true : kept;
}
