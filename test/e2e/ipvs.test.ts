// Every change to and from IPVS, on a guest. kube-proxy runs there alone, so a rollout has that one node.
import { describe, expect, test } from "vitest";
import { imageNames } from "../lab/build/images";
import { on, reboot } from "../lab/machine";
import { devSettings, failed, get, kubectl, leftovers, succeeded, thorough, up, useLab } from "./harness";
import { createPodClient, expectServed, lossesDuring, outsider, podClient, startClient } from "./ipvs/clients";
import { acceptingLoss, expectOnly, patientJoin, patientRollout, slowly } from "./ipvs/guest";
import { w1 } from "./rollout/agents";
import { inTurn } from "./rotation";

describe("a node in ipvs mode", inTurn("ipvs"), () => {
  useLab("--vm", "w1", "--proxy-mode", "ipvs");

  /** Under emulation the probe takes minutes, so most changes are judged by the test's own client alone. */
  const stack = (kubeProxy: object, rollout: object = {}) => ({
    kubeProxy,
    join: patientJoin,
    rollout: { ...patientRollout, gate: "readiness", ...rollout },
  });
  const change = async (sections: Record<string, unknown>) => succeeded(await up(sections));
  /** All that kube-proxy takes, but `rr` and `sh`, which other scenarios use. */
  const schedulers = ["wrr", "lc", "wlc", "lblc", "lblcr", "dh", "sed", "nq", "mh"];
  const rarely = { ...slowly, ...thorough };

  test("a guest joins in ipvs mode", slowly, async () => {
    expect(await change(stack({}))).toContain("deprecated kube-proxy's ipvs mode");
    expect(await on(w1, "stat --file-system --format %T /sys/fs/cgroup")).toBe("cgroup2fs\n");
    await startClient();
    await expectOnly("ipvs");
  });

  test("a change to iptables that fails is rolled back, and no connection notices", rarely, async () => {
    const broken = await acceptingLoss(
      stack({ mode: "iptables", image: imageNames.brokenKubeProxy }, { probe: { timeout: "30s" } }),
    );
    const losses = await lossesDuring("ipvs → a broken iptables → ipvs", async () => {
      expect(failed(await up(broken))).toMatch(
        /has written no iptables rules[^]*Restored the earlier kube-proxy on w1/,
      );
    });
    await expectOnly("ipvs");
    expect(losses).toEqual([{ lost: 0, isBroken: false }]);
  });

  test("ipvs → iptables ends open connections once that is accepted, and spares others' rules", slowly, async () => {
    const others = "ipset create KUBE-SRC-OTHERS hash:ip && iptables --table nat --new-chain KUBE-ROUTER-OTHERS";
    await on(w1, others);
    const accepting = await acceptingLoss(stack({ mode: "iptables" }));
    expect(await lossesDuring("ipvs → iptables", () => change(accepting))).toMatchObject([{ isBroken: true }]);
    await on(w1, "ipset destroy KUBE-SRC-OTHERS && iptables --table nat --delete-chain KUBE-ROUTER-OTHERS");
    expect(await expectOnly("iptables")).toContain("FLANNEL-POSTRTG");
    expect(await leftovers()).toEqual([]);
  });

  /** A change of mode that also closes the NodePorts must be rolled back, and leave nothing of the new mode. */
  async function expectRolledBack(from: "iptables" | "ipvs", to: string) {
    const kubeProxy = { mode: to, config: { nodePortAddresses: ["192.0.2.0/24"] } };
    const closing = stack(kubeProxy, { gate: "traffic", probe: { timeout: "30s" } });
    const output = failed(await up(from === "ipvs" ? await acceptingLoss(closing) : closing));
    expect(output).toMatch(/cannot reach a NodePort on w1[^]*Restored the earlier kube-proxy on w1: traffic flows/);
    await expectServed();
    await expectOnly(from);
  }

  describe("further changes", rarely, () => {
    test("iptables → ipvs is rolled back if it fails", () => expectRolledBack("iptables", "ipvs"));

    test("iptables → ipvs loses nothing, and passes with a scheduler that hashes", async () => {
      const hashing = stack({ mode: "ipvs", config: { ipvs: { scheduler: "sh" } } }, { gate: "traffic" });
      expect(await lossesDuring("iptables → ipvs", () => change(hashing))).toEqual([{ lost: 0, isBroken: false }]);
      expect(await expectOnly("ipvs")).toMatch(/^TCP .* sh/m);
    });

    test("ipvs → nftables is rolled back if it fails", () => expectRolledBack("ipvs", "nftables"));

    test("ipvs → nftables with no drain breaks a pod's connection too", async () => {
      await createPodClient();
      const accepting = await acceptingLoss(stack({ mode: "nftables" }));
      const losses = await lossesDuring("ipvs → nftables", () => change(accepting), [outsider, podClient]);
      expect(losses).toMatchObject([{ isBroken: true }, { isBroken: true }]);
      await expectOnly("nftables");
    });

    test("nftables → ipvs keeps open connections", async () => {
      const losses = await lossesDuring("nftables → ipvs", () => change(stack({ mode: "ipvs" })), [
        outsider,
        podClient,
      ]);
      expect(losses).toMatchObject([{ isBroken: false }, { isBroken: false }]);
      await expectOnly("ipvs");
    });

    test("ipvs → nftables drains the node first, within its budget, and the pod loses nothing", async () => {
      await kubectl("create poddisruptionbudget client --selector app=client --min-available 1");
      const draining = (drainTimeout: string) => stack({ mode: "nftables" }, { drain: true, drainTimeout });
      expect(failed(await up(draining("10s")))).toMatch(
        /could not be drained[^]*disruption budget[^]*has been withdrawn/,
      );
      await expectOnly("ipvs");
      expect((await get("node w1")).spec.unschedulable).toBeUndefined();

      await kubectl("delete poddisruptionbudget client");
      const clients = [outsider, podClient];
      const losses = await lossesDuring("ipvs → nftables with a drain", () => change(draining("5m")), clients);
      expect(losses).toMatchObject([{ isBroken: true }, { lost: 0, isBroken: false }]);
      await expectOnly("nftables");
      expect((await get("pods --selector app=client")).items).toMatchObject([{ spec: { nodeName: "w2" } }]);
      await kubectl("delete deployment client");
      expect((await get("node w1")).spec.unschedulable).toBeUndefined();
    });

    test("the node comes back in that mode after a power cut", async () => {
      await on(w1, "sync");
      await reboot(w1);
      await expectServed();
      await expectOnly("nftables");
    });

    test("nftables → none leaves nothing, and ipvs comes back from there", async () => {
      await change(stack({ mode: "none", pluginReachesApi: true }));
      await expectOnly("none");
      await change(stack({ mode: "ipvs" }));
      await expectServed();
      await expectOnly("ipvs");
    });

    test("ipvs → none is rolled back while nothing else serves Services", async () => {
      const none = await acceptingLoss(stack({ mode: "none", pluginReachesApi: true }, { gate: "traffic" }));
      expect(failed(await up(none))).toContain("Restored the earlier kube-proxy on w1: traffic flows");
      await expectOnly("ipvs");
    });

    test("ipvs → none leaves nothing, and ipvs comes back from there and after a power cut", async () => {
      await change(await acceptingLoss(stack({ mode: "none", pluginReachesApi: true })));
      await expectOnly("none");
      await change(stack({ mode: "ipvs" }));
      await on(w1, "sync");
      await reboot(w1);
      await expectServed();
      await expectOnly("ipvs");
    });

    test.each(schedulers)("the probe passes with the scheduler %s", async (scheduler) => {
      const scheduling = stack({ mode: "ipvs", config: { ipvs: { scheduler } } }, { gate: "traffic" });
      expect(await change(scheduling)).toContain("w1: traffic flows");
      expect(await expectOnly("ipvs")).toMatch(new RegExp(`^TCP .* ${scheduler}\\b`, "m"));
    });

    test("a reset leaves nothing of IPVS", async () => {
      const hosts = { ...devSettings.hosts, w1: { ...devSettings.hosts.w1, state: "removed" } };
      await change({ ...stack({ mode: "ipvs" }), hosts });
      await expectOnly("none");
    });
  });
});
