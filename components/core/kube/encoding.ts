// Deterministic JSON, YAML and hashes. Running clusters hold the results in names and annotations, so a change here
// would restart every agent.
import { createHash, X509Certificate } from "node:crypto";
import { stringify } from "yaml";
import { isMap } from "../../../cluster/json";

/** JSON in which the order of keys makes no difference. */
export function stableJson(value: unknown): string {
  return JSON.stringify(value, (_, item: unknown) =>
    isMap(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

export function contentHash(value: unknown): string {
  return createHash("sha256").update(stableJson(value)).digest("hex").slice(0, 10);
}

/** The fingerprint of the first certificate in the text, as short as a content hash. */
export function fingerprintOf(pem: string): string {
  return contentHash(new X509Certificate(pem).fingerprint256);
}

/** Kubernetes reads YAML 1.1, in which an unquoted `no` or `on` is not text. */
export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1", lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false });
}
