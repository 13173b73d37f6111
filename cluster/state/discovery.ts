import type { V1ConfigMap } from "@kubernetes/client-node";
import { parse } from "yaml";
import { paths } from "../api/paths";

export const clusterInfoPath = paths.configMaps("kube-public", "cluster-info");

/** What the cluster publishes for nodes that want to join. */
export interface Discovery {
  /** The API server's URL as the nodes see it, which need not be the kubeconfig's. */
  readonly server: string;
  readonly caPem: string;
  /** The bootstrap tokens that are valid now. Reading them here needs no access to Secrets. */
  readonly tokenIds: readonly string[];
}

export function readDiscovery(clusterInfo: V1ConfigMap | undefined): Discovery | undefined {
  const data = clusterInfo?.data ?? {};
  const kubeconfig = parse(data.kubeconfig ?? "") as {
    clusters?: { cluster?: { server?: string; "certificate-authority-data"?: string } }[];
  } | null;
  const { server, "certificate-authority-data": ca } = kubeconfig?.clusters?.[0]?.cluster ?? {};
  if (!server || !ca) return undefined;
  const tokenIds = Object.keys(data).flatMap((key) => /^jws-kubeconfig-(.+)$/.exec(key)?.[1] ?? []);
  return { server, caPem: Buffer.from(ca, "base64").toString(), tokenIds };
}

/** The fields of kubeadm's ClusterConfiguration that Weft reads. */
interface ClusterConfiguration {
  readonly certificatesDir?: string;
  readonly networking?: { readonly podSubnet?: string; readonly serviceSubnet?: string };
}

export function clusterConfigurationIn(kubeadmConfig: V1ConfigMap | undefined): ClusterConfiguration {
  return (parse(kubeadmConfig?.data?.ClusterConfiguration ?? "") as ClusterConfiguration | null) ?? {};
}
