// Builders of Kubernetes objects, then the parts of pods that agents have in common, then the metadata that Weft adds.
import type {
  V1ClusterRole,
  V1ClusterRoleBinding,
  V1ConfigMap,
  V1Container,
  V1DaemonSet,
  V1Deployment,
  V1DeploymentSpec,
  V1EnvFromSource,
  V1EnvVar,
  V1Namespace,
  V1ObjectMeta,
  V1PodDisruptionBudget,
  V1PodSpec,
  V1PolicyRule,
  V1RoleBinding,
  V1Service,
  V1ServiceAccount,
  V1Volume,
} from "@kubernetes/client-node";
import { fieldManager, systemNamespace, unverifiedTaint } from "../../../cluster/names";
import { literal } from "../../../cluster/scripts";
import { contentHash } from "./encoding";

export type KubeObject =
  | (V1Namespace & { kind: "Namespace" })
  | (V1ServiceAccount & { kind: "ServiceAccount" })
  | (V1ClusterRole & { kind: "ClusterRole" })
  | (V1ClusterRoleBinding & { kind: "ClusterRoleBinding" })
  | (V1RoleBinding & { kind: "RoleBinding" })
  | (V1Service & { kind: "Service" })
  | (V1PodDisruptionBudget & { kind: "PodDisruptionBudget" })
  | (V1Deployment & { kind: "Deployment" })
  | (V1ConfigMap & { kind: "ConfigMap" })
  | (V1DaemonSet & { kind: "DaemonSet" });

export type ObjectOf<Kind extends KubeObject["kind"]> = Extract<KubeObject, { kind: Kind }>;

export interface NamespacedName {
  readonly namespace: string;
  readonly name: string;
}

export function inSystem(name: string): NamespacedName {
  return { namespace: systemNamespace, name };
}

const rbac = "rbac.authorization.k8s.io";

/** A namespace whose pods may use the host's network and files. */
export function privilegedNamespace(name: string): ObjectOf<"Namespace"> {
  return {
    apiVersion: "v1",
    kind: "Namespace",
    metadata: { name, labels: { "pod-security.kubernetes.io/enforce": "privileged" } },
  };
}

export function serviceAccount(id: NamespacedName): ObjectOf<"ServiceAccount"> {
  return { apiVersion: "v1", kind: "ServiceAccount", metadata: { ...id } };
}

export function clusterRole(name: string, rules: V1PolicyRule[]): ObjectOf<"ClusterRole"> {
  return { apiVersion: `${rbac}/v1`, kind: "ClusterRole", metadata: { name }, rules };
}

export function clusterRoleBinding(
  name: string,
  role: string,
  account: NamespacedName,
): ObjectOf<"ClusterRoleBinding"> {
  return {
    apiVersion: `${rbac}/v1`,
    kind: "ClusterRoleBinding",
    metadata: { name },
    roleRef: { apiGroup: rbac, kind: "ClusterRole", name: role },
    subjects: [{ kind: "ServiceAccount", ...account }],
  };
}

/** Grants a ClusterRole in one namespace only. */
export function roleBinding(
  id: NamespacedName,
  role: string,
  accounts: readonly NamespacedName[],
): ObjectOf<"RoleBinding"> {
  return {
    apiVersion: `${rbac}/v1`,
    kind: "RoleBinding",
    metadata: { ...id },
    roleRef: { apiGroup: rbac, kind: "ClusterRole", name: role },
    subjects: accounts.map((account) => ({ kind: "ServiceAccount", ...account })),
  };
}

export function configMap(id: NamespacedName, data: Record<string, string>): ObjectOf<"ConfigMap"> {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { ...id }, data };
}

/** Named by its content, so that new content reaches a node only with a new pod. */
export function versionedConfigMap(
  { namespace, name }: NamespacedName,
  data: Record<string, string>,
): ObjectOf<"ConfigMap"> {
  return { ...configMap({ namespace, name: `${name}-${contentHash(data)}` }, data), immutable: true };
}

