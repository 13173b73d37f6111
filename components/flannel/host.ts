// What Flannel needs on a node, and what it leaves there.
import { cniConfDir } from "../../cluster/names";
import type { Agent, HostArtifacts } from "../core/plan/agent";
import { type FlannelNetwork, rangeOf, tunnelOf } from "./config-files";
import { isOlder } from "./settings";

export const annotationPrefix = "flannel.alpha.coreos.com/";
export const runDir = "/run/flannel";
export const subnetFile = `${runDir}/subnet.env`;
export const conflistFile = `${cniConfDir}/10-flannel.conflist`;

/** The reference plugins that Flannel hands its work to, and does not ship. */
export function delegatePlugins(interfaceMaker = "bridge"): string[] {
  return [interfaceMaker, "host-local", "portmap", "loopback"];
}

export function bridgeSysctl(network: FlannelNetwork): string {
  return `/proc/sys/net/bridge/bridge-nf-call-${rangeOf(network, 4) ? "iptables" : "ip6tables"}`;
}

/** How an install differs from Weft's own Flannel. */
export interface Variant {
  /** The CNI plugin that makes a pod's interface. Default: `bridge`. */
  readonly delegate?: string | undefined;
  /** flanneld has `EnableNFTables`. */
  readonly usesNftables?: boolean;
}

/**
 * A Service's reply to a pod on the same bridge passes kube-proxy's rules, in any mode, only with br_netfilter. Pods on no
 * bridge can do without, but until v0.29 flanneld exits if it is missing, unless from v0.28 it uses nftables.
 */
export function modulesFor(
  network: FlannelNetwork,
  { delegate = "bridge", usesNftables }: Variant,
): Record<string, string> {
  const isNeeded = delegate === "bridge" || isOlder(network.version, usesNftables ? "v0.28.0" : "v0.29.0");
  return isNeeded ? { br_netfilter: bridgeSysctl(network) } : {};
}

export function hostNeedsOf(network: FlannelNetwork, variant: Variant = {}): NonNullable<Agent["hostNeeds"]> {
  return {
    executables: delegatePlugins(variant.delegate).map((plugin) => `${network.cniBinDir}/${plugin}`),
    modules: modulesFor(network, variant),
  };
}

export function installedFiles({ cniBinDir }: FlannelNetwork): string[] {
  return [conflistFile, `${cniBinDir}/flannel`];
}

export function tunnelDevices(network: FlannelNetwork): string[] {
  const { vni = 1 } = tunnelOf(network);
  return [`flannel.${vni}`, `flannel-v6.${vni}`, "flannel-wg", "flannel-wg-v6"];
}

export function artifactsOf(network: FlannelNetwork): HostArtifacts {
  return {
    paths: [...installedFiles(network), runDir, "/var/lib/cni/flannel", "/var/lib/cni/networks/cbr0"],
    links: ["cni0", ...tunnelDevices(network)],
    // Any other back end's routes go with its link.
    routes: network.backend === "host-gw" ? network.podCidrs : [],
    chains: ["FLANNEL-"],
    tables: ["ip flannel-ipv4", "ip6 flannel-ipv6"],
  };
}
