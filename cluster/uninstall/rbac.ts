// Deletes a plugin's accounts and rights, as far as nothing else has a use for them.
import type { KubernetesObject, V1ClusterRoleBinding, V1Pod, V1RoleBinding } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import type { StepContext } from "../api/context";
import { pathOf, paths, rbacVersion } from "../api/paths";
import type { Account, UninstallRecord } from "../state/uninstall-record";
import { findOwnedObjects } from "./owned-objects";

type Binding = V1ClusterRoleBinding | V1RoleBinding;

function isBuiltIn({ metadata }: KubernetesObject): boolean {
  return (metadata?.name ?? "").startsWith("system:") || "kubernetes.io/bootstrapping" in (metadata?.labels ?? {});
}

function bindingPath({ metadata }: Binding): string {
  return pathOf({
    apiVersion: rbacVersion,
    kind: metadata?.namespace ? "RoleBinding" : "ClusterRoleBinding",
    metadata,
  });
}

/** The paths of the plugin's accounts under which no pod runs. */
async function idleAccounts({ api, report }: StepContext, removal: UninstallRecord): Promise<Set<string>> {
  const found = await findOwnedObjects(api, removal, "ServiceAccount");
  const accounts = [...found.map(({ object }) => object.metadata as Account), ...(removal.accounts ?? [])];
  const idle = new Set<string>();
  for (const [path, { namespace, name }] of new Map(
    accounts.map((account) => [paths.serviceAccounts(account.namespace, account.name), account]),
  )) {
    if (name === "default") continue;
    const { items } = await api.list<V1Pod>(paths.pods(namespace), {
      fieldSelector: `spec.serviceAccountName=${name}`,
    });
    const user = items.find(({ metadata }) => !metadata?.deletionTimestamp);
    if (user) report(`ServiceAccount ${namespace}/${name} stays: pod ${user.metadata?.name ?? ""} runs under it`);
    else idle.add(path);
  }
  return idle;
}

function servesOnly({ subjects = [] }: Binding, accounts: ReadonlySet<string>): boolean {
  return (
    subjects.length > 0 &&
    subjects.every(
      ({ kind, namespace, name }) => kind === "ServiceAccount" && accounts.has(paths.serviceAccounts(namespace, name)),
    )
  );
}

async function deleteRole(api: Api, name: string): Promise<void> {
  const role = await api.find<KubernetesObject>(paths.clusterRoles(name));
  if (role && !isBuiltIn(role)) await api.delete(paths.clusterRoles(name));
}

/** Roles are found through bindings and those through accounts, so this order loses nothing to a kill. */
export async function deleteRbac(context: StepContext, removal: UninstallRecord): Promise<void> {
  const { api, report } = context;
  const [accounts, clusterWide, namespaced, ownRoles, ...ownBindings] = await Promise.all([
    idleAccounts(context, removal),
    api.list<Binding>(paths.clusterRoleBindings()),
    api.list<Binding>(paths.roleBindings()),
    findOwnedObjects(api, removal, "ClusterRole"),
    findOwnedObjects(api, removal, "ClusterRoleBinding"),
    findOwnedObjects(api, removal, "RoleBinding"),
  ]);
  const inherited = clusterWide.items.filter(
    (binding) => removal.accounts && !isBuiltIn(binding) && servesOnly(binding, accounts),
  );
  const bindings = new Set([...ownBindings.flat().map(({ path }) => path), ...inherited.map(bindingPath)]);
  const staying = [...clusterWide.items, ...namespaced.items].filter((binding) => !bindings.has(bindingPath(binding)));

  const roles = [
    ...ownRoles.map(({ object }) => object.metadata?.name ?? ""),
    ...inherited.map(({ roleRef }) => roleRef.name),
  ];
  for (const name of new Set(roles)) {
    const user = staying.find(({ roleRef }) => roleRef.kind === "ClusterRole" && roleRef.name === name);
    if (user) report(`ClusterRole ${name} stays: ${user.metadata?.name ?? ""} binds it`);
    else await deleteRole(api, name);
  }
  for (const path of [...bindings, ...accounts]) await api.delete(path);
}
