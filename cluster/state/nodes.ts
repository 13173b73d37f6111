import type { V1Node, V1Taint } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { unverifiedTaint } from "../names";

/** What Weft needs to know of a Node. */
export interface NodeFacts {
  readonly name: string;
  /** The Node's InternalIP addresses. */
  readonly addresses: readonly string[];
  readonly podCidrs: readonly string[];
  readonly labels: Readonly<Record<string, string>>;
  readonly annotations: Readonly<Record<string, string>>;
  readonly taints: readonly V1Taint[];
  /** `notReady`: the kubelet reports an error, such as having no network plugin. `down`: it has stopped reporting. */
  readonly health: "ready" | "notReady" | "down";
  /** The message of the Ready condition. */
  readonly healthMessage: string;
  readonly kubeletVersion: string;
  readonly kernelVersion?: string | undefined;
  /** Such as `containerd://1.7.27`. */
  readonly containerRuntime?: string | undefined;
  readonly machineId: string;
  readonly cordoned: boolean;
}

export function describeNode(node: V1Node): NodeFacts {
  const ready = node.status?.conditions?.find(({ type }) => type === "Ready");
  return {
    name: node.metadata?.name ?? "",
    addresses: node.status?.addresses?.filter(({ type }) => type === "InternalIP").map(({ address }) => address) ?? [],
    podCidrs: node.spec?.podCIDRs ?? [],
    labels: node.metadata?.labels ?? {},
    annotations: node.metadata?.annotations ?? {},
    taints: node.spec?.taints ?? [],
    health: ready?.status === "True" ? "ready" : ready?.status === "False" ? "notReady" : "down",
    healthMessage: ready?.message ?? "",
    kubeletVersion: node.status?.nodeInfo?.kubeletVersion ?? "",
    kernelVersion: node.status?.nodeInfo?.kernelVersion,
    containerRuntime: node.status?.nodeInfo?.containerRuntimeVersion,
    machineId: node.status?.nodeInfo?.machineID ?? "",
    cordoned: node.spec?.unschedulable ?? false,
  };
}

export async function readNodes(api: Api): Promise<NodeFacts[]> {
  return (await api.listAs(paths.nodes(), {}, describeNode)).items;
}

export function namesOf(items: readonly { readonly name: string }[]): string[] {
  return items.map(({ name }) => name);
}

export function isLinux(node: NodeFacts): boolean {
  return node.labels["kubernetes.io/os"] !== "windows";
}

export function isControlPlane(node: NodeFacts): boolean {
  return "node-role.kubernetes.io/control-plane" in node.labels || "node-role.kubernetes.io/master" in node.labels;
}

export function isUnverified(node: NodeFacts): boolean {
  return node.taints.some(({ key }) => key === unverifiedTaint.key);
}
