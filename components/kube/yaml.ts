import { stringify } from "yaml";

/** Kubernetes reads YAML 1.1, in which an unquoted `no` or `on` is not text. */
export function toYaml(value: unknown): string {
  return stringify(value, { version: "1.1", lineWidth: 0, sortMapEntries: true, aliasDuplicateObjects: false });
}
