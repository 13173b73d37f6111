export { ClusterNetwork } from "./cluster-network";
export type { ClusterArgs } from "./config/cluster";
export type { HostArgs } from "./config/hosts";
export type { ClusterNetworkArgs } from "./config/schema";
export { Flannel, type FlannelArgs } from "./flannel";
export { KubeProxy, type KubeProxyArgs } from "./kube-proxy";
export { NodeJoin, type NodeJoinArgs } from "./node-join";
export type { RolloutArgs } from "./rollout/settings";
export type { Rollouts } from "./rollout/status";
