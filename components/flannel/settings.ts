import { coerce, gte, lt } from "semver";
import type { z } from "zod";
import { interfaceSchema } from "../core/config/interface";
import { section } from "../core/config/section";
import { absolutePath, choice, integer, Invalid, setting, version } from "../core/config/values";
import { defaultCniBinDir } from "../core/kube/objects";
import { handoverSchema } from "../core/config/handover";

export const defaults = { version: "v0.28.4", backend: "vxlan", cniBinDir: defaultCniBinDir } as const;

/** The oldest Flannel that Weft adopts, or installs as part of Canal. */
const oldestVersion = "v0.14.0";

export function supportedVersion(value: unknown): string {
  const given = version(value);
  if (gte(given, oldestVersion, { loose: true })) return given;
  throw new Invalid(`Weft runs Flannel ${oldestVersion} and later.`, `Leave it out to get ${defaults.version}.`);
}

/** Ignores a tag's suffix: to semver, v0.19.0-amd64 is older than v0.19.0. */
export function isOlder(one: string, other: string): boolean {
  return lt(coerce(one) ?? one, coerce(other) ?? other);
}

/** The settings that Flannel and Canal have in common. */
export const backendShape = {
  /** How packets get between nodes. `host-gw` needs all nodes on one layer-2 network. Default: `vxlan`. */
  backend: setting(choice("vxlan", "host-gw", "wireguard")).default(defaults.backend),
  /** The VXLAN network identifier. Default: as adopted, or `1`. */
  vni: setting(integer(1, 2 ** 24 - 1)).optional(),
  /**
   * The UDP port that must be open between all nodes. `wireguard` uses the next one for IPv6. Default: as adopted, or
   * `8472`; for `wireguard`, `51820`.
   */
  port: setting(integer(1, 65534)).optional(),
};

/**
 * Flannel is dual-stack when the cluster is. It allows 50 bytes for VXLAN's headers, but over IPv6 they take 70: with
 * dual-stack `vxlan`, set `mtu` to at most the interface's less 70.
 *
 * Every node needs `bridge`, `host-local`, `portmap` and `loopback` in `cniBinDir`, and the kernel module
 * `br_netfilter`, which RHEL 10 has in `kernel-modules-extra`. Weft loads the module, now and at boot, on the hosts that
 * it joins. Otherwise it names the node and what it lacks.
 */
export const flannelShape = {
  /** `v0.26.4` or later; if adopted, `v0.14.0` or later. Default: what runs; at first, `v0.28.4`. */
  version: setting(supportedVersion).optional(),
  ...backendShape,
  /** Where it keeps which node has which block. `etcd` needs `weft:etcd`. See docs/reference/workers.md#certificates-for-etcd. Default: `kubernetes`. */
  datastore: setting(choice("kubernetes", "etcd")).default("kubernetes"),
  /** The MTU of a pod's interface. Default: as adopted, or the interface's less the back end's headers. */
  mtu: setting(integer(576, 65000)).optional(),
  /**
   * The interface for traffic between nodes: its name, or one rule. Default: as adopted, or the one with the Node's
   * address.
   */
  interface: interfaceSchema.optional(),
  /** Where the container runtime looks for CNI plugins. Default: `/opt/cni/bin`. */
  cniBinDir: setting(absolutePath).default(defaults.cniBinDir),
  /**
   * Takes over, node by node, from a flanneld that runs as a systemd unit or a static pod.
   * See docs/reference/rollouts.md#handover-from-a-unit-or-a-static-pod.
   */
  handover: handoverSchema.optional(),
};

export const flannelSchema = section(flannelShape);

export type FlannelSettings = z.output<typeof flannelSchema>;
