import { resolve } from "node:path";
import { describe, expect, test, vi } from "vitest";
import type { Draft } from "../../../../cli/import/draft";
import { importStack } from "../../../../cli/import/run";
import { kubeconfigFor } from "../../support/api-server";
import { imported, kubespray, twoHosts } from "../../support/inventories";

describe("with the cluster", () => {
  const nodes = { cp1: "10.0.0.11", w1: "10.0.0.21" };
  const running = { "network.plugin": "calico", "network.version": "v3.31.7", "kubeProxy.mode": "ipvs" };
  const cluster = (settings: object = running, addresses: Record<string, string> = nodes): Draft => ({
    claims: [
      ...Object.entries(settings).map(([path, value]) => ({ path: path.split("."), value })),
      ...Object.entries(addresses).flatMap(([name, value]) => [
        { path: ["hosts", name, "roles"], value: [name === "cp1" ? "control-plane" : "worker"] },
        { path: ["hosts", name, "address"], value },
      ]),
    ].map((claim) => ({ ...claim, source: "the cluster" })),
    notes: [],
  });

  test("alone, it is the stack", async () => {
    const readCluster = vi.fn(() =>
      Promise.resolve(cluster({ ...running, "kubeProxy.mode": undefined, kubeProxy: {} })),
    );
    expect((await importStack(undefined, {}, readCluster)).verdict).toBe("healthy");
    expect(readCluster).toHaveBeenCalledOnce();
    const { stack, notes } = await imported(undefined, cluster({ "network.plugin": "flannel", kubeProxy: {} }));
    expect(stack).toEqual({
      cluster: { context: "prod" },
      network: { plugin: "flannel" },
      kubeProxy: {},
      hosts: {
        cp1: { roles: ["control-plane"], address: "10.0.0.11" },
        w1: { roles: ["worker"], address: "10.0.0.21" },
      },
    });
    expect(notes).toBe("");
  });

  test("the stack names the kubeconfig from anywhere, and never holds it", async () => {
    const withPath = async (kubeconfig: string) =>
      (await importStack(undefined, { kubeconfig }, () => Promise.resolve(cluster()))).stack.config;
    expect(await withPath("a/b")).toMatchObject({ "weft:cluster": { kubeconfig: resolve("a/b") } });
    expect(await withPath("~/b")).toMatchObject({ "weft:cluster": { kubeconfig: "~/b" } });
    await expect(withPath(kubeconfigFor("http://127.0.0.1"))).rejects.toThrow("takes a file's path");
  });

  test("what runs wins, and what it does not show is left out", async () => {
    const variables = {
      kube_proxy_mode: "iptables",
      calico_version: "3.31.7",
      calico_mtu: 1400,
      calico_loglevel: "{{ a }}",
    };
    const { stack, notes, verdict } = await kubespray(variables, twoHosts, cluster());
    expect(stack.network).toEqual({ plugin: "calico", version: "v3.31.7" });
    expect(stack.kubeProxy).toEqual({ mode: "ipvs" });
    expect(Object.keys(stack.cluster)).toEqual(["context", "podCidr", "serviceCidr", "nodePrefix"]);
    expect(notes.match(/.* here, but .*/g)).toEqual([
      "warning all.yml:1 (kube_proxy_mode): weft:kubeProxy.mode is iptables here, but ipvs in the cluster. The stack has the cluster's.",
    ]);
    expect(notes).toMatch(/info : Left out, so that adoption changes nothing .*weft:network.mtu/);
    expect(notes).toMatch(/info all.yml:4 \(calico_loglevel\): Not evaluated.* What runs in the cluster counts/);
    expect(notes).not.toContain("not pinned");
    expect(verdict).toBe("healthy");
  });

  test("a map that the cluster gives whole is compared by its entries", async () => {
    const config = { ipvs: { scheduler: "lc", strictARP: true } };
    const variables = { kube_proxy_scheduler: "sh", kube_proxy_strict_arp: true };
    const { stack, notes } = await kubespray(variables, twoHosts, cluster({ ...running, "kubeProxy.config": config }));
    expect(stack.kubeProxy.config).toEqual(config);
    expect(notes.match(/weft:kubeProxy.config.*? here, but \w+/g)).toEqual([
      "weft:kubeProxy.config.ipvs.scheduler is sh here, but lc",
    ]);
  });

  test("where no plugin runs, the inventory's is kept", async () => {
    const { stack } = await kubespray({ calico_datastore: "etcd", calico_mtu: 1400 }, twoHosts, cluster({}));
    expect(stack).toMatchObject({
      network: { plugin: "calico", mtu: 1400 },
      etcd: { endpoints: [expect.any(String)] },
    });
    expect(stack.kubeProxy).toBeUndefined();
  });

  test("Kubespray keeps a plugin that turns out to be external", async () => {
    const { notes } = await kubespray({}, twoHosts, cluster({ "network.plugin": "external" }));
    expect(notes).not.toContain("Kubespray's next run");
  });

  test("hosts are matched to Nodes, and no running Node changes", async () => {
    const hosts = `${twoHosts}W2.example.com\nw3\nalias ansible_host=10.0.0.24\nw5.a\nnew ip=10.0.0.30`;
    const addresses = {
      ...nodes,
      w1: "10.0.0.99",
      w2: "10.0.0.22",
      "w3.lan": "10.0.0.23",
      w4: "10.0.0.24",
      "w5.b": "10.0.0.25",
    };
    const { stack, notes } = await kubespray({ node_taints: ["a=b:NoExecute"] }, hosts, cluster(running, addresses));
    const roles = ["worker"];
    expect(stack.hosts).toEqual({
      cp1: { roles: ["control-plane", "etcd"], nodeIp: "10.0.0.11" },
      w1: { roles, nodeIp: "10.0.0.99" },
      "W2.example.com": { roles, nodeName: "w2" },
      w3: { roles, nodeName: "w3.lan" },
      alias: { roles, address: "10.0.0.24", nodeName: "w4" },
      "w5.a": { roles, taints: ["a=b:NoExecute"] },
      new: { roles, nodeIp: "10.0.0.30", taints: ["a=b:NoExecute"] },
    });
    expect(notes).toContain("hosts:6 (ip): w1 is at 10.0.0.21 here, but Node w1 at 10.0.0.99");
    expect(notes).toContain("no Node for w5.a, new: `pulumi up` would join them");
    expect(notes).toContain("The inventory lacks these Nodes: w5.b.");
  });

  test("another cluster's kubeconfig does not pass", async () => {
    const { lost } = await kubespray({}, twoHosts, cluster(running, { other: "10.9.0.1" }));
    expect(lost).toEqual([expect.stringContaining("No host of the inventory is a Node")]);
  });
});
