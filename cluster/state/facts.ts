import type {
  V1ConfigMap,
  V1DaemonSet,
  V1Namespace,
  V1Pod,
  V1Service,
  V1ServiceCIDR,
  VersionInfo,
} from "@kubernetes/client-node";
import { type Api, unlessStatus } from "../api/client";
import { paths, selectorOf } from "../api/paths";
import { labels, managedByWeft, systemNamespace } from "../names";
import type { ServingCertificate } from "./api-servers";
import { clusterInfoPath, type Discovery, readDiscovery } from "./discovery";
import type { AgentDrift } from "./installed";
import { isLockHeld } from "./lease";
import { type NodeFacts, readNodes } from "./nodes";
import { rangesInUse, type RangesInUse } from "./ranges-in-use";

/** The live cluster at the start of a run. */
export interface Facts {
  readonly uid: string;
  readonly server: string;
  readonly context: string;
  /** The API server's version, such as `v1.34.3`. */
  readonly version: string;
  readonly nodes: readonly NodeFacts[];
  readonly daemonSets: readonly V1DaemonSet[];
  /** All ConfigMaps of kube-system, and Weft's own in other namespaces. */
  readonly configMaps: readonly V1ConfigMap[];
  /** The pods of kube-system that kubelets run from files. */
  readonly staticPods: readonly V1Pod[];
  readonly ranges: RangesInUse;
  /** The address of the `kubernetes` Service. */
  readonly apiServiceIp: string | undefined;
  readonly discovery: Discovery | undefined;
  /** A step of another run is at work, or has ended without cleaning up. */
  readonly isLocked?: boolean;
  /** What has changed since the last run, for each agent that has a record. Read only by a run. */
  readonly drift?: readonly AgentDrift[];
  /** The agents whose DaemonSet has been deleted. `daemonSets` has the recorded one, which the run recreates first. */
  readonly lost?: readonly string[];
  /** Pods outside kube-system run on the pod network. Read only if no node has passed a gate with some agent. */
  readonly hasWorkloads?: boolean;
  /** Read only for a stack that names an API endpoint. */
  readonly servingCertificates?: readonly ServingCertificate[] | undefined;
}

/** A cluster has no identity of its own, but its kube-system namespace lives exactly as long as it does. */
export async function readClusterUid(api: Api): Promise<string> {
  return (await api.get<V1Namespace>(paths.namespaces(systemNamespace))).metadata?.uid ?? "";
}

export function findConfigMap(
  configMaps: readonly V1ConfigMap[],
  namespace: string,
  name: string,
): V1ConfigMap | undefined {
  return configMaps.find(({ metadata }) => metadata?.namespace === namespace && metadata.name === name);
}

export function isStatic({ metadata }: V1Pod): boolean {
  return metadata?.annotations?.["kubernetes.io/config.mirror"] !== undefined;
}

export async function readWorkloadUse(api: Api): Promise<boolean> {
  const query = {
    fieldSelector: `status.phase=Running,metadata.namespace!=${systemNamespace}`,
    labelSelector: `!${labels.probe}`,
  };
  const { items } = await api.listAs(paths.pods(), query, (pod) => !(pod as V1Pod).spec?.hostNetwork);
  return items.includes(true);
}

/** The part of the facts that tells how far Weft's work has come. */
export type Progress = Pick<Facts, "nodes" | "daemonSets" | "configMaps">;

/** Reads only Weft's own DaemonSets and ConfigMaps. */
export async function readProgress(api: Api): Promise<Progress> {
  const [nodes, daemonSets, configMaps] = await Promise.all([
    readNodes(api),
    api.list<V1DaemonSet>(paths.daemonSets(), { labelSelector: labels.agent }),
    api.list<V1ConfigMap>(paths.configMaps(), { labelSelector: selectorOf(managedByWeft) }),
  ]);
  return { nodes, daemonSets: daemonSets.items, configMaps: configMaps.items };
}

/** Reads only, and with a few paged lists whatever the cluster's size. */
export async function readFacts(api: Api): Promise<Facts> {
  // This request goes first, so that an unreachable cluster fails only one.
  const uid = await readClusterUid(api);
  const [version, nodes, daemonSets, systemMaps, weftMaps, pods, serviceCidr, apiService, clusterInfo, isLocked] =
    await Promise.all([
      api.get<VersionInfo>(paths.version),
      readNodes(api),
      api.list<V1DaemonSet>(paths.daemonSets()),
      api.list<V1ConfigMap>(paths.configMaps(systemNamespace)),
      api.list<V1ConfigMap>(paths.configMaps(), {
        labelSelector: selectorOf(managedByWeft),
        fieldSelector: `metadata.namespace!=${systemNamespace}`,
      }),
      // Leaves out the pods of DaemonSets, which are as many as the nodes.
      api.list<V1Pod>(paths.pods(systemNamespace), { labelSelector: "!controller-revision-hash,!pod-template-hash" }),
      // Other sources give the same ranges, so credentials that may not read ServiceCIDRs will do.
      unlessStatus(api.get<V1ServiceCIDR>(paths.serviceCidrs("kubernetes")), 403, 404),
      api.find<V1Service>(paths.services("default", "kubernetes")),
      api.find<V1ConfigMap>(clusterInfoPath),
      isLockHeld(api),
    ]);

  const staticPods = pods.items.filter(isStatic);
  const kubeadmConfig = findConfigMap(systemMaps.items, systemNamespace, "kubeadm-config");
  return {
    uid,
    server: api.server,
    context: api.context,
    version: version.gitVersion,
    nodes,
    daemonSets: daemonSets.items,
    configMaps: [...systemMaps.items, ...weftMaps.items],
    staticPods,
    ranges: rangesInUse({ controlPlanePods: staticPods, kubeadmConfig, serviceCidr: serviceCidr?.spec?.cidrs }),
    apiServiceIp: apiService?.spec?.clusterIP,
    discovery: readDiscovery(clusterInfo),
    isLocked,
  };
}
