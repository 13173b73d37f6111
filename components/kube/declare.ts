// Deep imports: the package's root loads every API group.
import { DaemonSet } from "@pulumi/kubernetes/apps/v1/daemonSet";
import { Deployment } from "@pulumi/kubernetes/apps/v1/deployment";
import { ConfigMap } from "@pulumi/kubernetes/core/v1/configMap";
import { Namespace } from "@pulumi/kubernetes/core/v1/namespace";
import { Service } from "@pulumi/kubernetes/core/v1/service";
import { ServiceAccount } from "@pulumi/kubernetes/core/v1/serviceAccount";
import { PodDisruptionBudget } from "@pulumi/kubernetes/policy/v1/podDisruptionBudget";
import { ClusterRole } from "@pulumi/kubernetes/rbac/v1/clusterRole";
import { ClusterRoleBinding } from "@pulumi/kubernetes/rbac/v1/clusterRoleBinding";
import { RoleBinding } from "@pulumi/kubernetes/rbac/v1/roleBinding";
import type * as pulumi from "@pulumi/pulumi";
import { fieldManager } from "../../cluster/marks";
import type { Target } from "../target/open";
import { type KubeObject, withMarks } from "./objects";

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

/** Deleting the resource never deletes the object: a dropped line or `pulumi destroy` must not take a network down. */
export function declareObject(
  name: string,
  object: KubeObject,
  { provider, claim }: Target,
  { parent, after }: { parent: pulumi.Resource; after: readonly pulumi.Resource[] },
): pulumi.Resource {
  const opts = { parent, provider, dependsOn: [claim, ...after], retainOnDelete: true };
  // The two libraries describe the same JSON with types of their own.
  return new classes[object.kind](name, asDeclared(object) as never, opts);
}
