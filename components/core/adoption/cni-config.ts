import { isMap } from "../../../cluster/json";
import type { Document } from "./template";

type Fields = Record<string, unknown>;

export function parsed(document: Document | undefined): Fields | undefined {
  try {
    const json: unknown = JSON.parse(document?.text ?? "");
    return isMap(json) ? json : undefined;
  } catch {
    return undefined;
  }
}

/** Returns whether the document is JSON, and so could be changed. */
export function edit(document: Document | undefined, change: (json: Fields) => void): boolean {
  const json = parsed(document);
  if (!json) return false;
  change(json);
  document?.write(JSON.stringify(json, null, 2));
  return true;
}

/** The part of a CNI configuration that makes a pod's interface: its first plugin, or the one that this hands over to. */
export function interfaceMaker(config: Fields): Fields {
  const first = (Array.isArray(config.plugins) ? (config.plugins[0] ?? {}) : config) as Fields;
  return first.type === "flannel" ? ((first.delegate ??= {}) as Fields) : first;
}

export function positive(value: unknown): number | undefined {
  return Number(value) > 0 ? Number(value) : undefined;
}
