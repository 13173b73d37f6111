// Flannel with its leases in etcd.
import { familyOf } from "../../cluster/cidr";
import type { EtcdSeed } from "../../cluster/nodes/etcd";
import { pathInPod } from "../core/kube/containers";
import type { EtcdLeases } from "../core/plan/agent";
import { type FlannelEtcd, type FlannelNetwork, netConf } from "./config-files";

export const defaultPrefix = "/coreos.com/network";

export function etcdFlags({ endpoints, prefix, files }: FlannelEtcd): string[] {
  const tls: Record<string, string> = files ? { cafile: files.ca, certfile: files.cert, keyfile: files.key } : {};
  return [
    `--etcd-endpoints=${endpoints.join(",")}`,
    `--etcd-prefix=${prefix}`,
    ...Object.entries(tls).map(([flag, path]) => `--etcd-${flag}=${pathInPod(path)}`),
  ];
}

/** The network configuration that flanneld reads from etcd. */
export function etcdSeed(network: FlannelNetwork, { prefix, nodePrefixes }: FlannelEtcd): EtcdSeed {
  const sizes = network.podCidrs.map(
    (cidr, index) => [familyOf(cidr) === 4 ? "SubnetLen" : "IPv6SubnetLen", nodePrefixes[index]] as const,
  );
  // All nodes read this one key, and no rollout could roll back a change of it. So the MTU is only in the CNI config.
  const value = { ...netConf({ ...network, mtu: undefined }), ...Object.fromEntries(sizes) };
  const Backend = { Type: "udp", VNI: 1, Port: 8472, ListenPort: 51820 };
  const defaults = { EnableIPv4: true, EnableIPv6: false, SubnetLen: 24, IPv6SubnetLen: 64, Backend };
  return { key: `${prefix}/config`, value, defaults };
}

export function etcdLeases({ prefix }: FlannelEtcd): EtcdLeases {
  return {
    prefix: `${prefix}/subnets/`,
    text: (address) => `"${familyOf(address) === 4 ? "PublicIP" : "PublicIPv6"}":"${address}"`,
  };
}
