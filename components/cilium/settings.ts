import type { z } from "zod";
import { isMap } from "../../cluster/json";
import { section } from "../core/config/section";
import { absolutePath, choice, hostName, integer, Invalid, port, setting, yesOrNo } from "../core/config/values";
import { defaultCniBinDir } from "../core/kube/objects";
import { supportedVersion } from "./versions";

/** Keys of Cilium's ConfigMap. Every value there is text. */
export type Config = Readonly<Record<string, string>>;

const use = (key: string): string => `Use weft:network.${key}.`;
const fromRanges = "It follows the cluster's pod ranges.";
const fromPod = "Leave it out: the agent's pod depends on it.";
const fromStack = "Leave it out: a setting must reach a node only through a rollout.";

/** The keys that Weft sets, each with what to do instead. */
const reserved: Config = {
  "routing-mode": use("encapsulation"),
  "tunnel-protocol": use("encapsulation"),
  "tunnel-port": use("port"),
  ipam: use("ipam"),
  mtu: use("mtu"),
  "enable-wireguard": use("wireguard"),
  "enable-ipsec": "Use weft:network.wireguard: the pod has no keys for IPsec.",
  "enable-hubble": use("hubble"),
  "hubble-disable-tls": use("hubbleSecret"),
  "hubble-listen-address": use("hubbleSecret"),
  "kube-proxy-replacement": use("kubeProxyReplacement"),
  "cni-chaining-mode": use("hostPorts"),
  "cni-config": use("hostPorts"),
  "read-cni-conf": use("hostPorts"),
  "enable-ipv4": fromRanges,
  "enable-ipv6": fromRanges,
  "cluster-pool-ipv4-cidr": fromRanges,
  "cluster-pool-ipv6-cidr": fromRanges,
  "cluster-pool-ipv4-mask-size": fromRanges,
  "cluster-pool-ipv6-mask-size": fromRanges,
  "agent-health-port": fromPod,
  "operator-api-serve-addr": fromPod,
  "bpf-root": fromPod,
  "cgroup-root": fromPod,
  procfs: fromPod,
  "write-cni-conf-when-ready": fromPod,
  "enable-dynamic-config": fromStack,
  "unmanaged-pod-watcher-interval": "Leave it out: the operator has no right to delete pods.",
};

function config(value: unknown): Config {
  if (!isMap(value)) throw new Invalid("This must be a map of cilium-config's keys.", "Write it like {debug: true}.");
  const entry = ([given, written]: [string, unknown]): [string, string] => {
    const key = given.trim();
    if (!/^[a-z][a-z\d-]*$/.test(key)) {
      throw new Invalid(
        `"${given}" is no key of cilium-config, whose keys have lower-case letters, digits and hyphens.`,
        "A value of the Helm chart has another name. `helm template` shows the key that it becomes.",
      );
    }
    if (Object.hasOwn(reserved, key)) throw new Invalid(`Weft sets ${key} itself.`, reserved[key] ?? "");
    if (typeof written === "string" || typeof written === "number" || typeof written === "boolean") {
      return [key, String(written).trim()];
    }
    throw new Invalid(`${key} must have one value.`, "Write it as cilium-config has it: a list is one piece of text.");
  };
  return Object.fromEntries(Object.entries(value).map(entry));
}

/** For a Cilium that Weft installs. An adopted one keeps what it was found with. */
export const defaults = {
  encapsulation: "vxlan",
  ipam: "cluster-pool",
  wireguard: false,
  hostPorts: true,
  hubble: true,
  kubeProxyReplacement: false,
  cniBinDir: defaultCniBinDir,
} as const;

/** Cilium is dual-stack when the cluster is. Every node needs Linux 5.10 or later. See docs/plugins/cilium.md. */
export const ciliumShape = {
  /** The Helm release to adopt. cilium-cli and Kubespray name theirs `cilium`. Each setting then defaults to what was adopted. */
  helmRelease: setting(hostName).optional(),
  /** A release of 1.18 to 1.20. It changes by one minor version at a time. Default: what runs; at first, `v1.20.4`. */
  version: setting(supportedVersion).optional(),
  /** How packets get between nodes. `none` is native routing, and needs all nodes on one layer-2 network. Default: `vxlan`. */
  encapsulation: setting(choice("vxlan", "geneve", "none")).optional(),
  /** The tunnel's UDP port, which must be open between all nodes. Default: `8472`; for `geneve`, `6081`; the next one if a migration found it taken. */
  port: setting(port).optional(),
  /**
   * What gives each node its block of the pod range: Cilium's operator, or with `kubernetes`, kube-controller-manager.
   * Default: `cluster-pool`.
   */
  ipam: setting(choice("cluster-pool", "kubernetes")).optional(),
  /** The MTU of the network between the nodes. Cilium takes its own headers off. Default: the lowest of a node's interfaces. */
  mtu: setting(integer(1280, 65000)).optional(),
  /** Encrypts the traffic between pods of different nodes, on UDP port 51871. Default: `false`. */
  wireguard: setting(yesOrNo).optional(),
  /** Serves host ports with `portmap`, which every node must have in `cniBinDir`. Default: `true`. */
  hostPorts: setting(yesOrNo).optional(),
  /** Each agent keeps its node's flows, for `hubble observe` in its pod. Default: `true`. */
  hubble: setting(yesOrNo).optional(),
  /** A Secret in kube-system with `tls.crt`, `tls.key` and `ca.crt`. With it the agents also serve Hubble Relay, on port 4244. */
  hubbleSecret: setting(hostName).optional(),
  /** Cilium serves all Services, so that `weft:kubeProxy.mode` can be `none`. Default: `false`. */
  kubeProxyReplacement: setting(yesOrNo).optional(),
  /** Further keys of ConfigMap `cilium-config`, for the agent and the operator. */
  config: setting<Config, Readonly<Record<string, string | number | boolean>>>(config).optional(),
  /** Where the container runtime looks for CNI plugins. Default: `/opt/cni/bin`. */
  cniBinDir: setting(absolutePath).optional(),
};

export const ciliumSchema = section(ciliumShape);

export type GivenSettings = z.output<typeof ciliumSchema>;

/** The settings with their defaults. */
export type CiliumSettings = GivenSettings & {
  readonly [Key in keyof typeof defaults]: NonNullable<GivenSettings[Key]>;
};

export function withDefaults<Base extends CiliumSettings>(given: GivenSettings, base: Base): Base & CiliumSettings {
  const entries: [string, unknown][] = Object.entries(given);
  return { ...base, ...Object.fromEntries(entries.filter(([, value]) => value !== undefined)) };
}
