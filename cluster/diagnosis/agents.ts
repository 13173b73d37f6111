// What the API says of the pods that the network depends on.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import { type Api, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { systemNamespace } from "../names";
import { addressesOf } from "../probe/senders";
import { dnsQuery } from "../probe/services";
import { runsOn } from "../state/agents";
import { isOwnedBy, ownSelector } from "../state/daemon-set";
import type { NodeFacts } from "../state/nodes";
import { isReady } from "../state/placement";
import type { Evidence } from "./evidence";

export async function readUnreadyAgents(
  api: Api,
  names: readonly string[],
  nodes: readonly NodeFacts[],
): Promise<Map<string, string>> {
  const unready = new Map<string, string>();
  for (const [namespace = "", name = ""] of names.map((each) => each.split("/"))) {
    const daemonSet = await unlessStatus(api.find<V1DaemonSet>(paths.daemonSets(namespace, name)), 403);
    if (!daemonSet) continue;
    const pods = (await unlessStatus(api.list<V1Pod>(paths.pods(namespace), ownSelector(daemonSet)), 403))?.items;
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
  const pods = await unlessStatus(api.list<V1Pod>(paths.pods(systemNamespace), dnsQuery), 403);
  return pods?.items.map((pod) => ({ node: pod.spec?.nodeName, ready: isReady(pod), addresses: addressesOf(pod) }));
}
