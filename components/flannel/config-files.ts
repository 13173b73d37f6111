import { type Family, familyOf } from "../config/cidr";
import type { FlannelSettings } from "./settings";

/** A complete description of one Flannel network. */
export interface FlannelNetwork extends FlannelSettings {
  readonly version: string;
  /** The cluster's primary family first. */
  readonly podCidrs: readonly string[];
}

/** `headerBytes` is what flanneld takes off the MTU that it is given. */
export const backends = {
  vxlan: { headerBytes: 50, transport: "vxlan needs UDP port 8472 open between all nodes" },
  wireguard: {
    headerBytes: 80,
    transport: "wireguard needs UDP port 51820, and for IPv6 51821, open between all nodes",
  },
  "host-gw": {
    headerBytes: 0,
    transport: "host-gw needs all nodes on one layer-2 network that forwards pods' addresses",
  },
} as const;

export function rangeOf({ podCidrs }: FlannelNetwork, family: Family): string | undefined {
  return podCidrs.find((cidr) => familyOf(cidr) === family);
}

export function netConf(network: FlannelNetwork): object {
  const { backend, mtu } = network;
  const [v4, v6] = [rangeOf(network, 4), rangeOf(network, 6)];
  return {
    ...(v4 ? { Network: v4 } : { EnableIPv4: false }),
    ...(v6 && { EnableIPv6: true, IPv6Network: v6 }),
    Backend: { Type: backend, ...(mtu && backend !== "host-gw" && { MTU: mtu + backends[backend].headerBytes }) },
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
