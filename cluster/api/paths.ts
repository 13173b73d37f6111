import type { KubernetesObject } from "@kubernetes/client-node";

/** Such as `/api/v1` for `v1`, and `/apis/apps/v1` for `apps/v1`. */
export function groupPath(apiVersion: string): string {
  return `/${apiVersion.includes("/") ? "apis" : "api"}/${apiVersion}`;
}

export function pluralOf(kind: string): string {
  return `${kind.toLowerCase().replace(/y$/, "ie").replace(/s$/, "se")}s`;
}

/** An object's API path. Without a name it is the collection's, and without a namespace it spans all namespaces. */
export function pathOf({ apiVersion = "", kind = "", metadata: { namespace, name } = {} }: KubernetesObject): string {
  const scope = namespace ? `/namespaces/${namespace}` : "";
  return `${groupPath(apiVersion)}${scope}/${pluralOf(kind)}${name ? `/${encodeURIComponent(name)}` : ""}`;
}

function namespaced(apiVersion: string, kind: string): (namespace?: string, name?: string) => string {
  return (namespace, name) => pathOf({ apiVersion, kind, metadata: { namespace, name } });
}

function clusterScoped(apiVersion: string, kind: string): (name?: string) => string {
  return (name) => pathOf({ apiVersion, kind, metadata: { name } });
}

export const rbacVersion = "rbac.authorization.k8s.io/v1";

/** `pathOf` for the kinds that Weft reads. The items of a list do not carry their kind. */
export const paths = {
  version: "/version",
  namespaces: clusterScoped("v1", "Namespace"),
  nodes: clusterScoped("v1", "Node"),
  pods: namespaced("v1", "Pod"),
  services: namespaced("v1", "Service"),
  serviceAccounts: namespaced("v1", "ServiceAccount"),
  configMaps: namespaced("v1", "ConfigMap"),
  secrets: namespaced("v1", "Secret"),
  events: namespaced("v1", "Event"),
  priorityClasses: clusterScoped("scheduling.k8s.io/v1", "PriorityClass"),
  daemonSets: namespaced("apps/v1", "DaemonSet"),
  deployments: namespaced("apps/v1", "Deployment"),
  controllerRevisions: namespaced("apps/v1", "ControllerRevision"),
  crds: clusterScoped("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
  serviceCidrs: clusterScoped("networking.k8s.io/v1", "ServiceCIDR"),
  networkPolicies: namespaced("networking.k8s.io/v1", "NetworkPolicy"),
  disruptionBudgets: namespaced("policy/v1", "PodDisruptionBudget"),
  roleBindings: namespaced(rbacVersion, "RoleBinding"),
  clusterRoles: clusterScoped(rbacVersion, "ClusterRole"),
  clusterRoleBindings: clusterScoped(rbacVersion, "ClusterRoleBinding"),
  endpointSlices: namespaced("discovery.k8s.io/v1", "EndpointSlice"),
  validatingWebhooks: clusterScoped("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
  mutatingWebhooks: clusterScoped("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
  apiServices: clusterScoped("apiregistration.k8s.io/v1", "APIService"),
  leases: namespaced("coordination.k8s.io/v1", "Lease"),
} as const;

export function selectorOf(labels: Readonly<Record<string, string>>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}
