import type { V1ConfigMap, V1Pod } from "@kubernetes/client-node";
import { commandLineOf, flagValue } from "../command-line";
import { clusterConfigurationIn } from "./discovery";

/** The address ranges that the control plane was given. An unknown range is `undefined`. */
export interface RangesInUse {
  readonly pods: readonly string[] | undefined;
  readonly services: readonly string[] | undefined;
  /** The size of a node's block, by IP version. */
  readonly nodePrefixes: { readonly 4: number; readonly 6: number } | undefined;
}

interface RangeSources {
  readonly controlPlanePods: readonly V1Pod[];
  readonly kubeadmConfig: V1ConfigMap | undefined;
  /** The ranges of the ServiceCIDR object `kubernetes`, which clusters have from 1.33. */
  readonly serviceCidr: readonly string[] | undefined;
}

function commandLine(pods: readonly V1Pod[], component: string): string[] | undefined {
  const container = pods.find((pod) => pod.metadata?.labels?.component === component)?.spec?.containers[0];
  return container && commandLineOf(container);
}

function splitRanges(text: string | undefined): string[] | undefined {
  return text ? text.split(",").map((range) => range.trim()) : undefined;
}

/** The live flags win over `kubeadm-config`, because people edit the static pods and leave that ConfigMap as it was. */
export function rangesInUse({ controlPlanePods, kubeadmConfig, serviceCidr }: RangeSources): RangesInUse {
  const controller = commandLine(controlPlanePods, "kube-controller-manager");
  const apiServer = commandLine(controlPlanePods, "kube-apiserver") ?? [];
  const kubeadm = clusterConfigurationIn(kubeadmConfig);

  const maskSize = (family: string, fallback: number): number =>
    Number(
      flagValue(controller ?? [], `node-cidr-mask-size-${family}`) ??
        flagValue(controller ?? [], "node-cidr-mask-size") ??
        fallback,
    );
  return {
    pods: splitRanges(flagValue(controller ?? [], "cluster-cidr") ?? kubeadm.networking?.podSubnet),
    services:
      serviceCidr ?? splitRanges(flagValue(apiServer, "service-cluster-ip-range") ?? kubeadm.networking?.serviceSubnet),
    nodePrefixes: controller && { 4: maskSize("ipv4", 24), 6: maskSize("ipv6", 64) },
  };
}
