// After an outage of the API, a proxy hears of no new Service and a plugin of no new node until it has reconnected.
import type { V1Namespace, V1Node, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { systemNamespace } from "../names";

/** client-go pauses for up to a minute before it watches again, and once more before it lists. */
const reconnectMs = 130_000;
/** A node that becomes Ready so soon after it has registered has not been away. */
const newNodeMs = 60_000;

/** A missing timestamp gives NaN, which is neither before nor after any time. */
function timeOf(timestamp: Date | undefined): number {
  return Date.parse(String(timestamp));
}

async function startsOf(api: Api, labelSelector: string, node?: string): Promise<number[]> {
  const query = { labelSelector, ...(node && { fieldSelector: `spec.nodeName=${node}` }) };
  const { items } = await api.list<V1Pod>(paths.pods(systemNamespace), query);
  return items.map(({ status }) => timeOf(status?.containerStatuses?.[0]?.state?.running?.startedAt));
}

async function apiRestarts(api: Api): Promise<number[]> {
  const [starts, { metadata }] = await Promise.all([
    startsOf(api, "component=kube-apiserver"),
    api.get<V1Namespace>(paths.namespaces(systemNamespace)),
  ]);
  // The first API server starts before it makes the namespace.
  return starts.filter((start) => start > timeOf(metadata?.creationTimestamp));
}

async function nodeReturns(api: Api, name: string): Promise<number[]> {
  const { metadata, status } = (await api.find<V1Node>(paths.nodes(name))) ?? {};
  const ready = status?.conditions?.find((condition) => condition.type === "Ready" && condition.status === "True");
  const since = timeOf(ready?.lastTransitionTime);
  return since > timeOf(metadata?.creationTimestamp) + newNodeMs ? [since] : [];
}

function secondsLeft(api: Api, outageEnd: number): number {
  return Math.ceil(Math.min(reconnectMs, outageEnd + reconnectMs - api.serverTime()) / 1000);
}

/** How long the plugin on these nodes may still take to hear of a new node, in seconds. Zero if there was no outage. */
export async function secondsToReconnect(api: Api, nodes: readonly string[]): Promise<number> {
  const ends = await Promise.all([apiRestarts(api), ...nodes.map((node) => nodeReturns(api, node))]);
  return Math.max(0, secondsLeft(api, Math.max(...ends.flat())));
}

/** The nodes whose proxy may still be waiting to reconnect, each with the seconds that it has left. */
export async function reconnecting(api: Api, nodes: readonly string[]): Promise<Map<string, number>> {
  const restarts = await apiRestarts(api);
  const look = async (node: string): Promise<[string, number][]> => {
    const outageEnd = Math.max(...restarts, ...(await nodeReturns(api, node)));
    const seconds = secondsLeft(api, outageEnd);
    if (seconds <= 0) return [];
    const proxies = await startsOf(api, "k8s-app=kube-proxy", node);
    // A proxy that is no pod does not show its age.
    const isOlder = proxies.length === 0 || proxies.some((start) => start <= outageEnd);
    return isOlder ? [[node, seconds]] : [];
  };
  return new Map((await Promise.all(nodes.map(look))).flat());
}
