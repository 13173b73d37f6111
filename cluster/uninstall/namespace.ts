// Deletes a plugin's namespace, if nothing would be lost with it.
import type { KubernetesObject, V1APIResourceList, V1APIService } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { groupPath, paths } from "../api/paths";
import { labels, systemNamespace } from "../names";
import type { LockedContext } from "../nodes/node-work";
import { waitFor } from "../waiting";
import { isWefts } from "./owned-objects";

const permanent = [systemNamespace, "kube-public", "kube-node-lease", "default"];

/** Kinds that only follow from other objects. */
const derived = ["Event", "ControllerRevision", "EndpointSlice"];

const terminatingMs = 60_000;

/** What Kubernetes gives every namespace, and every ServiceAccount. */
function isBuiltIn(kind: string, { metadata, type }: KubernetesObject & { type?: string }): boolean {
  const title = `${kind} ${metadata?.name ?? ""}`;
  return (
    ["ServiceAccount default", "ConfigMap kube-root-ca.crt"].includes(title) ||
    type === "kubernetes.io/service-account-token"
  );
}

async function reasonToKeep(api: Api, namespace: string): Promise<string | undefined> {
  const { items: services } = await api.list<V1APIService>(paths.apiServices());
  const unavailable = services.find(({ status }) =>
    status?.conditions?.some((condition) => condition.type === "Available" && condition.status !== "True"),
  );
  // The namespace would stay Terminating while that API is down, and block the plugin that could bring it back.
  if (unavailable) return `it cannot be emptied while API ${unavailable.metadata?.name ?? ""} does not answer`;

  for (const { spec: { group, version = "" } = {} } of services) {
    const base = groupPath(group ? `${group}/${version}` : version);
    const { resources = [] } = (await api.find<V1APIResourceList>(base)) ?? {};
    for (const { name, kind, namespaced, verbs } of resources) {
      if (!namespaced || !verbs.includes("list") || !verbs.includes("delete") || derived.includes(kind)) continue;
      const { items } = await api.list<KubernetesObject>(`${base}/namespaces/${namespace}/${name}`);
      const other = items.find((item) => !item.metadata?.deletionTimestamp && !isBuiltIn(kind, item) && !isWefts(item));
      if (other) return `it holds ${kind} ${other.metadata?.name ?? ""}`;
    }
  }
  return undefined;
}

/** Must finish before the hosts are cleaned: the deletion needs every API, and some run on the pod network. */
export async function deleteNamespace(
  { context: { api, report }, interrupted }: LockedContext,
  name: string,
): Promise<void> {
  const path = paths.namespaces(name);
  const namespace = permanent.includes(name) ? undefined : await api.find<KubernetesObject>(path);
  if (!namespace) return;
  const reason = namespace.metadata?.deletionTimestamp ? undefined : await reasonToKeep(api, name);
  if (reason) {
    report(`namespace ${name} stays: ${reason}`);
    if (isWefts(namespace)) {
      await api.merge(path, { metadata: { labels: { [labels.agent]: null, [labels.managedBy]: null } } });
    }
    return;
  }
  report(`deleting namespace ${name}`);
  if (!namespace.metadata?.deletionTimestamp) await api.delete(path);
  const isGone = async (): Promise<boolean> => !(await api.find(path));
  if (await waitFor(isGone, { timeoutMs: terminatingMs, signal: interrupted, everyMs: 500 })) return;
  report(`namespace ${name} is still Terminating; \`kubectl describe namespace ${name}\` says why`);
}
