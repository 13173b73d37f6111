// What is planned from while there is no cluster to read. None of these values is ever shown.
import type { Facts } from "../../../cluster/state/facts";
import { describeNode } from "../../../cluster/state/nodes";
import type { ClusterSettings } from "../config/cluster";
import type { Host } from "../config/hosts";

export const unknownKubeconfigWarning =
  "The resources are listed as for a new cluster with no network and no worker, so no restart or removal shows. " +
  "`pulumi up` reads the cluster first, makes every check, and does what it then finds due.";

const server = "https://unknown.invalid:6443";

/** The control planes that the stack lists, and nothing else. */
export function placeholderCluster(cluster: ClusterSettings, hosts: readonly Host[] = [], version = "v1.34.0"): Facts {
  const labels = { "kubernetes.io/os": "linux", "node-role.kubernetes.io/control-plane": "" };
  const status = { conditions: [{ type: "Ready", status: "False" }] };
  return {
    uid: "",
    server,
    context: cluster.context ?? "",
    version,
    nodes: hosts
      .filter(({ roles }) => roles.includes("control-plane"))
      .map(({ nodeName }) => describeNode({ metadata: { name: nodeName, labels }, status })),
    daemonSets: [],
    configMaps: [],
    staticPods: [],
    ranges: {
      pods: cluster.podCidr ?? ["10.244.0.0/16"],
      services: cluster.serviceCidr ?? ["10.96.0.0/16"],
      nodePrefixes: undefined,
    },
    apiServiceIp: undefined,
    discovery: { server, caPem: "", tokenIds: [] },
  };
}
