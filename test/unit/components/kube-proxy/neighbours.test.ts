import { expect, test } from "vitest";
import { afterInstall, check, daemonSet, plan } from "../../support/facts";

const dnsCache = (addresses: string) => ({
  image: "registry.k8s.io/dns/k8s-dns-node-cache:1.25.0",
  args: ["-localip", addresses, "-conf", "/etc/Corefile"],
});
const speaker = { image: "mirror.example.com/metallb/speaker:v0.14.9" };
const kubeVip = (...on: string[]) => ({
  image: "ghcr.io/kube-vip/kube-vip:v1.0.0",
  env: on.map((name) => ({ name, value: "true" })),
});
const keepalived = { image: "example.com/keepalived:2" };

function checked(container: object, from: string, kubeProxy: object) {
  const cluster = afterInstall(plan({ kubeProxy: { mode: from } }));
  const daemonSets = [...cluster.daemonSets, daemonSet("addons", "neighbour", container)];
  return check({ kubeProxy, rollout: { drain: true } }, { ...cluster, daemonSets });
}

test.each([
  [dnsCache("169.254.25.10"), "ipvs", "nftables", "NodeLocal DNSCache (DaemonSet addons/neighbour) needs no change"],
  [dnsCache("169.254.25.10"), "iptables", "ipvs", "needs no change"],
  [dnsCache("169.254.20.10,10.96.0.10"), "iptables", "nftables", "needs no change"],
  [speaker, "ipvs", "nftables", "MetalLB (DaemonSet addons/neighbour) needs no change; only ipvs mode needs strictARP"],
  [kubeVip("lb_enable"), "nftables", "iptables", "kube-vip (DaemonSet addons/neighbour) needs no change"],
  [kubeVip("vip_arp"), "iptables", "ipvs", "needs no change"],
  [keepalived, "ipvs", "iptables", "needs no change if it only holds addresses"],
])("%j bears the change from %s to %s", (container, from, mode, words) => {
  const { problems, notices } = checked(container, from, { mode });
  expect(problems).toEqual([]);
  expect(notices).toContain(words);
});

test.each([
  [dnsCache("169.254.20.10,10.96.0.10"), "iptables", "ipvs", "the DNS Service's address 10.96.0.10"],
  [speaker, "iptables", "ipvs", "every node would answer ARP requests"],
  [kubeVip("svc_enable", "vip_arp"), "nftables", "ipvs", "every node would answer ARP requests"],
  [kubeVip("lb_enable"), "ipvs", "iptables", "would delete its virtual server"],
  [kubeVip("lb_enable"), "iptables", "nftables", "would delete its virtual server"],
])("%j would break from %s to %s", (container, from, mode, words) => {
  expect(checked(container, from, { mode }).problems).toMatchObject([{ reason: expect.stringContaining(words) }]);
});

test("strictARP is all that MetalLB needs of ipvs mode", () => {
  expect(checked(speaker, "iptables", { mode: "ipvs", config: { ipvs: { strictARP: true } } }).problems).toEqual([]);
});

test("nothing is said of a neighbour while the mode stays", () => {
  const { problems, notices } = checked(kubeVip("lb_enable"), "ipvs", { version: "v1.34.1" });
  expect([problems, notices.includes("kube-vip")]).toEqual([[], false]);
});

test("a static pod counts once, however many nodes have it", () => {
  const staticPods = ["cp1", "cp2"].map((nodeName) => ({
    metadata: { name: `kube-vip-${nodeName}` },
    spec: { nodeName, containers: [{ name: "kube-vip", ...kubeVip() }] },
  }));
  const cluster = { ...afterInstall(plan({ kubeProxy: {} })), staticPods };
  const { notices } = check({ kubeProxy: { mode: "nftables" } }, cluster);
  expect(notices.match(/kube-vip \(.*?\)/g)).toEqual(["kube-vip (static pod kube-vip)"]);
});
