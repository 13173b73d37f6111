// Finds a plugin's objects in the API.
import type { KubernetesObject } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { pathOf, rbacVersion } from "../api/paths";
import { labels, managedByWeft } from "../names";
import type { UninstallRecord } from "../state/uninstall-record";

/** The kinds that an uninstall deletes. CRDs stay, since users' own objects would be deleted with them. */
const apiVersions = {
  Deployment: "apps/v1",
  DaemonSet: "apps/v1",
  Service: "v1",
  PodDisruptionBudget: "policy/v1",
  ConfigMap: "v1",
  Secret: "v1",
  ServiceAccount: "v1",
  RoleBinding: rbacVersion,
  ClusterRole: rbacVersion,
  ClusterRoleBinding: rbacVersion,
} as const;

type Kind = keyof typeof apiVersions;

export interface OwnedObject<T = KubernetesObject> {
  readonly path: string;
  readonly object: T;
}

export function isWefts({ metadata }: KubernetesObject): boolean {
  return metadata?.labels?.[labels.managedBy] === managedByWeft[labels.managedBy];
}

/** The plugin's objects of one kind that still exist. */
export async function findOwnedObjects<T extends KubernetesObject>(
  api: Api,
  { agents, written, originals }: UninstallRecord,
  kind: Kind,
): Promise<OwnedObject<T>[]> {
  const type = { apiVersion: apiVersions[kind], kind };
  const isOfKind = (path: string): boolean =>
    path.replace(/\/namespaces\/[^/]+(?=\/)/, "").startsWith(`${pathOf(type)}/`);
  const { items } = await api.list<T>(pathOf(type), { labelSelector: `${labels.agent} in (${agents.join(",")})` });
  const found = new Map(items.map((object) => [pathOf({ ...object, ...type }), object]));
  for (const path of [...written, ...originals].filter((each) => isOfKind(each) && !found.has(each))) {
    const object = await api.find<T>(path);
    if (object && (isWefts(object) || originals.includes(path))) found.set(path, object);
  }
  return [...found].map(([path, object]) => ({ path, object }));
}
