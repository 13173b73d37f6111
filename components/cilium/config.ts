// The configuration that the agent and the operator read, and the CNI configuration that the agent installs.
import { familyOf } from "../../cluster/cidr";
import { endpointAt } from "../../cluster/endpoint";
import type { PodRange } from "../core/plan/ranges";
import { bpfRoot, cgroupRoot, conflistFile, runDir } from "./host";
import type { CiliumSettings, Config } from "./settings";

/** The stack's settings, with all that follows from the cluster. */
export interface Cilium extends CiliumSettings {
  readonly version: string;
  readonly pods: readonly PodRange[];
  /** The API's own address, as a URL. Without it Cilium uses the API's Service. */
  readonly server?: string;
  /** The stack's endpoint, which takes the place of `server`. */
  readonly apiEndpoint?: string | undefined;
  /** A node's kernel counts BPF maps against the limit of locked memory, which the agent must then raise. */
  readonly raisesMemlock: boolean;
  /** Set in a migration: the other plugin's links. */
  readonly foreignLinks?: readonly string[] | undefined;
}

export const configDir = "/tmp/cilium/config-map";
export const hubbleTlsDir = "/var/lib/cilium/tls/hubble";
export const ports = { agentHealth: 9879, operatorHealth: 9234, hubble: 4244, wireguard: 51871 } as const;

export function tunnelPort({ encapsulation, port }: CiliumSettings): number | undefined {
  return encapsulation === "none" ? undefined : (port ?? { vxlan: 8472, geneve: 6081 }[encapsulation]);
}

/** Upstream tests and documents Cilium with its chart's values. In these the programs' own defaults differ. */
const chartDefaults: Config = {
  "identity-allocation-mode": "crd",
  "monitor-aggregation": "medium",
  "preallocate-bpf-maps": "false",
  "dnsproxy-enable-transparent-mode": "true",
  "enable-well-known-identities": "false",
};

function addresses({ pods, ipam, encapsulation }: Cilium): Config {
  const perRange = pods.flatMap(({ cidr, nodePrefix }): [string, string][] => {
    const ip = `ipv${familyOf(cidr)}`;
    const keys = {
      [`enable-${ip}`]: "true",
      ...(ipam === "cluster-pool"
        ? { [`cluster-pool-${ip}-cidr`]: cidr, [`cluster-pool-${ip}-mask-size`]: String(nodePrefix) }
        : { [`k8s-require-${ip}-pod-cidr`]: "true" }),
      ...(encapsulation === "none" && { [`${ip}-native-routing-cidr`]: cidr }),
    };
    return Object.entries(keys);
  });
  return { ipam, "enable-ipv4": "false", "enable-ipv6": "false", ...Object.fromEntries(perRange) };
}

function routing(cilium: Cilium): Config {
  const { encapsulation, mtu, wireguard, pods } = cilium;
  const hasIpv4 = pods.some(({ cidr }) => familyOf(cidr) === 4);
  return {
    ...(encapsulation === "none"
      ? { "routing-mode": "native", "auto-direct-node-routes": "true" }
      : {
          "routing-mode": "tunnel",
          "tunnel-protocol": encapsulation,
          "tunnel-port": String(tunnelPort(cilium)),
          ...(!hasIpv4 && { "underlay-protocol": "ipv6" }),
        }),
    ...(mtu && { mtu: String(mtu) }),
    "enable-wireguard": String(wireguard),
  };
}

/** Flows show who talks to whom, so the agent offers them on the network only to clients with a certificate. */
function hubble({ hubble: isOn, hubbleSecret }: Cilium): Config {
  return {
    "enable-hubble": String(isOn),
    ...(hubbleSecret && {
      "hubble-listen-address": `:${ports.hubble}`,
      "hubble-disable-tls": "false",
      "hubble-tls-cert-file": `${hubbleTlsDir}/tls.crt`,
      "hubble-tls-key-file": `${hubbleTlsDir}/tls.key`,
      "hubble-tls-client-ca-files": `${hubbleTlsDir}/ca.crt`,
    }),
  };
}

/**
 * `portmap` stays when Cilium replaces kube-proxy. A runtime takes a pod down with the file of the day, and after the
 * way back only pods that were started with `portmap` have their host ports.
 */
function cniConfig({ hostPorts }: Cilium): string {
  const plugins = [
    { type: "cilium-cni", "log-file": `${runDir}/cilium-cni.log` },
    ...(hostPorts ? [{ type: "portmap", capabilities: { portMappings: true } }] : []),
  ];
  return JSON.stringify({ name: "cilium", cniVersion: "0.3.1", plugins }, null, 2);
}

/** The agent takes the lowest MTU of a node's links for that of the network, and would count another plugin's tunnel. */
function devices({ foreignLinks = [], mtu, config }: Cilium): Config {
  if (foreignLinks.length === 0 || mtu !== undefined || config?.devices) return {};
  return { devices: foreignLinks.map((link) => `!${link.replace("*", "+")}`).join(), "force-device-detection": "true" };
}

export function configOf(cilium: Cilium): Config {
  const { kubeProxyReplacement } = cilium;
  return {
    ...chartDefaults,
    ...addresses(cilium),
    ...routing(cilium),
    ...devices(cilium),
    ...hubble(cilium),
    "kube-proxy-replacement": String(kubeProxyReplacement),
    // Pods go on having their Services translated packet by packet, so their connections outlive the change.
    ...(kubeProxyReplacement && { "bpf-lb-sock-hostns-only": "true" }),
    "cni-config": cniConfig(cilium),
    "read-cni-conf": `${configDir}/cni-config`,
    "write-cni-conf-when-ready": `/host${conflistFile}`,
    // The agent would rename every other plugin's file, Multus's too.
    "cni-exclusive": "false",
    procfs: "/host/proc",
    "bpf-root": bpfRoot,
    "cgroup-root": cgroupRoot,
    "operator-api-serve-addr": endpointAt(loopbackOf(cilium), ports.operatorHealth),
    // With these two the agent would follow ConfigMap cilium-config, which changes for all nodes at once.
    "enable-dynamic-config": "false",
    "enable-drift-checker": "false",
    "unmanaged-pod-watcher-interval": "0",
    ...cilium.config,
  };
}

/** Where the agent and the operator report their health. */
export function loopbackOf({ pods }: Cilium): string {
  return pods.every(({ cidr }) => familyOf(cidr) === 6) && pods.length > 0 ? "::1" : "127.0.0.1";
}
