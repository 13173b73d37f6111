// What Flannel needs on a node, and what it leaves there.
import { cniConfDir } from "../core/kube/objects";
import type { HostArtifacts } from "../core/plan/agent";
import { type FlannelNetwork, rangeOf, tunnelOf } from "./config-files";

export const annotationPrefix = "flannel.alpha.coreos.com/";
export const runDir = "/run/flannel";
export const subnetFile = `${runDir}/subnet.env`;
export const conflistFile = `${cniConfDir}/10-flannel.conflist`;

/** The reference plugins that Flannel hands its work to, and does not ship. */
export const delegatePlugins = ["bridge", "host-local", "portmap", "loopback"];

export function bridgeSysctl(network: FlannelNetwork): string {
  return `/proc/sys/net/bridge/bridge-nf-call-${rangeOf(network, 4) ? "iptables" : "ip6tables"}`;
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
