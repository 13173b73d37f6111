// The pods that traffic depends on. Missing RBAC permissions for them cost only the explanation of a failure.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import { type Api, hasStatus, type Query } from "../api/client";
import { paths } from "../api/paths";
import { systemNamespace } from "../names";
import { dnsQuery } from "../probe/services";
import { runsOn } from "../state/agents";
import { isOwnedBy, ownSelector } from "../state/daemon-set";
import type { NodeFacts } from "../state/nodes";
import { isReady } from "../state/placement";
import type { Evidence } from "./evidence";

async function podsIfAllowed(api: Api, namespace: string | undefined, query: Query): Promise<V1Pod[] | undefined> {
  try {
    return (await api.list<V1Pod>(paths.pods(namespace), query)).items;
  } catch (error) {
    if (hasStatus(error, 403)) return undefined;
    throw error;
  }
}

export async function readUnreadyAgents(
  api: Api,
  daemonSets: readonly V1DaemonSet[],
  nodes: readonly NodeFacts[],
): Promise<Map<string, string>> {
  const unready = new Map<string, string>();
  for (const daemonSet of daemonSets) {
    const { namespace = "", name = "" } = daemonSet.metadata ?? {};
    const pods = await podsIfAllowed(api, namespace, ownSelector(daemonSet));
    if (!pods) continue;
    const byNode = new Map(pods.filter((pod) => isOwnedBy(daemonSet, pod)).map((pod) => [pod.spec?.nodeName, pod]));
    for (const node of nodes) {
      const pod = byNode.get(node.name);
      if (pod && !isReady(pod)) unready.set(node.name, `pod ${namespace}/${pod.metadata?.name ?? ""} is not Ready`);
      else if (!pod && runsOn({ daemonSet }, node)) unready.set(node.name, `DaemonSet ${namespace}/${name} has no pod`);
    }
  }
  return unready;
}

export async function readDnsPods(api: Api): Promise<Evidence["dnsPods"]> {
  const pods = await podsIfAllowed(api, systemNamespace, dnsQuery);
  return pods?.map((pod) => ({ node: pod.spec?.nodeName, ready: isReady(pod) }));
}
