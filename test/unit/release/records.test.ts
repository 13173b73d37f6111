// Each file in records/ is a cluster as a release left it. Whatever the formats become, Weft must go on from these.
import { describe, expect, test } from "vitest";
import { globalRecordAmong } from "../../../cluster/state/global-objects";
import { hostRecordsAmong } from "../../../cluster/state/host-records";
import { journalAmong } from "../../../cluster/state/journal";
import { uninstallRecord } from "../../../cluster/state/uninstall-record";
import { changeShared } from "../../../cluster/steps/global";
import { ClusterNetwork } from "../../../components";
import { secondStack } from "../../../components/core/plan/ownership";
import { storedSnapshot } from "../../../components/core/plan/snapshot";
import type { AgentPlan } from "../../../components/core/rollout/plan";
import { declared } from "../support/program";
import { node, type Objects, readFixture, serveCluster, systemMap } from "./cluster";

/** `stored` reads a record without Weft. A reader may add to what that gives, but must lose none of it. */
async function clusterOf(name: string, changes: Objects = {}) {
  const objects: Objects = readFixture(`records/${name}.yaml`);
  const cluster = await serveCluster({ ...structuredClone(objects), ...changes });
  const dataOf = (configMap: string): Record<string, string> =>
    Object.entries(objects).find(([path]) => path.endsWith(`/configmaps/${configMap}`))![1].data;
  const stored = (configMap: string, key: string) => JSON.parse(dataOf(configMap)[key]!);
  return { ...cluster, dataOf, stored, configMaps: (await cluster.facts()).configMaps };
}

const network = (plugin: string, more: object = {}) => ({ network: { plugin, ...more } });
const proxy = (kubeProxy: object, rollout: object = {}) => ({ ...network("external"), kubeProxy, rollout });

/** What a run does to an agent's pods. */
const workOf = (plan: AgentPlan | undefined) =>
  Object.entries({ install: plan!.install, undo: plan!.undo, waves: plan!.waves.some(Boolean) }).flatMap(
    ([step, due]) => (due ? step : []),
  );

describe("a rollout's journal", () => {
  const nftables = { mode: "nftables" };

  test.each(["journal-midway", "journal-handover", "journal-behind"])("opens whole: %s", async (name) => {
    const { configMaps, stored } = await clusterOf(name);
    expect(journalAmong(configMaps, "kube-proxy")).toMatchObject(stored("weft-rollout-kube-proxy", "journal.json"));
  });

  describe("with a node in flight", () => {
    test("keeps what failed before the change", async () => {
      const { configMaps } = await clusterOf("journal-midway");
      expect(journalAmong(configMaps, "kube-proxy").rollout?.baselines).toMatchObject([
        { node: "cp1", failed: ["start"] },
        { node: "w1", failed: [] },
        { node: "w2", failed: ["dns"] },
        { node: "w3", failed: ["pod/4", "service/4", "api/4"] },
      ]);
    });

    test("goes on, without the node that has passed", async () => {
      const { kubeProxy, notices } = await (await clusterOf("journal-midway")).plan(proxy(nftables));
      expect(workOf(kubeProxy)).toEqual(["waves"]);
      expect(notices).toContain("kube-proxy: the rollout goes on; restarts on 3 nodes");
    });

    test("settles that node even if the stack stops after the canary", async () => {
      const { plan } = await clusterOf("journal-midway");
      expect(workOf((await plan(proxy(nftables, { stopAfterWave: 1 }))).kubeProxy)).toEqual(["waves"]);
    });

    test("does not pass that node by if it is down", async () => {
      const { plan } = await clusterOf("journal-midway", node("w2", 3, "Unknown"));
      expect((await plan(proxy(nftables))).notices).toContain("w2 went down in the middle of the change");
    });

    test("is rolled back on both touched nodes if the stack is reverted", async () => {
      const { kubeProxy, notices } = await (await clusterOf("journal-midway")).plan(proxy({}));
      expect(workOf(kubeProxy)).toEqual(["undo"]);
      expect(notices).toContain("rolled back; restarts on w1, w2");
    });
  });

  describe("of a handover", () => {
    const handover = { handover: { unit: "kube-proxy" } };

    test("rests where it was stopped, and then goes on with the other nodes", async () => {
      const { plan } = await clusterOf("journal-handover");
      expect(workOf((await plan(proxy(handover, { stopAfterWave: 1 }))).kubeProxy)).toEqual([]);
      const { kubeProxy, notices } = await plan(proxy(handover));
      expect(workOf(kubeProxy)).toEqual(["waves"]);
      expect(notices).toContain("the rollout goes on; takes over from kube-proxy.service on 2 nodes");
    });

    test("is rolled back if the stack drops kube-proxy", async () => {
      const { kubeProxyUndo, notices } = await (await clusterOf("journal-handover")).plan(network("external"));
      expect(kubeProxyUndo).toMatchObject({ agent: "kube-proxy" });
      expect(notices).toContain("rolled back; restarts on w1.");
    });
  });

  test("with only a node that is behind waits for that node, and then changes no other", async () => {
    const waiting = await (await clusterOf("journal-behind")).plan(proxy(nftables));
    expect([workOf(waiting.kubeProxy), waiting.notices]).toEqual([[], expect.stringContaining("skipped on w2")]);
    const { kubeProxy, notices } = await (await clusterOf("journal-behind", node("w2", 3))).plan(proxy(nftables));
    expect([workOf(kubeProxy), notices]).toEqual([
      ["waves"],
      expect.stringContaining("catching up; restarts on 1 node"),
    ]);
  });
});

