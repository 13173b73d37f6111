// The migrations that have carried traffic. docs/guides/migration.md#pairs lists the same.

/** Each as `plugin (mode) → plugin (mode)`, with the modes that the plugins report in their `Coexistence`. */
export const triedPairs: readonly string[] = [
  "flannel (vxlan) → cilium (vxlan)",
  "cilium (vxlan) → flannel (vxlan)",
  "calico (vxlan) → cilium (vxlan)",
  "calico (vxlan-cross-subnet) → cilium (vxlan)",
  "canal (vxlan) → cilium (vxlan)",
  "flannel (vxlan) → calico (vxlan)",
];

export const triedProxyModes: readonly string[] = ["iptables", "nftables"];
