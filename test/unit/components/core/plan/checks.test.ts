import { describe, expect, test } from "vitest";
import { rangesInUse } from "../../../../../cluster/state/ranges-in-use";
import { afterInstall, check, daemonSet, facts, node, plan } from "../../../support/facts";

const hidden = { ranges: { pods: undefined, services: undefined, nodePrefixes: undefined } };
const using = (ranges: object) => ({ ranges: { ...facts().ranges, ...ranges } });

test.each<[string, object, object, string]>([
  ["a pod range that the cluster does not use", { podCidr: "10.200.0.0/16" }, {}, "The cluster uses 10.244.0.0/16"],
  ["a Service range that it does not use", { serviceCidr: "10.96.0.0/12" }, {}, "The cluster uses 10.96.0.0/16"],
  ["a block size that it does not use", { nodePrefix: 25 }, {}, "gives each node a /24"],
  [
    "a block size other than the nodes have",
    { podCidr: "10.244.0.0/16", nodePrefix: 25 },
    hidden,
    "gives each node a /24",
  ],
  ["more block sizes than ranges", { nodePrefix: [24, 64] }, {}, "more lengths than pod ranges"],
  [
    "a cluster whose own ranges overlap",
    {},
    using({ services: ["10.0.0.0/8"] }),
    "overlaps the Service range, 10.0.0.0/8",
  ],
  [
    "a node in the pod range",
    {},
    { nodes: [node("cp1", 1, { addresses: ["10.244.9.9"] })] },
    "holds the address of cp1 (10.244.9.9)",
  ],
  [
    "a node in the Service range",
    {},
    { nodes: [node("cp1", 1, { addresses: ["10.96.9.9"] })] },
    "holds the address of cp1 (10.96.9.9)",
  ],
  ["a pod range without the nodes' blocks", { podCidr: "10.200.0.0/16" }, hidden, "cp1 (10.244.1.0/24)"],
  [
    "a Service range without the API's Service",
    { podCidr: "10.244.0.0/16", serviceCidr: "10.100.0.0/16" },
    hidden,
    "at 10.96.0.1, is outside",
  ],
  ["a pod range that nobody names", {}, hidden, "does not show its pod range"],
  ["a pod range that is a variable", {}, using({ pods: ["$(POD_CIDR)"] }), "does not show its pod range"],
  ["nodes without blocks", {}, { nodes: [node("cp1", 1, { podCidrs: [] })] }, "--allocate-node-cidrs"],
  ["an old Kubernetes", {}, { version: "v1.21.14+vendor1" }, "1.22.0 or later"],
  ["Calico", {}, { daemonSets: [daemonSet("calico-system", "calico-node")] }, "Calico is already installed"],
  [
    "someone else's Flannel",
    {},
    { daemonSets: [daemonSet("kube-flannel", "kube-flannel-ds")] },
    "Weft cannot adopt DaemonSet kube-flannel/kube-flannel-ds: none of its containers runs flanneld",
  ],
  ["a network of no known kind", {}, { nodes: [node("cp1", 1, { health: "ready" })] }, "for they are Ready: cp1"],
])("refuses %s", (_, cluster, live, words) => {
  expect(check({ cluster }, facts(live)).refusal).toContain(words);
});

test("takes the ranges from the cluster, and counts the room left", () => {
  const cluster = facts({
    ...using({ pods: ["10.244.0.0/16", "FD00:244::/60"] }),
    nodes: [node("cp1", 1, { podCidrs: ["10.244.1.0/24", "fd00:244:0:1::/64"] })],
    version: "v1.22.0-eks-1",
  });
  expect(
    plan({ cluster: { podCidr: "fd00:244::/60,10.244.0.0/16", nodePrefix: [64, 24] } }, cluster).summary,
  ).toMatchObject({
    ranges: { pods: ["10.244.0.0/16", "fd00:244::/60"], services: ["10.96.0.0/16"] },
    capacity: { nodes: 1, nodesLeft: 15, podAddressesPerNode: 253 },
  });
});

test("names the checks that it cannot make", () => {
  const { problems, notices } = check({ cluster: { podCidr: "10.244.0.0/16" } }, facts(hidden));
  expect(problems).toEqual([]);
  expect(notices).toContain("Not checked: weft:cluster.podCidr against the control plane's own setting");
  expect(notices).toContain("Not checked: the Service range");
});

test("makes its own Flannel again after it was deleted, and with no record of it, refuses other settings", () => {
  const neverProbed = { ...afterInstall(plan({}), facts(), false), daemonSets: [] };
  const wiped = { ...afterInstall(plan({})), daemonSets: [], configMaps: [] };
  for (const cluster of [neverProbed, wiped]) expect(plan({}, cluster).plugin.install?.action).toBe("create");
  expect(check({ network: { plugin: "flannel", backend: "host-gw" } }, wiped).refusal).toContain(
    "ran with other settings",
  );
});

describe("the ranges in use", () => {
  const kubeadmConfig = {
    data: { ClusterConfiguration: "networking: {podSubnet: 10.1.0.0/16, serviceSubnet: 10.2.0.0/16}" },
  };
  const pod = (component: string, ...command: string[]) => ({
    metadata: { labels: { component } },
    spec: { containers: [{ name: "", command }] },
  });

  test("come from kubeadm's record where no pod shows them", () => {
    expect(rangesInUse({ controlPlanePods: [], kubeadmConfig, serviceCidr: undefined })).toEqual({
      pods: ["10.1.0.0/16"],
      services: ["10.2.0.0/16"],
    });
  });

  test("come from what runs, where that differs", () => {
    const controlPlanePods = [
      pod(
        "kube-controller-manager",
        "--cluster-cidr=10.9.0.0/16",
        "--cluster-cidr",
        "10.3.0.0/16,fd00::/56",
        "--node-cidr-mask-size-ipv4=26",
      ),
      pod("kube-apiserver", "--service-cluster-ip-range=10.4.0.0/16"),
    ];
    expect(rangesInUse({ controlPlanePods, kubeadmConfig, serviceCidr: undefined })).toEqual({
      pods: ["10.3.0.0/16", "fd00::/56"],
      services: ["10.4.0.0/16"],
      nodePrefixes: { 4: 26, 6: 64 },
    });
  });
});

test("a notice does not show the password in a URL", () => {
  const { notices } = check({ kubeProxy: { extraArgs: { master: "https://root:hunter2@api.example.com" } } });
  expect([notices.includes("api.example.com"), notices.includes("hunter2")]).toEqual([true, false]);
});
