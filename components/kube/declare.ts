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
import { annotations, fieldManager, managedByWeft } from "../../cluster/marks";
import type { Target } from "../target/open";
import { unknownOutput } from "../target/unknown";
import { fingerprintOf } from "./hashes";
import { type KubeObject, type Place, withMarks } from "./objects";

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

const providerAnnotations = {
  // One fixed manager lets the steps, and a later stack, write the same fields without a conflict.
  "pulumi.com/patchFieldManager": fieldManager,
  "pulumi.com/patchForce": "true",
  // The provider's wait cannot fail early, passes with no pod at all, and hangs on one dead node. The probe waits instead.
  "pulumi.com/skipAwait": "true",
};

/** The object exactly as the provider will apply it. */
export function asDeclared<T extends KubeObject>(object: T): T {
  return withMarks(object, {}, providerAnnotations);
}

export interface Placement {
  readonly parent: pulumi.Resource;
  readonly after: readonly pulumi.Resource[];
}

/** Deleting the resource never deletes the object: a dropped line or `pulumi destroy` must not take a network down. */
function optionsFor({ provider, start }: Target, { parent, after }: Placement): pulumi.CustomResourceOptions {
  return { parent, provider, dependsOn: [start, ...after], retainOnDelete: true };
}

/** @param secret A ConfigMap's data is encrypted in state. */
export function declareObject(
  name: string,
  object: KubeObject,
  target: Target,
  placement: Placement,
  secret = false,
): pulumi.Resource {
  const hidden = secret && object.kind === "ConfigMap" && { data: pulumi.secret(object.data) };
  const known = { ...asDeclared(object), ...hidden };
  const args = target.isUnseen ? Object.fromEntries(Object.keys(known).map((key) => [key, unknownOutput()])) : known;
  // The two libraries describe the same JSON with types of their own.
  return new classes[object.kind](name, args as never, optionsFor(target, placement));
}

export interface TlsSecret extends Place {
  readonly cert: pulumi.Input<string>;
  readonly key: pulumi.Input<string>;
  /** It must be written, even if Pulumi's state says that it has been. Otherwise it is left as it is. */
  readonly due: boolean;
}

export function declareTlsSecret(
  name: string,
  { cert, key, due, ...place }: TlsSecret,
  target: Target,
  placement: Placement,
): pulumi.Resource {
  const marks = {
    ...providerAnnotations,
    [annotations.certificate]: pulumi.output(cert).apply(fingerprintOf),
    [annotations.written]: new Date().toISOString(),
  };
  const args = {
    metadata: { ...place, labels: managedByWeft, annotations: marks },
    type: "kubernetes.io/tls",
    data: pulumi.secret({ "tls.crt": pulumi.output(cert).apply(btoa), "tls.key": pulumi.output(key).apply(btoa) }),
  };
  const changes = { [due ? "replaceOnChanges" : "ignoreChanges"]: ["metadata", "data"] };
  return new Secret(name, args, { ...optionsFor(target, placement), ...changes });
}
