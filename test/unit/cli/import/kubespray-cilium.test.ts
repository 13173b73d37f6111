import { describe, expect, test } from "vitest";
import { kubespray } from "../../support/inventories";

describe("Kubespray's Cilium", () => {
  const cilium = (variables: object = {}) => kubespray({ kube_network_plugin: "cilium", ...variables });

  test("has Kubespray's defaults where they are not Weft's, and its release is not adopted unasked", async () => {
    const { stack, notes, verdict } = await cilium({ cilium_l2announcements: false, cilium_mtu: "0" });
    expect([stack.network, verdict]).toEqual([{ plugin: "cilium", hostPorts: false, hubble: false }, "healthy"]);
    expect(notes).toContain("set weft:network.helmRelease to cilium");
  });

  test("variables become settings, and keys of its config", async () => {
    const { stack, lost, notes } = await cilium({
      cilium_version: "1.19.6",
      cilium_tunnel_mode: "disabled",
      cilium_enable_portmap: "yes",
      cilium_kube_proxy_replacement: true,
      cilium_encryption_enabled: true,
      cilium_encryption_type: "wireguard",
      cilium_enable_ipv4_masquerade: false,
      cilium_enable_bandwidth_manager: "True",
      cilium_cluster_name: "shop",
      cilium_config_extra_vars: { "enable-endpoint-routes": true },
    });
    expect(lost).toEqual([]);
    expect(stack.network).toEqual({
      ...{ plugin: "cilium", version: "1.19.6", encapsulation: "none", hostPorts: true, hubble: false },
      ...{ kubeProxyReplacement: true, wireguard: true },
      config: {
        "cluster-name": "shop",
        "enable-ipv4-masquerade": false,
        "enable-bandwidth-manager": true,
        "enable-endpoint-routes": true,
      },
    });
    expect(notes).toMatch(/addon\/kube-proxy\]\n.*would install the kube-proxy that the plugin replaces/);
  });

  test.each([
    [{ cilium_encryption_enabled: true }, /IPsec/],
    [{ cilium_version: "v1.15.9" }, /Cilium 1.18 to 1.20/],
    [{ cilium_l2announcements: true }, /no setting for this/],
    [{ cilium_ipam_mode: "eni" }, /network.ipam/],
    [{ cilium_config_extra_vars: { procfs: "/proc", debug: true } }, /Weft sets procfs itself/],
  ])("%j is lost", async (variables, reason) => {
    expect((await cilium(variables)).lost).toEqual([expect.stringMatching(reason)]);
  });
});
