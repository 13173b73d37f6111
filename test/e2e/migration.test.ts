// One cluster moves from Flannel to Cilium and then back to Flannel, under load.
import { beforeAll, describe, expect, test } from "vitest";
import { on, reboot } from "../lab/machine";
import { useCiliumLab } from "./cilium/cluster";
import {
  coreOnly,
  devSettings,
  expectNoChanges,
  failed,
  get,
  kubectl,
  names,
  outputs,
  preview,
  succeeded,
  thorough,
  up,
} from "./harness";
import { weft } from "./looking/weft";
import { withoutLoss } from "./migration/load";
import { cilium, flannel, killContainer, migrating, only, tracesOn } from "./migration/stacks";
import { admittedAt, expectAllPaths, rangesByNode, startWorkload } from "./migration/workload";
import { cp1, nodes, w1, w2 } from "./rollout/agents";
import { inTurn } from "./rotation";

const pace = coreOnly ? { rollout: { waves: ["100%"], maxUnavailable: "100%" } } : {};
const apply = async (stack: Record<string, unknown>) => succeeded(await up({ ...stack, ...pace }));
const workloadPods = () => kubectl("get pods --selector app --output jsonpath={..metadata.uid}");
const proxyRange = async () => {
  const { volumes } = (await get("daemonset kube-proxy --namespace kube-system")).spec.template.spec;
  const { name } = volumes.find(({ configMap }: any) => configMap).configMap;
  return /clusterCIDR: (\S+)/.exec(
    Object.values((await get(`configmap ${name} --namespace kube-system`)).data).join(),
  )?.[1];
};

