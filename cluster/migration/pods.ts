// The pods on the pod network, and what would be lost if they were made again.
import type { V1Pod } from "@kubernetes/client-node";
import type { Api, Query } from "../api/client";
import { paths } from "../api/paths";
import { contains } from "../cidr";
import { labels } from "../names";
import { controllerOf } from "../nodes/drain";
import { isStatic } from "../state/facts";
import type { Side } from "../state/migration";

/** What a migration needs to know of a pod. All of a cluster's pods are read, so this is small. */
export interface NetworkedPod {
  readonly namespace: string;
  readonly name: string;
  readonly node: string;
  readonly addresses: readonly string[];
  readonly obstacles: readonly Obstacle[];
}

type Obstacle = "static" | keyof AcceptedDeletions;

/** Whether the stack accepts each loss: everywhere, or in these namespaces. */
export interface AcceptedDeletions {
  readonly deleteBarePods: boolean | readonly string[];
  readonly deleteEmptyDirData: boolean | readonly string[];
}

const obstacleWords: Readonly<Record<Obstacle, string>> = {
  static: "is a static pod, which only its manifest can restart",
  deleteBarePods: "has no controller that would make it again",
  deleteEmptyDirData: "would lose the data in its emptyDir",
};

export function needsNetwork({ spec, status }: V1Pod): boolean {
  return !spec?.hostNetwork && !["Succeeded", "Failed"].includes(status?.phase ?? "");
}

function obstaclesOf(pod: V1Pod): Obstacle[] {
  const { metadata, spec } = pod;
  if (isStatic(pod)) return ["static"];
  if (metadata?.deletionTimestamp) return [];
  return [
    ...(controllerOf(pod) ? [] : (["deleteBarePods"] as const)),
    ...(spec?.volumes?.some(({ emptyDir }) => emptyDir) ? (["deleteEmptyDirData"] as const) : []),
  ];
}

/** Leaves out the probe's pods, and those that are not on the pod network. */
export function summarise(pod: V1Pod): NetworkedPod[] {
  const { metadata: { namespace = "", name = "", labels: own = {} } = {}, spec, status } = pod;
  if (!spec?.nodeName || !needsNetwork(pod) || labels.probe in own) return [];
  const addresses = status?.podIPs?.map(({ ip }) => ip) ?? [];
  return [{ namespace, name, node: spec.nodeName, addresses, obstacles: obstaclesOf(pod) }];
}

export async function readNetworkedPods(api: Api, node?: string): Promise<NetworkedPod[]> {
  const query: Query = node ? { fieldSelector: `spec.nodeName=${node}` } : {};
  return (await api.listAs(paths.pods(), query, (pod) => summarise(pod))).items.flat();
}

export function podsIn({ ranges }: Pick<Side, "ranges">, pods: readonly NetworkedPod[]): string[] {
  return pods
    .filter(({ addresses }) => addresses.some((address) => ranges.some((range) => contains(range, address))))
    .map(({ namespace, name }) => `${namespace}/${name}`);
}

/** Why these pods keep their node from moving, each in a sentence without its full stop. */
export function blockersAmong(pods: readonly NetworkedPod[], accepted: AcceptedDeletions): string[] {
  return pods.flatMap(({ namespace, name, obstacles }) => {
    const isAccepted = (obstacle: Obstacle): boolean => {
      const where = obstacle !== "static" && accepted[obstacle];
      return typeof where === "boolean" ? where : where.includes(namespace);
    };
    return obstacles.filter((each) => !isAccepted(each)).map((each) => `${namespace}/${name} ${obstacleWords[each]}`);
  });
}

export const remedyForBlockers =
  "Move or delete those pods, or name their namespaces in weft:migration.deleteBarePods or deleteEmptyDirData.";
