import { ClusterNetwork, readStackConfig } from "./components";

export const { network, kubeProxy, ranges, capacity, rollouts } = new ClusterNetwork("weft", readStackConfig());
