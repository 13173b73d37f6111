import { isJson, type Json } from "../../../cluster/json";
import type { Claim } from "../draft";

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
