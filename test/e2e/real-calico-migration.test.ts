// From real Calico and Canal to Cilium, and from Flannel to real Calico. Their images are in $WEFT_LAB_IMAGES.
import { beforeAll, describe, expect, test } from "vitest";
import { on } from "../lab/machine";
import { gateway } from "../lab/topology";
import { versions } from "../lab/versions";
import { manifest, manifestsFolder } from "../upstream/manifests";
import { importStack, installCalico } from "./adoption/scenario";
import { hasCalicoWithoutTypha } from "./calico/images";
import { useCiliumLab } from "./cilium/cluster";
import {
  expectNoChanges,
  failed,
  kubectl,
  names,
  preview,
  startWebPod,
  succeeded,
  taintsOf,
  up,
  useLab,
} from "./harness";
import { withoutLoss } from "./migration/load";
import { cilium, flannel, migrating, type Network, only, tracesOn } from "./migration/stacks";
import { admittedAt, expectAllPaths, startWorkload } from "./migration/workload";
import { cp1, nodes, w1, w2 } from "./rollout/agents";

const apply = async (stack: Record<string, unknown>) => succeeded(await up(stack));
const atOnce = { rollout: { waves: ["100%"], maxUnavailable: 2 } };

describe.skipIf(!hasCalicoWithoutTypha(versions.calico)).each(["calico", "canal"])("from %s to Cilium", (plugin) => {
  const old = { ...flannel, settings: { plugin, version: versions.calico } };
  const { stack, expectMoved } = migrating(old, cilium, { policies: "byPort" });

  useCiliumLab();
  beforeAll(async () => {
    await apply(only(old));
    await startWorkload();
  });

  test("a policy of Calico's own kind is named", async () => {
    const policy = { apiVersion: "crd.projectcalico.org/v1", kind: "GlobalNetworkPolicy", metadata: { name: "mine" } };
    await kubectl("create --filename -", { ...policy, spec: { selector: "has(nothing)" } });
    expect(failed(await preview(stack(0)))).toMatch(/stop holding.*GlobalNetworkPolicy mine/);
    await kubectl("delete globalnetworkpolicies mine");
  });

  test("one node moves, and the old plugin's policies stay exact for its pods", async () => {
    await withoutLoss(`${plugin}: Cilium's install, and w1 moves`, ["cp1", "w2"], () => apply(stack(1)));
    await expectMoved("w1");
    await expectAllPaths();
    expect(await admittedAt("w2")).toEqual(["peer@cp1 peers", "peer@w1 peers"]);
    expect(await admittedAt("w1")).not.toContainEqual(expect.stringContaining("closed"));
  });

  test("it goes back", async () => {
    await withoutLoss(`${plugin}: w1 goes back`, ["cp1", "w2"], () => apply(stack(0)));
    await expectMoved();
    await expectAllPaths();
  });

  test("all move, and finishing removes the old plugin", async () => {
    await apply(stack("100%", {}, { rollout: { maxUnavailable: 2 } }));
    await withoutLoss(`${plugin}: finishing`, ["w1", "w2"], () => apply(only(cilium)));
    for (const node of nodes) {
      expect([
        await tracesOn(node, "cali|canal|flannel|weft-migration|10\\.244\\."),
        await taintsOf(node.name),
      ]).toEqual(["", []]);
    }
    expect(await names("daemonsets --all-namespaces")).toEqual(["peer", "stranger", "cilium", "kube-proxy"]);
    await expectAllPaths();
    expect(await admittedAt("w1")).toEqual(["peer@cp1 peers", "peer@w2 peers"]);
    await expectNoChanges(only(cilium));
  });
});

describe.skipIf(!hasCalicoWithoutTypha(versions.calico) || !manifestsFolder)(
  "from upstream's calico-vxlan.yaml to Cilium",
  () => {
    let old: Network;
    const moving = () => migrating(old, cilium, { policies: "byPort" });

    useCiliumLab();
    beforeAll(async () => {
      for (const node of [w1, w2]) await on(node, await on(cp1, "kubeadm token create --print-join-command"));
      await installCalico(manifest(versions.calico, "calico-vxlan"), "calico-node", {});
      old = { ...flannel, settings: (await importStack()).stack.network };
      expect(old.settings).toMatchObject({ plugin: "calico", encapsulation: "vxlan-cross-subnet" });
      await apply(only(old));
      await startWorkload();
    });

    test("calico-node must first be told its interface", async () => {
      expect(failed(await preview(moving().stack(0)))).toContain("could take a link of cilium");
      old = { ...old, settings: { ...old.settings, interface: { canReach: gateway.address } } };
      await apply({ ...only(old), ...atOnce });
    });

    test("one node moves", async () => {
      await withoutLoss("adopted: Cilium's install, and w1 moves", ["cp1", "w2"], () => apply(moving().stack(1)));
      await moving().expectMoved("w1");
      await expectAllPaths();
      expect(await admittedAt("w2")).toEqual(["peer@cp1 peers", "peer@w1 peers"]);
    });

    test("all move, and finishing removes what the manifest had", async () => {
      await apply(moving().stack("100%", {}, atOnce));
      await withoutLoss("adopted: finishing", ["w1", "w2"], () => apply(only(cilium)));
      for (const node of nodes) expect(await tracesOn(node, "cali|bird|weft-migration|10\\.244\\.")).toBe("");
      expect((await names("daemonsets,deployments --all-namespaces")).filter((name) => /calico/.test(name))).toEqual(
        [],
      );
      await expectAllPaths();
      await expectNoChanges(only(cilium));
    });
  },
);

describe.skipIf(!hasCalicoWithoutTypha(versions.calico))("from Flannel to Calico", () => {
  const calico = { ...cilium, settings: { plugin: "calico", version: versions.calico } };
  const { stack, expectMoved } = migrating(flannel, calico, { policies: "exact" });

  useLab();
  beforeAll(async () => {
    await apply(only(flannel));
    await startWorkload();
  });

  test("one node moves, and its policies are exact at once", async () => {
    await withoutLoss("Calico's install, and w1 moves", ["cp1", "w2"], () => apply(stack(1)));
    await expectMoved("w1");
    await expectAllPaths();
    expect(await admittedAt("w1")).toEqual(["peer@cp1 peers", "peer@w2 peers"]);
  });

  test("all move, and finishing removes Flannel", async () => {
    await withoutLoss("the other nodes move", ["w1", "w1"], () => apply(stack("100%", {}, atOnce)));
    await expectAllPaths();
    await withoutLoss("finishing with Calico", ["w1", "w2"], () => apply(only(calico)));
    for (const node of nodes) expect(await tracesOn(node, "flannel|cni0|weft-migration|10\\.244\\.")).toBe("");
    await expectAllPaths();
    await startWebPod("w1");
    await expectNoChanges(only(calico));
  });
});
