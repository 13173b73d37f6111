import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on } from "../lab/machine";
import { controlPlane, worker } from "../lab/topology";
import {
  coreOnly,
  expectNoChanges,
  failed,
  fetchFrom,
  get,
  impatient,
  kubectl,
  leftovers,
  startWebPod,
  succeeded,
  taintsOf,
  thorough,
  up,
  useLab,
} from "./harness";

useLab("--workers", "1", "--dual-stack", "--no-kube-proxy", "--ca", "rsa");

const w1 = worker(1);
const hosts = { W1: { address: w1.address, nodeIp: [w1.address, w1.address6] } };
const network = { plugin: "flannel", mtu: 1380 };
// The size of the connection table belongs to the machine, so a node cannot set it.
const kubeProxy = { config: { conntrack: { maxPerCore: 0 } } };

const working = { ...kubeProxy, image: imageNames.kubeProxy };

test("a node that lacks a CNI plugin is named, and gets no CNI configuration", thorough, async () => {
  await on(controlPlane, "mv /opt/cni/bin/bridge /root");
  const output = failed(await up({ hosts: {}, network, kubeProxy }));
  expect(output).toMatch(/cp1:\s+flannel: the node lacks the CNI plugin \/opt\/cni\/bin\/bridge/);
  expect(await on(controlPlane, "ls /etc/cni/net.d && mv /root/bridge /opt/cni/bin")).toBe("");
});

test("an image that cannot be pulled is named", thorough, async () => {
  const output = failed(await up({ hosts: {}, network, kubeProxy: { ...kubeProxy, image: "lab.invalid/absent:v1" } }));
  expect(output).toMatch(/cp1:\s+kube-proxy: image lab.invalid\/absent:v1 cannot be pulled/);
});

test.skipIf(coreOnly || existsSync("/sys/module/wireguard"))(
  "on a kernel without WireGuard, that back end fails with flanneld's reason",
  async () => {
    const output = failed(await up({ hosts: {}, network: { ...network, backend: "wireguard" }, kubeProxy: working }));
    expect(output).toContain("container kube-flannel exits with status 1");
    expect(output).toMatch(/could not create wireguard interface/i);
  },
);

test("a kube-proxy that is Ready but cannot write its rules fails the run", thorough, async () => {
  const output = failed(
    await up({ hosts, network, kubeProxy: { ...kubeProxy, image: imageNames.brokenKubeProxy }, rollout: impatient }),
  );
  expect(output).toContain("Traffic does not flow on 2 of the 2 nodes checked");
  expect(await taintsOf("w1")).toContain("weft/unverified");
});

test(
  "the corrected stack installs kube-proxy in nftables mode, and both IP versions cross between nodes",
  thorough,
  async () => {
    const settings = { hosts, network, kubeProxy: { ...working, mode: "nftables" } };
    succeeded(await up(settings));
    await kubectl("taint node cp1 node-role.kubernetes.io/control-plane-");
    const [addresses] = await Promise.all([startWebPod("w1"), startWebPod("cp1")]);
    expect(addresses).toEqual([expect.stringMatching(/^10\.244\./), expect.stringMatching(/^fd00:244:/)]);
    for (const address of addresses) expect(await fetchFrom("cp1", address)).toBe("w1");
    expect(await kubectl("exec web-w1 -- cat /sys/class/net/eth0/mtu")).toBe("1380\n");

    expect((await get("daemonset kube-proxy --namespace kube-system")).status.numberReady).toBe(2);

    expect(await on(w1, "curl --silent http://127.0.0.1:10249/proxyMode")).toBe("nftables");
    expect(await leftovers()).toEqual([]);
    await expectNoChanges(settings);
  },
);
