// Deep imports: the package's root loads every API group.
import { DaemonSet } from "@pulumi/kubernetes/apps/v1/daemonSet";
import { Deployment } from "@pulumi/kubernetes/apps/v1/deployment";
import { ConfigMap } from "@pulumi/kubernetes/core/v1/configMap";
import { Namespace } from "@pulumi/kubernetes/core/v1/namespace";
import { Secret } from "@pulumi/kubernetes/core/v1/secret";
import { Service } from "@pulumi/kubernetes/core/v1/service";
import { ServiceAccount } from "@pulumi/kubernetes/core/v1/serviceAccount";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1/podDisruptionBudget";
import { ClusterRole } from "@pulumi/kubernetes/rbac/v1/clusterRole";
import { ClusterRoleBinding } from "@pulumi/kubernetes/rbac/v1/clusterRoleBinding";
import { RoleBinding } from "@pulumi/kubernetes/rbac/v1/roleBinding";
import * as pulumi from "@pulumi/pulumi";
import { annotations, managedByWeft } from "../../../cluster/names";
import { fingerprintOf } from "../kube/encoding";
import { asDeclared, type KubeObject, type NamespacedName, providerAnnotations } from "../kube/objects";
import { unknownOutput } from "./engine";
import type { ClusterConnection } from "./step";

type ResourceClass = new (name: string, args: never, opts: pulumi.CustomResourceOptions) => pulumi.Resource;

const classes: Record<KubeObject["kind"], ResourceClass> = {
  Namespace,
  ServiceAccount,
  ClusterRole,
  ClusterRoleBinding,
  RoleBinding,
  Service,
  PodDisruptionBudget,
  Deployment,
  ConfigMap,
  DaemonSet,
};

/** Deleting the resource never deletes the object: a dropped line or `pulumi destroy` must not take a network down. */
function optionsFor({ provider }: ClusterConnection, opts: pulumi.ResourceOptions): pulumi.CustomResourceOptions {
  return { ...opts, provider, retainOnDelete: true };
}

/** @param secret A ConfigMap's data is encrypted in state. */
export function declareObject(
  name: string,
  object: KubeObject,
  cluster: ClusterConnection,
  opts: pulumi.ResourceOptions,
  secret = false,
): pulumi.Resource {
  const hidden = secret && object.kind === "ConfigMap" && { data: pulumi.secret(object.data) };
  const known = { ...asDeclared(object), ...hidden };
  const args = cluster.isKubeconfigUnknown
    ? Object.fromEntries(Object.keys(known).map((key) => [key, unknownOutput()]))
    : known;
  // The two libraries describe the same JSON with types of their own.
  return new classes[object.kind](name, args as never, optionsFor(cluster, opts));
}

export interface TlsSecret extends NamespacedName {
  readonly cert: pulumi.Input<string>;
  readonly key: pulumi.Input<string>;
  /** The Secret must be written, even if Pulumi's state says that it has been. Otherwise it is left as it is. */
  readonly due: boolean;
}

export function declareTlsSecret(
  name: string,
  { cert, key, due, ...place }: TlsSecret,
  cluster: ClusterConnection,
  opts: pulumi.ResourceOptions,
): pulumi.Resource {
  const secretAnnotations = {
    ...providerAnnotations,
    [annotations.certificate]: pulumi.output(cert).apply(fingerprintOf),
    [annotations.written]: new Date().toISOString(),
  };
  const args = {
    metadata: { ...place, labels: managedByWeft, annotations: secretAnnotations },
    type: "kubernetes.io/tls",
    data: pulumi.secret({ "tls.crt": pulumi.output(cert).apply(btoa), "tls.key": pulumi.output(key).apply(btoa) }),
  };
  const changes = { [due ? "replaceOnChanges" : "ignoreChanges"]: ["metadata", "data"] };
  return new Secret(name, args, { ...optionsFor(cluster, opts), ...changes });
}
