import { systemNamespace } from "../marks";

function collection(prefix: string, plural: string): (namespace?: string, name?: string) => string {
  return (namespace, name) =>
    [prefix, ...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [encodeURIComponent(name)] : [])].join(
      "/",
    );
}

const rbac = "/apis/rbac.authorization.k8s.io/v1";

/** API paths. Without a name they mean the collection, and without a namespace, all namespaces. */
export const paths = {
  version: "/version",
  namespaces: "/api/v1/namespaces",
  systemNamespace: `/api/v1/namespaces/${systemNamespace}`,
  serviceCidrs: "/apis/networking.k8s.io/v1/servicecidrs",
  nodes: (name?: string): string => collection("/api/v1", "nodes")(undefined, name),
  pods: collection("/api/v1", "pods"),
  services: collection("/api/v1", "services"),
  configMaps: collection("/api/v1", "configmaps"),
  secrets: collection("/api/v1", "secrets"),
  events: collection("/api/v1", "events"),
  daemonSets: collection("/apis/apps/v1", "daemonsets"),
  deployments: collection("/apis/apps/v1", "deployments"),
  definitions: (name?: string): string =>
    collection("/apis/apiextensions.k8s.io/v1", "customresourcedefinitions")(undefined, name),
  controllerRevisions: collection("/apis/apps/v1", "controllerrevisions"),
  networkPolicies: collection("/apis/networking.k8s.io/v1", "networkpolicies"),
  disruptionBudgets: collection("/apis/policy/v1", "poddisruptionbudgets"),
  serviceAccounts: collection("/api/v1", "serviceaccounts"),
  roleBindings: collection(rbac, "rolebindings"),
  clusterRoles: (name?: string): string => collection(rbac, "clusterroles")(undefined, name),
  clusterRoleBindings: (name?: string): string => collection(rbac, "clusterrolebindings")(undefined, name),
  endpointSlices: collection("/apis/discovery.k8s.io/v1", "endpointslices"),
  webhooks: ["validating", "mutating"].map(
    (kind) => `/apis/admissionregistration.k8s.io/v1/${kind}webhookconfigurations`,
  ),
  apiServices: "/apis/apiregistration.k8s.io/v1/apiservices",
  leases: collection("/apis/coordination.k8s.io/v1", "leases"),
} as const;

export function selectorOf(labels: Readonly<Record<string, string>>): string {
  return Object.entries(labels)
    .map(([key, value]) => `${key}=${value}`)
    .join(",");
}
