// A simulated node and its pods, as copies of a real worker and its own.
import { createHash } from "node:crypto";
import type { V1Node, V1Pod } from "@kubernetes/client-node";
import { labels } from "../../../cluster/names";

export const simulatedLabel = "lab.invalid/simulated";

/** As many as a kubelet reports. They are most of a Node's size. */
const imageCount = 50;

/** It sorts after the real nodes' names, so the probe's witnesses stay on those. */
export const simulatedName = (number: number) => `worker-${String(number).padStart(4, "0")}`;

const twoOctets = (number: number) => `${number >> 8}.${number & 255}`;

/** On loopback, so that whatever dials it reaches nobody. */
export const simulatedAddress = (number: number) => `127.1.${twoOctets(number)}`;

/** From the upper part of a large lab's range, where the real nodes have none. */
function podBlock(number: number) {
  return `10.${128 + 1 + (number >> 8)}.${number & 255}.0/24`;
}

const digest = (text: string) => createHash("sha256").update(text).digest("hex");

function images(number: number) {
  return Array.from({ length: imageCount }, (_, index) => {
    // Neighbours share some images, as the nodes of a real cluster do.
    const app = (number * 7 + index * 3) % 400;
    const repository = `registry.example.com/team-${app % 20}/service-${app}`;
    return {
      names: [`${repository}@sha256:${digest(repository)}`, `${repository}:v1.${app}.0`],
      sizeBytes: 20_000_000 + app * 999_983,
    };
  });
}

/** It has passed the probe as the real one has, and was joined by someone else. */
export function copyOfNode({ metadata, status }: V1Node, number: number): V1Node {
  const name = simulatedName(number);
  const without = (marks: Record<string, string> = {}, key: string) =>
    Object.fromEntries(Object.entries(marks).filter(([each]) => each !== key));
  return {
    metadata: {
      name,
      labels: {
        ...without(metadata?.labels, labels.joined),
        "kubernetes.io/hostname": name,
        [simulatedLabel]: "true",
      },
      // Without this one the real nodes' flanneld makes no route to it.
      annotations: without(metadata?.annotations, "flannel.alpha.coreos.com/kube-subnet-manager"),
    },
    spec: { podCIDR: podBlock(number), podCIDRs: [podBlock(number)] },
    status: {
      ...status,
      addresses: [
        { type: "InternalIP", address: simulatedAddress(number) },
        { type: "Hostname", address: name },
      ],
      images: images(number),
      nodeInfo: { ...status!.nodeInfo!, machineID: digest(name).slice(0, 32) },
    },
  };
}

/** A DaemonSet's pod, as its controller, the scheduler and the kubelet would leave it on another node. */
export function copyOfPod({ metadata, spec, status }: V1Pod, number: number): V1Pod {
  const [node, ip] = [simulatedName(number), simulatedAddress(number)];
  const { generateName, namespace, labels, annotations, ownerReferences } = metadata!;
  const matchFields = [{ key: "metadata.name", operator: "In", values: [node] }];
  const nodeAffinity = { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchFields }] } };
  return {
    metadata: { name: `${generateName}${node}`, generateName, namespace, labels, annotations, ownerReferences },
    spec: { ...spec!, nodeName: node, affinity: { nodeAffinity } },
    status: { ...status, hostIP: ip, hostIPs: [{ ip }], podIP: ip, podIPs: [{ ip }] },
  };
}
