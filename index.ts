import { ClusterNetwork } from "./components";
import { readStackConfig } from "./components/config/stack";

export const { network, kubeProxy, ranges, capacity, rollouts } = new ClusterNetwork("weft", readStackConfig());