describe("weft-hosts", () => {
  const hosts = { w1: { rejoin: 1 }, w2: { state: "removed" }, w3: {}, w4: {}, w5: {}, w6: {} };
  const resetsOf = (resets: readonly { name: string; work: unknown }[]) =>
    Object.fromEntries(resets.map(({ name, work }) => [name, work ? "due" : "done"]));

  test("opens whole", async () => {
    const { configMaps, stored } = await clusterOf("hosts");
    const records = Object.keys(hosts).map((name) => [name, stored("weft-hosts", name)]);
    expect(Object.fromEntries(hostRecordsAmong(configMaps))).toMatchObject(Object.fromEntries(records));
  });

  test("resets no host again, and puts the joins that failed last", async () => {
    const { plan, ssh } = await clusterOf("hosts");
    const { joiningNodes, batches } = (await plan({ ...network("external"), hosts, ssh })).hosts;
    const { removal } = batches[0]!;
    expect(joiningNodes).toEqual({ first: ["w6"], late: ["w3", "w5"] });
    expect([resetsOf(removal.resets), removal.drain]).toEqual([{ w1: "done", w2: "done" }, undefined]);
  });

  test("resets a host for a new rejoin value", async () => {
    const { plan, ssh } = await clusterOf("hosts");
    const { batches } = (await plan({ ...network("external"), hosts: { ...hosts, w1: { rejoin: 2 } }, ssh })).hosts;
    expect(resetsOf(batches.flatMap(({ removal }) => removal.resets))).toEqual({ w1: "due", w2: "done" });
  });
});

describe("weft-owners", () => {
  test("lets its stack run without a new claim", async () => {
    const { stored } = await clusterOf("owners");
    const stackId = stored("weft-owners", "network").id;
    const pin = JSON.stringify({ clusterUid: "cluster-1", server: "https://192.0.2.1:6443", stackId });
    const program = (opts: object) => new ClusterNetwork("weft", { network: { plugin: "external" } }, opts);
    expect((await declared(program, { pin })).get("weft-claim").opts.ignoreChanges).toContain("stdin");
  });

  test.each(["network", "kubeProxy", "hosts"] as const)("keeps another stack away from %s", async (part) => {
    const facts = await (await clusterOf("owners")).facts();
    expect(secondStack({ id: "other", stack: "weft/prod" }, [part], facts)?.reason).toContain(
      "Another stack, weft/prod",
    );
  });
});

