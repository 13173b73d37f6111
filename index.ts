import { ClusterNetwork } from "./components";
import { readStackConfig } from "./components/cluster-network/stack-config";

export const { network, kubeProxy, ranges, capacity, rollouts } = new ClusterNetwork("weft", readStackConfig());
