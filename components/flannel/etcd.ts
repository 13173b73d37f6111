// Flannel with its leases in etcd.
import { posix } from "node:path";
import type { V1Volume, V1VolumeMount } from "@kubernetes/client-node";
import { literal } from "../../cluster/scripts";
import { familyOf } from "../config/cidr";
import type { EtcdUse } from "../rollout/agent";
import { type FlannelEtcd, type FlannelNetwork, netConf } from "./config-files";

export const defaultPrefix = "/coreos.com/network";

export function etcdFlags({ endpoints, prefix, files }: FlannelEtcd): string[] {
  const onNode = (path: string): string => literal(path).replaceAll("{node}", () => "$(NODE_NAME)");
  const tls: Record<string, string> = files ? { cafile: files.ca, certfile: files.cert, keyfile: files.key } : {};
  return [
    `--etcd-endpoints=${endpoints.join(",")}`,
    `--etcd-prefix=${prefix}`,
    ...Object.entries(tls).map(([flag, path]) => `--etcd-${flag}=${onNode(path)}`),
  ];
}

/** The folders of the node's credentials, at the same paths as on the node. A pod waits until they are there. */
export function etcdFolders(etcd: FlannelEtcd | undefined): { volume: V1Volume; mount: V1VolumeMount }[] {
  const files = etcd?.files ? [etcd.files.ca, etcd.files.cert, etcd.files.key] : [];
  return [...new Set(files.map((file) => posix.dirname(file)))].map((path, index) => ({
    volume: { name: `etcd-${index}`, hostPath: { path, type: "Directory" } },
    mount: { name: `etcd-${index}`, mountPath: path, readOnly: true },
  }));
}

export function etcdUse(network: FlannelNetwork, { prefix, nodePrefixes }: FlannelEtcd): EtcdUse {
  const sizes = network.podCidrs.map(
    (cidr, index) => [familyOf(cidr) === 4 ? "SubnetLen" : "IPv6SubnetLen", nodePrefixes[index]] as const,
  );
  // All nodes read this one key, and no rollout could take a change of it back. So the MTU is only in the CNI config.
  const value = { ...netConf({ ...network, mtu: undefined }), ...Object.fromEntries(sizes) };
  const Backend = { Type: "udp", VNI: 1, Port: 8472, ListenPort: 51820 };
  const defaults = { EnableIPv4: true, EnableIPv6: false, SubnetLen: 24, IPv6SubnetLen: 64, Backend };
  return {
    seed: { key: `${prefix}/config`, value, defaults },
    leasePrefix: `${prefix}/subnets/`,
    leaseText: (address) => `"${familyOf(address) === 4 ? "PublicIP" : "PublicIPv6"}":"${address}"`,
  };
}
