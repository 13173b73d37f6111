// Deletes a plugin's ServiceAccounts and RBAC, unless something else uses them.
import type { KubernetesObject, V1Pod } from "@kubernetes/client-node";
import type { Api, StepContext } from "../api/client";
import { pathOf, paths, rbacVersion } from "../api/paths";
import { type Binding, isAccountAmong } from "../drift/dependencies";
import type { Account, UninstallRecord } from "../state/uninstall-record";
import { findOwnedObjects } from "./owned-objects";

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
async function idleAccounts({ api, report }: StepContext, record: UninstallRecord): Promise<Set<string>> {
  const found = await findOwnedObjects(api, record, "ServiceAccount");
  const accounts = [...found.map(({ object }) => object.metadata as Account), ...(record.accounts ?? [])];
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
  return subjects.length > 0 && subjects.every((subject) => isAccountAmong([...accounts], subject));
}

async function deleteRole(api: Api, name: string): Promise<void> {
  const role = await api.find<KubernetesObject>(paths.clusterRoles(name));
  if (role && !isBuiltIn(role)) await api.delete(paths.clusterRoles(name));
}

/** Deletes roles, then bindings, then ServiceAccounts. Each is found through the next, so a killed run can resume. */
export async function deleteRbac(context: StepContext, record: UninstallRecord): Promise<void> {
  const { api, report } = context;
  const [accounts, clusterWide, namespaced, ownRoles, ...ownBindings] = await Promise.all([
    idleAccounts(context, record),
    api.list<Binding>(paths.clusterRoleBindings()),
    api.list<Binding>(paths.roleBindings()),
    findOwnedObjects(api, record, "ClusterRole"),
    findOwnedObjects(api, record, "ClusterRoleBinding"),
    findOwnedObjects(api, record, "RoleBinding"),
  ]);
  const adopted = clusterWide.items.filter(
    (binding) => record.accounts && !isBuiltIn(binding) && servesOnly(binding, accounts),
  );
  const bindings = new Set([...ownBindings.flat().map(({ path }) => path), ...adopted.map(bindingPath)]);
  const staying = [...clusterWide.items, ...namespaced.items].filter((binding) => !bindings.has(bindingPath(binding)));

  const roles = [
    ...ownRoles.map(({ object }) => object.metadata?.name ?? ""),
    ...adopted.map(({ roleRef }) => roleRef.name),
  ];
  for (const name of new Set(roles)) {
    const user = staying.find(({ roleRef }) => roleRef.kind === "ClusterRole" && roleRef.name === name);
    if (user) report(`ClusterRole ${name} stays: ${user.metadata?.name ?? ""} binds it`);
    else await deleteRole(api, name);
  }
  for (const path of [...bindings, ...accounts]) await api.delete(path);
}
