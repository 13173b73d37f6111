// Upstream's manifests and Weft's objects, brought into one form.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";

export const manifestsFolder = process.env.WEFT_CALICO_MANIFESTS;

/** A manifest is up to half a megabyte of YAML. */
const parsed = new Map<string, any[]>();

export function manifest(version: string, variant: string): any[] {
  const file = join(manifestsFolder!, version, `${variant}.yaml`);
  if (!parsed.has(file)) {
    const documents = parseAllDocuments(readFileSync(file, "utf8"), { uniqueKeys: false });
    parsed.set(file, documents.map((document) => document.toJS()).filter(Boolean));
  }
  return parsed.get(file)!;
}

const podOf = (objects: any[], kind: string, name = "") =>
  objects.find((each) => each.kind === kind && each.metadata.name.includes(name))?.spec.template.spec;

/** The installer gives the CNI plugin a token of the account that it is told, or else of a usual one. */
function cniAccount(objects: any[]): string {
  const { initContainers, serviceAccountName } = podOf(objects, "DaemonSet");
  const told = initContainers
    .flatMap(({ env = [] }: any) => env)
    .find(({ name }: any) => name === "CALICO_CNI_SERVICE_ACCOUNT");
  if (told) return told.value ?? serviceAccountName;
  const usual = "calico-cni-plugin";
  const hasOwn = objects.some(({ kind, metadata }) => kind === "ServiceAccount" && metadata.name === usual);
  return hasOwn ? usual : serviceAccountName;
}

/** The service account of each of Calico's parts. */
export function accountsOf(objects: any[]): Record<string, string | undefined> {
  return {
    node: podOf(objects, "DaemonSet").serviceAccountName,
    cni: cniAccount(objects),
    controllers: podOf(objects, "Deployment", "controllers")?.serviceAccountName,
    typha: podOf(objects, "Deployment", "typha")?.serviceAccountName,
  };
}

/**
 * An account's permissions, as `group resource verb`. A rule for certain objects gives `resource:name`, and one for all
 * resources `ALL`.
 */
export function permissionsOf(objects: any[], account: string | undefined): Set<string> {
  const rules = objects
    .filter(({ subjects }) => subjects?.some(({ kind, name }: any) => kind === "ServiceAccount" && name === account))
    .flatMap(({ roleRef }) =>
      objects.filter((each) => each.kind === roleRef.kind && each.metadata.name === roleRef.name),
    )
    .flatMap((role) => role.rules);
  const permissions = new Set<string>();
  for (const { apiGroups, resources, verbs, resourceNames } of rules) {
    const suffixes = resourceNames?.map((name: string) => `:${name}`) ?? [""];
    for (const group of apiGroups) {
      for (const resource of resources) {
        for (const suffix of suffixes) {
          for (const verb of verbs) {
            permissions.add(`${group || "core"} ${resource.replace("*", "ALL")}${suffix} ${verb}`);
          }
        }
      }
    }
  }
  return permissions;
}

/** A pattern is written like a permission, with commas between alternatives and `*` for any text. */
export function matches(pattern: string, permission: string): boolean {
  const words = pattern.split(" ").map((word) => {
    const source = word.replaceAll(".", "\\.").replaceAll("*", "\\S*").replaceAll(",", "|");
    return `(${source})`;
  });
  return new RegExp(`^${words.join(" ")}$`).test(permission);
}

/** All of a CRD that is not its schema. */
export function outlineOf({ metadata, spec }: any): object {
  const versions = spec.versions.map(({ name, served, storage, subresources, selectableFields }: any) => ({
    name,
    served,
    storage,
    hasStatus: subresources?.status !== undefined,
    selectableFields,
  }));
  const { kind, plural } = spec.names;
  return { name: metadata.name, group: spec.group, kind, plural, scope: spec.scope, versions };
}
