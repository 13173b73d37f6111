import { ClusterNetwork } from "./components";
import { readStackConfig } from "./components/config/stack";

export const { network, kubeProxy, ranges, capacity } = new ClusterNetwork("weft", readStackConfig());
