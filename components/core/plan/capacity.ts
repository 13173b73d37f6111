import { count } from "../../../cluster/wording";
import { blockCount, familyOf, podAddressesPerBlock } from "../../../cluster/cidr";
import { type Diagnostics, settingPath } from "../config/diagnostics";
import type { PodRange } from "./ranges";

/** What the pod ranges leave room for. With dual-stack the tighter range counts. */
export interface Capacity {
  readonly nodes: number;
  readonly nodesLeft: number;
  readonly podAddressesPerNode: number;
}

export function capacityOf(pods: readonly PodRange[], nodes: number): Capacity | undefined {
  if (pods.length === 0) return undefined;
  const least = (amounts: number[]): number => Math.min(...amounts, Number.MAX_SAFE_INTEGER);
  return {
    nodes,
    nodesLeft: least(pods.map(({ cidr, nodePrefix }) => blockCount(cidr, nodePrefix))) - nodes,
    podAddressesPerNode: least(pods.map(({ cidr, nodePrefix }) => podAddressesPerBlock(familyOf(cidr), nodePrefix))),
  };
}

/** @param unused How many blocks of each range the plugin never gives out. */
export function checkCapacity(pods: readonly PodRange[], nodes: number, diagnostics: Diagnostics, unused = 0): void {
  for (const { cidr, nodePrefix } of pods) {
    const blocks = blockCount(cidr, nodePrefix) - unused;
    if (blocks >= nodes) continue;
    diagnostics.refuse({
      path: settingPath("cluster", "podCidr"),
      value: cidr,
      reason: `It has ${count(blocks, unused > 0 ? "usable block" : "block")} of /${nodePrefix}, and ${count(nodes, "node")} need one each.`,
      remedy: "List fewer hosts, or give kube-controller-manager a wider --cluster-cidr.",
    });
  }
}