describe("the record of a cluster-wide change that is under way", () => {
  test("opens whole", async () => {
    const { configMaps, stored } = await clusterOf("shared-undo");
    expect(globalRecordAmong(configMaps, "calico")).toMatchObject(stored("weft-shared-calico", "shared.json"));
  });

  test("is rolled back when the stack is reverted, and no pod restarts", async () => {
    const { plan, context, objects, facts, stored } = await clusterOf("shared-undo");
    const pool = () => objects.get("/apis/crd.projectcalico.org/v1/ippools/default-ipv4-ippool").spec;
    expect(pool().natOutgoing).toBe(false);
    const { plugin } = await plan(network("calico"));
    expect(workOf(plugin)).toEqual([]);

    await changeShared(context, plugin.globals.before!);
    expect(pool().natOutgoing).toBe(true);
    const { metadata, data } = objects.get(systemMap("weft-shared-calico"));
    // A real server adds the namespace.
    objects.set(systemMap("weft-shared-calico"), { metadata: { ...metadata, namespace: "kube-system" }, data });
    const { held, undo } = globalRecordAmong((await facts()).configMaps, "calico");
    expect([held, undo]).toMatchObject([stored("weft-shared-calico", "shared.json").held, undefined]);
    expect((await plan(network("calico"))).plugin.globals.before).toBeUndefined();
  });
});

describe("weft-uninstall", () => {
  const removed = network("flannel", { state: "removed" });

  test.each(["uninstall-objects", "uninstall-hosts"])("opens whole, and lets no plugin in: %s", async (name) => {
    const { configMaps, stored, plan } = await clusterOf(name);
    expect(uninstallRecord.findIn(configMaps)).toMatchObject(stored("weft-uninstall", "removal.json"));
    await expect(plan(network("flannel"))).rejects.toThrow("cannot be undone");
  });

  test("goes on with an adopted plugin's objects, though its DaemonSet is gone", async () => {
    const { plan, stored } = await clusterOf("uninstall-objects");
    const { work } = (await plan(removed)).uninstall!;
    expect([work?.removal, work?.check]).toMatchObject([stored("weft-uninstall", "removal.json"), undefined]);
  });

  test("waits for the node that is down, and then cleans it of what ran there", async () => {
    const { plan, objects } = await clusterOf("uninstall-hosts");
    expect((await plan(removed)).uninstall!.work).toBeUndefined();
    objects.get("/api/v1/nodes/w2").status.conditions[0].status = "False";
    const { uninstall, notices } = await plan(removed);
    expect(notices).toContain("the removal goes on, with w2 to clean");
    expect(uninstall!.work!.clean.containers[0]!.command).toContain("link=flannel.7");
  });
});

describe("the snapshot of an adoption", () => {
  const changed = { ...network("flannel", { mtu: 1400 }), kubeProxy: { mode: "nftables" } };

  test.each([
    ["flannel", "adopted-flannel", "weft-adopted-kube-flannel-ds", changed],
    ["kube-proxy", "adopted-flannel", "weft-adopted-kube-proxy", changed],
    ["calico", "adopted-calico", "weft-adopted-calico-node", network("calico")],
  ])("of %s opens whole, stays as it is, and restarts nothing", async (agent, name, configMap, stack) => {
    const { facts, stored, dataOf, plan } = await clusterOf(name);
    expect(storedSnapshot(agent, await facts())).toMatchObject(stored(configMap, "snapshot.json"));
    const planned = (await plan(stack)).agents.find((each) => each.agent.name === agent)!;
    expect(planned.agent.objects.snapshot).toMatchObject({ metadata: { name: configMap }, data: dataOf(configMap) });
    expect([workOf(planned), planned.globals.before, planned.globals.after]).toEqual([[], undefined, undefined]);
  });

  test("gives the adopted template back when the stack drops its setting", async () => {
    const { plan, stored } = await clusterOf("adopted-flannel");
    const { plugin } = await plan({ ...changed, ...network("flannel") });
    const { daemonSet } = stored("weft-adopted-kube-flannel-ds", "snapshot.json");
    expect([workOf(plugin), plugin.agent.daemonSet.spec?.template]).toEqual([["waves"], daemonSet.spec.template]);
  });
});
