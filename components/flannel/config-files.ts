import { type Family, familyOf } from "../../cluster/cidr";
import type { Etcd } from "../core/plan/etcd";
import type { FlannelSettings } from "./settings";

export interface FlannelEtcd extends Etcd {
  readonly prefix: string;
  /** The size of a node's block, in the order of the pod ranges. */
  readonly nodePrefixes: readonly number[];
}

/** A complete description of one Flannel network. */
export interface FlannelNetwork extends FlannelSettings {
  readonly version: string;
  /** The cluster's primary family first. */
  readonly podCidrs: readonly string[];
  readonly etcd?: FlannelEtcd | undefined;
}

/** `headerBytes` is what flanneld takes off the MTU that it is given. */
export const backends = {
  vxlan: { headerBytes: 50, port: 8472 },
  wireguard: { headerBytes: 80, port: 51820 },
  "host-gw": { headerBytes: 0, port: 0 },
} as const;

/** The tunnel's settings, without those that say what flanneld would do anyway. */
export function tunnelOf({ backend, vni, port }: FlannelNetwork): { vni?: number; port?: number } {
  return { ...(vni && vni !== 1 && { vni }), ...(port && port !== backends[backend].port && { port }) };
}

export function transportOf({ backend, port = backends[backend].port }: FlannelNetwork): string {
  if (backend === "host-gw") return "host-gw needs all nodes on one layer-2 network that forwards pods' addresses";
  return `${backend} needs UDP port ${port}${backend === "wireguard" ? `, and for IPv6 ${port + 1},` : ""} open between all nodes`;
}

export function rangeOf({ podCidrs }: FlannelNetwork, family: Family): string | undefined {
  return podCidrs.find((cidr) => familyOf(cidr) === family);
}

export function netConf(network: FlannelNetwork): Record<string, unknown> {
  const { backend, mtu } = network;
  const { vni, port } = tunnelOf(network);
  const [v4, v6] = [rangeOf(network, 4), rangeOf(network, 6)];
  return {
    ...(v4 ? { Network: v4 } : { EnableIPv4: false }),
    ...(v6 && { EnableIPv6: true, IPv6Network: v6 }),
    Backend: {
      Type: backend,
      ...(vni && { VNI: vni }),
      ...(port && (backend === "vxlan" ? { Port: port } : { ListenPort: port, ListenPortV6: port + 1 })),
      ...(mtu && backend !== "host-gw" && { MTU: mtu + backends[backend].headerBytes }),
    },
  };
}

export function cniConf({ mtu }: FlannelNetwork): object {
  return {
    name: "cbr0",
    cniVersion: "0.3.1",
    plugins: [
      // host-gw has no MTU setting of its own, so the bridge is told directly.
      { type: "flannel", delegate: { hairpinMode: true, isDefaultGateway: true, mtu } },
      { type: "portmap", capabilities: { portMappings: true } },
    ],
  };
}
