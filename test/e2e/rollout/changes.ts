import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { versions } from "../../lab/versions";
import {
  expectNoChanges,
  failed,
  get,
  inLab,
  kubectl,
  leftovers,
  outputs,
  podIdentities,
  preview,
  pulumiCommand,
  succeeded,
  thorough,
  up,
} from "../harness";
import {
  allAtOnce,
  changed,
  countingUnavailable,
  cp1,
  images,
  keep,
  nodes,
  onAll,
  stack,
  startWith,
  uids,
  w1,
  w2,
} from "./agents";
import { lossesDuring, startClients, stopClients } from "./clients";

export function changes() {
  describe("in stages", () => {
    beforeAll(() => startWith({}));

    const older = () =>
      changed({ kubeProxy: { version: versions.olderKubeProxy }, rollout: { stopAfterWave: 1, canary: "w2" } });

    test("stopAfterWave 1 changes only the canary, and then the stack is at rest", async () => {
      succeeded(await up(older()));
      expect(await images("kube-proxy")).toEqual({ ...onAll(imageNames.kubeProxy), w2: imageNames.olderKubeProxy });
      expect((await outputs()).rollouts["kube-proxy"]).toEqual({
        complete: false,
        updated: ["w2"],
        pending: ["cp1", "w1"],
        skipped: [],
      });
      await expectNoChanges(older());
    });

    test("the rest follow, but for a node that is down; others' labels and cordons stay", async () => {
      await kubectl("cordon cp1");
      await on(w1, "systemctl stop kubelet");
      // What the controller would write a minute later.
      await kubectl(
        `patch node w1 --subresource status --patch {"status":{"conditions":[{"type":"Ready","status":"Unknown"}]}}`,
      );
      const [before, { metadata, spec }] = [await uids("kube-proxy"), await get("node cp1")];
      const output = succeeded(await up(older(), { env: { WEFT_STOP_AFTER_WAVE: "2" } }));
      expect(output).toContain("kube-proxy: skipped on w1 (it is down");
      expect(await uids("kube-proxy")).toEqual({ ...before, cp1: expect.not.stringContaining(before.cp1!) });
      expect((await outputs()).rollouts["kube-proxy"]).toEqual({
        complete: false,
        updated: ["cp1", "w2"],
        pending: [],
        skipped: ["w1"],
      });
      expect(await get("node cp1")).toMatchObject({ metadata: { labels: metadata.labels }, spec });
      await kubectl("uncordon cp1");
    });

    test("that node is due when it returns", async () => {
      await on(w1, "systemctl start kubelet");
      await kubectl("wait node/w1 --for condition=Ready --timeout 60s");
      const before = await uids("kube-proxy");
      expect(succeeded(await up(stack))).toContain("kube-proxy: catching up; restarts on 1 node");
      expect(await uids("kube-proxy")).toMatchObject({ cp1: before.cp1, w2: before.w2 });
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.olderKubeProxy));
      expect((await outputs()).rollouts["kube-proxy"].complete).toBe(true);
      expect(await leftovers()).toEqual([]);
    });
  });

  describe("under traffic", () => {
    beforeAll(() => startWith({ version: versions.olderKubeProxy }));
    beforeAll(startClients);
    afterAll(stopClients);

    test("a kube-proxy upgrade and a Flannel change lose nothing, one node at a time whatever --parallel is", async () => {
      keep({ kubeProxy: { version: versions.kubernetes }, network: { mtu: 1400 } });
      const before = await uids("flannel");
      const lost = await lossesDuring(
        `kube-proxy ${versions.olderKubeProxy} → ${versions.kubernetes}, then Flannel's MTU`,
        async () => {
          const run = () => inLab(pulumiCommand("up --yes --skip-preview --parallel 64", stack));
          const [[result, proxies], flannels] = await countingUnavailable("flannel", () =>
            countingUnavailable("kube-proxy", run),
          );
          expect(succeeded(result)).toContain("existing pods keep the old MTU");
          expect(result.output.match(/\w+: traffic flows \(\d of 3\)/g)?.slice(0, 2)).toEqual([
            "w1: traffic flows (1 of 3)",
            "w2: traffic flows (2 of 3)",
          ]);
          expect([proxies, flannels]).toEqual([1, 1]);
        },
      );
      expect(lost).toBe(0);
      stack.kubeProxy = {};
      expect(await images("kube-proxy")).toEqual(onAll(imageNames.kubeProxy));
      expect(Object.values(await uids("flannel")).filter((uid) => Object.values(before).includes(uid))).toEqual([]);
      expect(await on(w2, "cat /etc/cni/net.d/10-flannel.conflist")).toContain('"mtu": 1400');
      expect(await leftovers()).toEqual([]);
    });

    test("iptables → nftables clears the old rules, and nobody else's", thorough, async () => {
      await on(w1, "iptables --table nat --new-chain OTHERS && nft add table ip others");
      keep({ kubeProxy: { mode: "nftables" } });
      await lossesDuring("iptables → nftables", async () => {
        expect(succeeded(await up(changed({ rollout: { maxUnavailable: 2 } })))).toContain(
          "kube-proxy: mode iptables → nftables; restarts on 3 nodes, 1 first, then 2 at a time; new connections fail for about a second on each",
        );
      });
      for (const node of nodes) {
        expect(await on(node, "curl --silent http://127.0.0.1:10249/proxyMode")).toBe("nftables");
      }
      const rules = await on(w1, "iptables-save; nft list tables");
      expect(rules).not.toMatch(/KUBE-(SERVICES|SVC|SEP)/);
      for (const kept of [":OTHERS", "FLANNEL-POSTRTG", "KUBE-FIREWALL", "table ip others"]) {
        expect(rules).toContain(kept);
      }
    });

    test("a restart in nftables mode keeps the Services that were there", thorough, async () => {
      keep({ kubeProxy: { extraArgs: { v: 1 } } });
      const restart = async () => succeeded(await up(changed({ rollout: allAtOnce })));
      expect(await lossesDuring("a restart in nftables mode", restart)).toBe(0);
    });

    test("an image without /etc/protocols does not, and is stopped by the older Service alone", thorough, async () => {
      const output = failed(await up(changed({ kubeProxy: { image: imageNames.forgetfulKubeProxy } })));
      expect(output).toContain("a pod cannot reach an older Service");
      expect(output).not.toContain("cannot reach a new Service");
      expect(output).toContain("Restored the earlier kube-proxy on w1: traffic flows");
    });

    test("`kubeadm upgrade` leaves kube-proxy alone", async () => {
      const state = async () => [
        (await get("daemonset kube-proxy --namespace kube-system")).spec,
        await podIdentities(),
      ];
      const before = await state();
      await on(cp1, "kubeadm upgrade node phase addon kube-proxy");
      expect(await state()).toEqual(before);
    });

    test("the first settings lead back to the adopted template", thorough, async () => {
      stack.kubeProxy = { mode: "iptables" };
      succeeded(await up(changed({ rollout: allAtOnce })));
      const snapshot = JSON.parse(
        (await get("configmap weft-adopted-kube-proxy --namespace kube-system")).data["snapshot.json"],
      );
      expect((await get("daemonset kube-proxy --namespace kube-system")).spec.template).toEqual(
        snapshot.daemonSet.spec.template,
      );
      expect(await on(w1, "nft list tables")).not.toContain("kube-proxy");
      expect(await leftovers()).toEqual([]);
    });
  });

  describe("by hand", thorough, () => {
    beforeAll(() => startWith({ mode: "iptables" }, { mtu: 1400 }));

    test("an edited DaemonSet shows in a plain preview, and `up` restarts only the pod that started from the edit", async () => {
      const read = async () => (await get("daemonset kube-flannel-ds --namespace kube-flannel")).spec;
      const original = await read();
      await kubectl("set env daemonset/kube-flannel-ds --namespace kube-flannel EDITED=yes");
      await kubectl("delete pods --namespace kube-flannel --field-selector spec.nodeName=w2");
      await kubectl(
        "wait daemonset/kube-flannel-ds --namespace kube-flannel --for jsonpath={.status.updatedNumberScheduled}=1",
      );
      const before = await uids("flannel");
      const output = succeeded(await preview(stack));
      expect(output).toContain("DaemonSet kube-flannel/kube-flannel-ds has been edited by kubectl-set");
      expect(output).toMatch(/\d+ to update/);

      succeeded(await up(stack));
      expect(await read()).toEqual(original);
      expect(await uids("flannel")).toEqual({ ...before, w2: expect.not.stringContaining(before.w2!) });
    });
  });
}
