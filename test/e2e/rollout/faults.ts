import { existsSync } from "node:fs";
import { beforeAll, describe, expect, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { expectNoChanges, failed, get, kubectl, leftovers, succeeded, thorough, up } from "../harness";
import {
  allAtOnce,
  byNode,
  changed,
  cp1,
  images,
  nodes,
  onAll,
  stack,
  startWith,
  tagImage,
  uids,
  w1,
  w2,
} from "./agents";

const broken = () => changed({ kubeProxy: { image: imageNames.brokenKubeProxy } });

/** The run fails with these words, and no pod of either agent has been stopped. */
async function expectEarlyFailure(sections: Record<string, unknown>, words: RegExp) {
  const state = async () => [
    await uids("kube-proxy"),
    await uids("flannel"),
    (await get("daemonset kube-proxy --namespace kube-system")).spec,
  ];
  const before = await state();
  const output = failed(await up(sections));
  expect(output).toMatch(words);
  expect(output).toContain("No pod was stopped");
  expect([await state(), await leftovers()]).toEqual([before, []]);
}

export function faults() {
  // Each group below leaves this stack in place.
  beforeAll(() => startWith({ mode: "iptables" }, { mtu: 1400 }));

  describe("a kube-proxy that is Ready but cannot write its rules", () => {
    async function expectRollback() {
      const before = await uids("kube-proxy");
      const output = failed(await up(broken()));
      expect(output).toMatch(/w1:\s+a pod cannot reach a new Service[^]*The last lines of kube-proxy there:\s+\| /);
      expect(output).toContain("Restored the earlier kube-proxy on w1: traffic flows");
      expect(await uids("kube-proxy")).toMatchObject({ cp1: before.cp1, w2: before.w2 });
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.kubeProxy));
      expect(await leftovers()).toEqual([]);
    }

    test("is stopped at the canary and rolled back", expectRollback);
    test("fails in the same way again", thorough, expectRollback);

    test("leaves nothing for the reverted stack to do", async () => {
      await expectNoChanges(stack);
      const before = await uids("kube-proxy");
      succeeded(await up(stack));
      expect(await uids("kube-proxy")).toEqual(before);
    });

    test("stays on its node with onFailure pause, and spares an excluded one", thorough, async () => {
      const output = failed(
        await up({ ...broken(), rollout: { ...stack.rollout, onFailure: "pause", exclude: "w1" } }),
      );
      expect(output).toContain("The rollout is paused");
      expect(await images("kube-proxy")).toEqual({ ...onAll(imageNames.kubeProxy), w2: imageNames.brokenKubeProxy });
      succeeded(await up(stack));
      expect([await images("kube-proxy"), await leftovers()]).toEqual([onAll(imageNames.kubeProxy), []]);
    });
  });

  test("a crash loop on the last node alone rolls all nodes back, with their CNI files", async () => {
    const image = "ghcr.io/flannel-io/flannel:v0.28.99";
    await Promise.all([
      tagImage(w1, imageNames.flannel, image),
      tagImage(w2, imageNames.flannel, image),
      tagImage(cp1, imageNames.busybox, image),
    ]);
    await Promise.all(nodes.map((node) => on(node, "cp -a /opt/cni/bin /opt/cni/other && rm /opt/cni/other/flannel")));
    const state = async () => [
      await byNode("flannel", (pod) => pod.metadata.labels["controller-revision-hash"]),
      ...(await Promise.all(nodes.map((node) => on(node, "md5sum /etc/cni/net.d/* /opt/cni/*/*")))),
    ];
    const before = await state();
    const network = { version: "v0.28.99", mtu: 1300, cniBinDir: "/opt/cni/other" };
    const output = failed(await up(changed({ network, rollout: { waves: [2], maxUnavailable: 2 } })));
    expect(output).toMatch(/cp1:\s+flannel: .*flanneld.*no such file/);
    expect(output).toContain("Restored the earlier flannel and its CNI files on cp1, w1, w2: traffic flows");
    expect([await state(), await leftovers()]).toEqual([before, []]);
  });

  describe("before any pod is stopped", thorough, () => {
    test("an image that one node cannot pull fails the run", async () => {
      const image = "lab.invalid/kube-proxy:v1.34.3";
      await Promise.all([w1, w2].map((node) => tagImage(node, imageNames.kubeProxy, image)));
      await expectEarlyFailure(
        changed({ kubeProxy: { image } }),
        /cp1:\s+could not fetch the images: image lab.invalid\S+ cannot be pulled/,
      );
    });

    test.skipIf(existsSync("/proc/net/ip_vs"))("a kernel without IPVS fails the change to that mode", async () => {
      await expectEarlyFailure(
        changed({ kubeProxy: { mode: "ipvs" } }),
        /could not change to mode ipvs: the kernel lacks IPVS/,
      );
    });

    const probedIn = (namespace: string) => ({
      ...broken(),
      rollout: { probe: { ...stack.rollout.probe, namespace } },
    });

    test("a namespace that admits no pod fails it, and names the setting", async () => {
      await kubectl("create namespace closed");
      await kubectl("create quota none --namespace closed --hard pods=0");
      await expectEarlyFailure(
        probedIn("closed"),
        /blocked in namespace closed: .*quota.*\n.*weft:rollout\.probe\.namespace/,
      );
    });

    test("so does a default-deny policy; restricted Pod Security lets the probe in", async () => {
      await kubectl("create namespace guarded");
      await kubectl("label namespace guarded pod-security.kubernetes.io/enforce=restricted");
      await kubectl("create --filename -", {
        apiVersion: "networking.k8s.io/v1",
        kind: "NetworkPolicy",
        metadata: { namespace: "guarded", name: "default-deny" },
        spec: { podSelector: {}, policyTypes: ["Ingress"] },
      });
      // Flannel enforces no policy, so this does what a plugin that does would.
      const enforce = (verb: string) =>
        Promise.all(
          nodes.map((node) =>
            on(
              node,
              `iptables --${verb} FORWARD --protocol tcp --dport 8080:8082 --match conntrack --ctstate NEW --jump DROP`,
            ),
          ),
        );
      await enforce("insert");
      await expectEarlyFailure(
        probedIn("guarded"),
        /NetworkPolicy default-deny applies to its pods.\n.*weft:rollout\.probe\.namespace/,
      );
      await enforce("delete");
    });
  });

  describe("a broken network", thorough, () => {
    test("can be made by gating on readiness alone, which never says that traffic flows", async () => {
      const output = succeeded(await up({ ...broken(), rollout: { ...allAtOnce, gate: "readiness" } }));
      expect(output).toContain("Not checked: traffic after kube-proxy changes");
      expect(output).not.toContain("traffic flows");
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.brokenKubeProxy));
    });

    test("rolls back a canary that does not get better", async () => {
      const before = await uids("kube-proxy");
      const output = failed(
        await up(changed({ kubeProxy: { image: imageNames.brokenKubeProxy, extraArgs: { v: 1 } } })),
      );
      expect(output).toMatch(
        /cannot show that the change is good[^]*Restored the earlier kube-proxy on w1: no pass yet/,
      );
      expect(await uids("kube-proxy")).toMatchObject({ cp1: before.cp1, w2: before.w2 });
    });

    test("is repaired by a rollout", async () => {
      const output = succeeded(
        await up(changed({ kubeProxy: { image: imageNames.kubeProxy }, rollout: { maxUnavailable: 2 } })),
      );
      expect(output).toMatch(/checks already fail on (\w+, ){2}\w+;[^]*traffic flows \(3 of 3\)/);
      expect([await images("kube-proxy"), await leftovers()]).toEqual([onAll(imageNames.kubeProxy), []]);
    });
  });
}
