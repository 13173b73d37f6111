// What Cilium needs on a node, and what it leaves there.
import { cniConfDir } from "../../cluster/names";
import type { Agent, HostArtifacts } from "../core/plan/agent";
import type { PodRange } from "../core/plan/ranges";
import type { CiliumSettings } from "./settings";

export const runDir = "/var/run/cilium";
export const cgroupRoot = `${runDir}/cgroupv2`;
export const bpfRoot = "/sys/fs/bpf";
export const conflistFile = `${cniConfDir}/05-cilium.conflist`;
export const sysctlDir = "/etc/sysctl.d";
export const sysctlFile = `${sysctlDir}/99-zzz-override_cilium.conf`;

/** The reference plugins that Cilium's CNI configuration names, and its image does not bring. */
export function delegatePlugins({ hostPorts }: CiliumSettings): string[] {
  return hostPorts ? ["portmap"] : [];
}

export function hostNeedsOf(settings: CiliumSettings): NonNullable<Agent["hostNeeds"]> {
  return { executables: delegatePlugins(settings).map((name) => `${settings.cniBinDir}/${name}`), modules: {} };
}

export function artifactsOf({ cniBinDir }: CiliumSettings, pods: readonly PodRange[]): HostArtifacts {
  return {
    paths: [conflistFile, `${cniBinDir}/cilium-cni`, sysctlFile, runDir],
    links: ["cilium_host", "cilium_net", "cilium_vxlan", "cilium_geneve", "cilium_wg0", "lxc_health"],
    routes: pods.map(({ cidr }) => cidr),
    // For traffic to and from the L7 proxy.
    routingTables: [2004, 2005],
    chains: ["CILIUM_", "OLD_CILIUM_"],
    ipsets: ["cilium_"],
    bpfPins: [`${bpfRoot}/cilium`, `${bpfRoot}/tc/globals/cilium_`],
    tcFilters: ["cil_"],
  };
}
