// Reads what an agent depends on and Weft does not write: others' accounts and rights, adopted ConfigMaps, and pools.
import type { KubernetesObject, V1RoleBinding } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { fieldsOf, patched, patchOf } from "../json";
import { listShelf } from "../shared/api-store";
import { type Held, shelvesOf } from "../shared/entry";
import { contentOf } from "./differences";
import type { Declared, Dependency } from "./installed";
import { pathOfObject } from "./objects";

const apiVersion = "rbac.authorization.k8s.io/v1";

/** A ClusterRoleBinding has the same shape. */
export type Binding = V1RoleBinding;

export async function listBindings(api: Api): Promise<Binding[]> {
  const list = async (kind: string, path: string): Promise<Binding[]> =>
    (await api.listAs(path, {}, (item) => essenceOf({ ...item, apiVersion, kind }) as Binding)).items;
  return (
    await Promise.all([
      list("ClusterRoleBinding", paths.clusterRoleBindings()),
      list("RoleBinding", paths.roleBindings()),
    ])
  ).flat();
}

/** All that it takes to make the object again. A controller writes the rules of an aggregated role. */
function essenceOf(object: KubernetesObject): KubernetesObject {
  const { namespace, name } = object.metadata ?? {};
  const content = patched(contentOf(object), "aggregationRule" in object ? { rules: null } : {});
  return { apiVersion: object.apiVersion, kind: object.kind, metadata: { namespace, name }, ...content };
}

function roleOf({ roleRef: { kind, name }, metadata }: Binding): string {
  return pathOfObject({
    apiVersion,
    kind,
    metadata: { name, namespace: kind === "Role" ? metadata?.namespace : undefined },
  });
}

export function isAccountAmong(
  accounts: readonly string[],
  { kind, namespace, name }: { kind: string; namespace?: string; name: string },
): boolean {
  return kind === "ServiceAccount" && accounts.includes(paths.serviceAccounts(namespace, name));
}

/** Without the fields that the stack sets, which the shared objects' own step looks after. */
async function readPools(api: Api, held: readonly Held[]): Promise<KubernetesObject[]> {
  const pools = held.filter(({ entry }) => entry.range !== undefined && !entry.inEtcd);
  const stored = (
    await Promise.all(shelvesOf(pools.map(({ entry }) => entry)).map((shelf) => listShelf(api, shelf)))
  ).flat();
  return pools.flatMap(({ entry, name }) => {
    const found = stored.find((each) => each.collection === entry.collection && each.name === name);
    const own = patchOf(fieldsOf(entry.fields).map(({ path }) => ({ path, value: null })));
    return found ? essenceOf(patched(found.object, own)) : [];
  });
}

interface Surroundings {
  readonly bindings: readonly Binding[];
  readonly held: readonly Held[];
  /** Unset when they are read for the first time. */
  readonly earlier: readonly Dependency[] | undefined;
}

export async function readDependencies(
  api: Api,
  { objects, accounts, originals, isInherited }: Declared,
  { bindings, held, earlier }: Surroundings,
): Promise<Dependency[]> {
  const own = new Set(objects.map(pathOfObject));
  const granting = bindings.filter(
    (binding) =>
      !own.has(pathOfObject(binding)) && binding.subjects?.some((subject) => isAccountAmong(accounts, subject)),
  );
  const ownRoles = objects.filter((object): object is Binding => "roleRef" in object).map(roleOf);
  const rights = [...accounts, ...granting.flatMap((binding) => [pathOfObject(binding), roleOf(binding)])];
  const noted = earlier?.filter(({ isNeeded }) => isNeeded).map(({ object }) => pathOfObject(object));
  const needed = [...ownRoles, ...(noted ?? (isInherited ? rights : []))];

  const wanted = [...new Set([...needed, ...rights, ...originals])].filter((path) => !own.has(path));
  const [pools, found] = await Promise.all([
    readPools(api, held),
    Promise.all(wanted.map((path) => api.find<KubernetesObject>(path))),
  ]);
  return [...found.flatMap((object) => (object ? essenceOf(object) : [])), ...pools].map((object) => ({
    object,
    isNeeded: needed.includes(pathOfObject(object)),
  }));
}
