// Reads what an agent depends on and Weft does not write: others' ServiceAccounts and RBAC, adopted ConfigMaps, and pools.
import type { KubernetesObject, V1RoleBinding } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { pathOf, paths, rbacVersion } from "../api/paths";
import { fieldsOf, patched, patchOf } from "../json";
import { collectionsOf, type LastApplied, listCollection } from "../state/global-objects";
import type { Declared, Dependency } from "../state/installed";
import { contentOf } from "./differences";

/** A ClusterRoleBinding has the same shape. */
export type Binding = V1RoleBinding;

export async function listBindings(api: Api): Promise<Binding[]> {
  const list = async (kind: string, path: string): Promise<Binding[]> =>
    (await api.listAs(path, {}, (item) => manifestOf({ ...item, apiVersion: rbacVersion, kind }) as Binding)).items;
  const lists = [list("ClusterRoleBinding", paths.clusterRoleBindings()), list("RoleBinding", paths.roleBindings())];
  return (await Promise.all(lists)).flat();
}

/** The fields that it takes to recreate the object. A controller writes the rules of an aggregated role. */
function manifestOf(object: KubernetesObject): KubernetesObject {
  const { namespace, name } = object.metadata ?? {};
  const content = patched(contentOf(object), "aggregationRule" in object ? { rules: null } : {});
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: { namespace, name }, ...content };
}

function roleOf({ roleRef: { kind, name }, metadata }: Binding): string {
  const namespace = kind === "Role" ? metadata?.namespace : undefined;
  return pathOf({ apiVersion: rbacVersion, kind, metadata: { name, namespace } });
}

export function isAccountAmong(
  accounts: readonly string[],
  { kind, namespace, name }: { kind: string; namespace?: string; name: string },
): boolean {
  return kind === "ServiceAccount" && accounts.includes(paths.serviceAccounts(namespace, name));
}

/** Without the fields that the stack sets, which the global objects' own step looks after. */
async function readPools(api: Api, held: readonly LastApplied[]): Promise<KubernetesObject[]> {
  const pools = held.filter(({ entry }) => entry.range !== undefined && !entry.inEtcd);
  const collections = collectionsOf(pools.map(({ entry }) => entry));
  const stored = (await Promise.all(collections.map((collection) => listCollection(api, collection)))).flat();
  return pools.flatMap(({ entry, name }) => {
    const found = stored.find((each) => each.collection === entry.collection && each.name === name);
    const own = patchOf(fieldsOf(entry.fields).map(({ path }) => ({ path, value: null })));
    return found ? manifestOf(patched(found.object, own)) : [];
  });
}

interface DependencySources {
  readonly bindings: readonly Binding[];
  readonly held: readonly LastApplied[];
  /** Unset when the dependencies are read for the first time. */
  readonly earlier: readonly Dependency[] | undefined;
}

export async function readDependencies(
  api: Api,
  { objects, accounts, originals, isInherited }: Declared,
  { bindings, held, earlier }: DependencySources,
): Promise<Dependency[]> {
  const own = new Set(objects.map(pathOf));
  const granting = bindings.filter(
    (binding) => !own.has(pathOf(binding)) && binding.subjects?.some((subject) => isAccountAmong(accounts, subject)),
  );
  const ownRoles = objects.filter((object): object is Binding => "roleRef" in object).map(roleOf);
  const rbac = [...accounts, ...granting.flatMap((binding) => [pathOf(binding), roleOf(binding)])];
  const recorded = earlier?.filter(({ isNeeded }) => isNeeded).map(({ object }) => pathOf(object));
  const needed = [...ownRoles, ...(recorded ?? (isInherited ? rbac : []))];

  const wanted = [...new Set([...needed, ...rbac, ...originals])].filter((path) => !own.has(path));
  const [pools, found] = await Promise.all([
    readPools(api, held),
    Promise.all(wanted.map((path) => api.find<KubernetesObject>(path))),
  ]);
  return [...found.flatMap((object) => (object ? manifestOf(object) : [])), ...pools].map((object) => ({
    object,
    isNeeded: needed.includes(pathOf(object)),
  }));
}