/** A DaemonSet that runs on the host network of every Linux node, however the node is tainted. */
export function nodeDaemonSet(
  id: NamespacedName,
  podLabels: Record<string, string>,
  pod: V1PodSpec,
  podMetadata: V1ObjectMeta = {},
): ObjectOf<"DaemonSet"> {
  return {
    apiVersion: "apps/v1",
    kind: "DaemonSet",
    metadata: { ...id, labels: podLabels },
    spec: {
      selector: { matchLabels: podLabels },
      template: {
        metadata: { ...podMetadata, labels: { ...podMetadata.labels, ...podLabels } },
        spec: {
          hostNetwork: true,
          priorityClassName: "system-node-critical",
          nodeSelector: { "kubernetes.io/os": "linux" },
          tolerations: [{ operator: "Exists" }],
          ...pod,
        },
      },
    },
  };
}

/** Not every taint: a pod that tolerates a cordon comes back to the node that is being drained. */
const tolerated = [
  "node-role.kubernetes.io/control-plane",
  "node-role.kubernetes.io/master",
  "node.kubernetes.io/not-ready",
  "node.kubernetes.io/network-unavailable",
  "node.cloudprovider.kubernetes.io/uninitialized",
  "CriticalAddonsOnly",
  unverifiedTaint.key,
];

/** A Deployment that runs before there is a pod network. It and its ServiceAccount have the container's name. */
export function hostDeployment(
  labels: Record<string, string>,
  container: V1Container,
  spec: Pick<V1DeploymentSpec, "replicas" | "strategy">,
  pod: Pick<V1PodSpec, "volumes" | "terminationGracePeriodSeconds">,
): ObjectOf<"Deployment"> {
  return {
    apiVersion: "apps/v1",
    kind: "Deployment",
    metadata: { ...inSystem(container.name), labels },
    spec: {
      ...spec,
      selector: { matchLabels: labels },
      template: {
        metadata: { labels },
        spec: {
          hostNetwork: true,
          serviceAccountName: container.name,
          priorityClassName: "system-cluster-critical",
          nodeSelector: { "kubernetes.io/os": "linux" },
          tolerations: tolerated.map((key) => ({ key, operator: "Exists", effect: "NoSchedule" })),
          containers: [{ ...container, envFrom: apiAddress }],
          ...pod,
        },
      },
    },
  };
}

export function fieldEnv(name: string, fieldPath: string): V1EnvVar {
  return { name, valueFrom: { fieldRef: { fieldPath } } };
}

/** Variables whose values stay as they are written. An undefined value leaves its variable out. */
export function plainEnv(variables: Readonly<Record<string, string | number | boolean | undefined>>): V1EnvVar[] {
  return Object.entries(variables).flatMap(([name, value]) =>
    value === undefined ? [] : { name, value: literal(String(value)) },
  );
}

export const apiAddressName = "kubernetes-services-endpoint";

/** Where a cluster without kube-proxy gives a plugin the API's own address. The name is Calico's. */
export const apiAddress: V1EnvFromSource[] = [{ configMapRef: { name: apiAddressName, optional: true } }];

export const defaultCniBinDir = "/opt/cni/bin";

export function hostVolume(name: string, path: string, type: "DirectoryOrCreate" | "FileOrCreate"): V1Volume {
  return { name, hostPath: { path, type } };
}

/** Every program that writes iptables rules on a node must hold this lock. */
export const xtablesLock = {
  volume: hostVolume("xtables-lock", "/run/xtables.lock", "FileOrCreate"),
  mount: { name: "xtables-lock", mountPath: "/run/xtables.lock" },
} as const;

export function withMetadata<T extends KubeObject>(
  object: T,
  labels: Record<string, string>,
  annotations: Record<string, string>,
): T {
  const { metadata } = object;
  return {
    ...object,
    metadata: {
      ...metadata,
      labels: { ...metadata?.labels, ...labels },
      annotations: { ...metadata?.annotations, ...annotations },
    },
  };
}

export const providerAnnotations = {
  // One fixed manager lets the steps, and a later stack, write the same fields without a conflict.
  "pulumi.com/patchFieldManager": fieldManager,
  "pulumi.com/patchForce": "true",
  // The provider's wait cannot fail early, passes with no pod at all, and hangs on one dead node. The probe waits instead.
  "pulumi.com/skipAwait": "true",
};

/** The object exactly as the provider will apply it. */
export function asDeclared<T extends KubeObject>(object: T): T {
  return withMetadata(object, {}, providerAnnotations);
}
