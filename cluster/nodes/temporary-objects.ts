// The short-lived pods, Services, NetworkPolicies and Secrets of a step.
import { randomBytes, randomInt } from "node:crypto";
import type { KubernetesObject, V1ObjectMeta } from "@kubernetes/client-node";
import { type Api, type Query, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { labels, managedByWeft, systemNamespace } from "../names";

/** Ends the pods of a step that was killed before it could delete them. */
export const lifetimeSeconds = 24 * 3600;

/** Objects that are made together and removed together. */
export interface TemporaryObjects {
  readonly id: string;
  readonly namespace: string;
}

export function newTemporaryObjects(namespace: string): TemporaryObjects {
  return { id: randomBytes(3).toString("hex"), namespace };
}

export function temporaryQuery({ id }: TemporaryObjects): Query {
  return { labelSelector: `${labels.probeRun}=${id}` };
}

export function temporaryMetadata({ id, namespace }: TemporaryObjects, role: string): V1ObjectMeta {
  return {
    name: `weft-${role}-${id}-${randomInt(1e9)}`,
    namespace,
    labels: { ...managedByWeft, [labels.probe]: role, [labels.probeRun]: id },
  };
}

export async function removeSelected(api: Api, namespace: string | undefined, query: Query): Promise<void> {
  const select = async (collection: string): Promise<V1ObjectMeta[]> =>
    (await api.list<KubernetesObject>(collection, query)).items.map(({ metadata = {} }) => metadata);
  const [pods, services, policies = []] = await Promise.all([
    select(paths.pods(namespace)),
    select(paths.services(namespace)),
    // Credentials that may not list policies have made none.
    unlessStatus(select(paths.networkPolicies(namespace)), 403),
  ]);
  await Promise.all([
    ...[...new Set(pods.map((pod) => pod.namespace))].map((each) => api.delete(paths.pods(each), query)),
    // Kubernetes 1.22 cannot delete a collection of Services.
    ...services.map((service) => api.delete(paths.services(service.namespace, service.name))),
    ...policies.map((policy) => api.delete(paths.networkPolicies(policy.namespace, policy.name))),
  ]);
}

/** Deletes the temporary objects of all steps, in all namespaces. */
export async function removeLeftovers(api: Api, exceptId?: string): Promise<void> {
  const labelSelector = exceptId ? `${labels.probeRun},${labels.probeRun}!=${exceptId}` : labels.probeRun;
  await Promise.all([
    removeSelected(api, undefined, { labelSelector }),
    api.delete(paths.secrets(systemNamespace), { labelSelector: labels.etcdKey }),
  ]);
}
