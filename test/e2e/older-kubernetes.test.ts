import { describe, expect, test } from "vitest";
import { on } from "../lab/machine";
import { controlPlaneNode, worker } from "../lab/topology";
import { versions } from "../lab/versions";
import { devSettings, expectNoChanges, get, names, succeeded, thorough, up, useLab } from "./harness";

const endpoint = (apiEndpoint: string) => ({
  cluster: { ...devSettings.cluster, apiEndpoint },
  rollout: { waves: "100%", maxUnavailable: 2 },
});
const serverOfW1 = () => on(worker(1), "grep server: /etc/kubernetes/kubelet.conf");

describe(`Kubernetes ${versions.olderKubernetes}`, thorough, () => {
  useLab("--kubernetes", versions.olderKubernetes, "--control-planes", "2", "--ca", "rsa");

  test("workers join with v1beta3, at the stack's endpoint and not the published one", async () => {
    const { address } = controlPlaneNode(2);
    expect(succeeded(await up(endpoint(address)))).toContain("running kubeadm join (v1beta3)");
    const kubelets = (await get("nodes")).items.map(({ status }: any) => status.nodeInfo.kubeletVersion);
    expect(kubelets).toEqual(Array(4).fill(`v${versions.olderKubernetes}`));
    expect(await serverOfW1()).toContain(address);
  });

  test("one moves to a local balancer, and the other is removed", async () => {
    const stack = {
      ...endpoint("local"),
      hosts: { ...devSettings.hosts, w2: { ...devSettings.hosts.w2, state: "removed" } },
    };
    expect(succeeded(await up(stack))).toContain("deleted Node w2");
    expect([await serverOfW1(), await names("nodes")]).toEqual([
      expect.stringContaining("127.0.0.1"),
      ["cp1", "cp2", "w1"],
    ]);
    expect(await on(worker(2), "ctr --namespace k8s.io tasks list --quiet")).toBe("");
    await expectNoChanges(stack);
  });
});