describe("a migration", inTurn("a migration"), () => {
  useCiliumLab();
  beforeAll(async () => {
    succeeded(await up(only(flannel)));
    await startWorkload();
    // As on RHEL.
    for (const node of nodes) await on(node, "echo 1 >/proc/sys/net/ipv4/conf/flannel.1/rp_filter");
  });

  describe("from Flannel to Cilium", () => {
    const { stack, expectMoved } = migrating(flannel, cilium, { policies: "byPort" });

    test("with no node, Cilium is installed and proven, and no pod moves", thorough, async () => {
      expect(failed(await preview(stack(0, { policies: undefined })))).toMatch(/for the first time.*default\/peers/);
      const pods = await workloadPods();
      const output = await withoutLoss("Cilium's install", ["cp1", "w2"], () => apply(stack(0)));
      expect(output).toContain("cilium carries traffic on cp1, w1, w2");
      await expectMoved();
      expect(await workloadPods()).toBe(pods);
      expect(await on(w1, "ip route show root 10.245.0.0/16")).toMatch(/cilium_host .*mtu 1450/);
    });

    test("one node moves, and all paths work between the two plugins", async () => {
      await withoutLoss("w1 moves", ["cp1", "w2"], () => apply(stack(1)));
      await expectMoved("w1");
      await expectAllPaths();
      await expectNoChanges({ ...stack(1), ...pace });
      expect(await on(w1, "ls /var/lib/cni/networks/cbr0")).not.toMatch(/^10\./m);
    });

    test("all paths outlast a reboot on either side, and a restart of either agent", thorough, async () => {
      for (const node of [w1, w2]) {
        // A lab node keeps its network namespace when it reboots.
        await on(node, "systemctl stop kubelet");
        await killContainer(node, "script");
        await on(node, "nft delete table ip weft-migration");
        await reboot(node);
      }
      await expectAllPaths(180);
      await kubectl("delete pods --all-namespaces --selector app=flannel");
      await kubectl("delete pods --all-namespaces --selector k8s-app=cilium");
      for (const [namespace, selector] of [
        ["kube-flannel", "app=flannel"],
        ["kube-system", "k8s-app=cilium"],
      ]) {
        await kubectl(`wait pods --namespace ${namespace} --selector ${selector} --for condition=Ready --timeout 180s`);
      }
      await expectAllPaths();
      await expectMoved("w1");
    });

    test("pods with no controller block their node, and someone else's cordon stays", thorough, async () => {
      await kubectl("cordon w2");
      const output = await withoutLoss("w2 moves", ["cp1", "w1"], () => apply(stack("100%")));
      expect(output).toContain("cp1: default/client has no controller");
      expect((await outputs()).rollouts.migration).toMatchObject({ complete: false, pending: ["cp1"] });
      await expectMoved("w1", "w2");
      expect((await get("node w2")).spec.unschedulable).toBe(true);
      await kubectl("uncordon w2");
    });

    test("a policy is exact among Cilium's pods, and goes by port for Flannel's", thorough, async () => {
      expect(await admittedAt("w1")).toEqual(["peer@cp1 peers", "peer@w2 peers", "stranger@cp1 peers"]);
    });

    test("`weft status` and `weft check` know both sides", thorough, async () => {
      expect(await weft("incomplete", "status")).toMatch(
        /flannel +cp1\n +cilium +w1, w2\n +\d+ pods on flannel's addresses: .*default\/peer/,
      );
      expect(await weft("healthy", "check")).toMatch(/Also passed: .*policy/s);
    });

    test("a node goes back", thorough, async () => {
      await withoutLoss("w2 goes back", ["w1", "cp1"], () => apply(stack(["w1"])));
      await expectMoved("w1");
      await expectAllPaths();
      expect(await on(w2, "ip -o link")).not.toMatch(/lxc[\da-f]{12}/);
    });

    test("finishing is refused until all nodes have moved", async () => {
      expect(failed(await preview(only(cilium)))).toContain("still on flannel");
      await withoutLoss("the other nodes move", ["w1", "w1"], () => apply(stack("100%")));
      await expectMoved("cp1", "w1", "w2");
    });

    test("finishing removes Flannel, and leaves an ordinary stack", async () => {
      const output = await withoutLoss("finishing", ["w1", "w2"], () => apply(only(cilium)));
      expect(output).toContain("finishing cannot be undone");
      for (const node of nodes) expect(await tracesOn(node, "flannel|cni0|weft-migration|10\\.244\\.")).toBe("");
      expect(await names("daemonsets --all-namespaces")).toEqual(["peer", "stranger", "cilium", "kube-proxy"]);
      expect(await names("ciliumnetworkpolicies,ciliumclusterwidenetworkpolicies --all-namespaces")).toEqual([]);
      expect(await proxyRange()).toBe(cilium.podCidr);
      await expectAllPaths();
      expect(await admittedAt("w1")).toEqual(["peer@cp1 peers", "peer@w2 peers"]);
      await expectNoChanges({ ...only(cilium), ...pace });
    });

    test("afterwards the controller manager restarts, and a worker joins", thorough, async () => {
      expect(await killContainer(cp1, "kube-controller-manager")).not.toBe("");
      const hosts = { ...devSettings.hosts, w2: { ...devSettings.hosts.w2, rejoin: 1 } };
      expect(await apply({ ...only(cilium), hosts })).toContain("traffic flows on w2");
      // Only a controller manager that runs gives a new Node its block.
      expect((await get("node w2")).spec.podCIDR).toMatch(/^10\.244\./);
      await expectAllPaths(60);
      expect((await rangesByNode([flannel.podCidr, cilium.podCidr])).w2).toBe(cilium.podCidr);
    });
  });

  describe("from Cilium back to Flannel", () => {
    const { stack, expectMoved } = migrating(cilium, flannel, { policies: "open", dropPolicies: true });

    test("one node moves, once the stack accepts that policies end", async () => {
      expect(failed(await preview(stack(1, { dropPolicies: false })))).toMatch(/stop holding.*default\/peers/);
      await withoutLoss("Flannel's install, and w1 moves", ["cp1", "w2"], () => apply(stack(1)));
      await expectMoved("w1");
      await expectAllPaths();
      const fromW1 = ["peer@w1 closed", "peer@w1 peers", "stranger@w1 closed", "stranger@w1 peers"];
      expect(await admittedAt("w2")).toEqual(["peer@cp1 peers", ...fromW1]);
    });

    test("the others follow, and finishing removes Cilium", async () => {
      await withoutLoss("the other nodes move", ["w1", "w1"], () => apply(stack("100%")));
      await withoutLoss("finishing", ["w1", "w2"], () => apply(only(flannel)));
      for (const node of nodes) expect(await tracesOn(node, "cilium|lxc|weft-migration|10\\.245\\.")).toBe("");
      expect(await proxyRange()).toBe(flannel.podCidr);
      await expectAllPaths();
      await expectNoChanges({ ...only(flannel), ...pace });
    });
  });
});
