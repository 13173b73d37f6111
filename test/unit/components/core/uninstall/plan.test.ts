import { describe, expect, test } from "vitest";
import type { Facts } from "../../../../../cluster/state/facts";
import type { NodeFacts } from "../../../../../cluster/state/nodes";
import { uninstallStatus } from "../../../../../cluster/uninstall/progress";
import type { UninstallRecord } from "../../../../../cluster/state/uninstall-record";
import { ClusterNetwork, Flannel } from "../../../../../components";
import { uninstallRecordOf } from "../../../../../components/core/uninstall/inventory";
import { afterInstall, check, daemonSet, facts, foreignKubeProxy, node, nodesUpTo, plan } from "../../../support/facts";
import { stack } from "../../../support/hosts";
import { bareCluster, declared, liveNode } from "../../../support/program";

const bare = facts({ nodes: nodesUpTo(3) });
const installed = (args: object = {}) => afterInstall(plan(args, bare), bare);
const removed = (plugin = "flannel", more: object = {}) => ({ network: { plugin, state: "removed", ...more } });
const begun = (network: object = {}) =>
  plan(removed("flannel", network), installed({ network: { plugin: "flannel", ...network } })).uninstall!.work!.removal;

function recording(removal: UninstallRecord, w2: Partial<NodeFacts> = {}): Facts {
  const data = { "removal.json": JSON.stringify(removal) };
  return facts({
    nodes: [...nodesUpTo(2), node("w2", 3, w2)],
    configMaps: [{ metadata: { namespace: "kube-system", name: "weft-uninstall" }, data }],
  });
}

const uncleaned = { annotations: { "weft/uncleaned": "flannel" } };
const onHosts = (w2: Partial<NodeFacts> = {}) => recording({ ...begun(), stage: "hosts" }, { ...uncleaned, ...w2 });

describe("an uninstall", () => {
  test.each(["flannel", "calico", "canal"])("of %s says what it costs, and is all that is due", (plugin) => {
    const { plan, problems, notices } = check(removed(plugin), installed({ network: { plugin } }));
    expect([problems, plan.agents, plan.probe]).toEqual([[], [], { first: undefined, batches: [] }]);
    expect(notices).toMatch(/cleaned off 3 nodes at once. Every pod loses its network.*This cannot be undone/);
    expect(notices.includes("its CRDs with your policies and pools")).toBe(plugin !== "flannel");
    expect(notices).not.toMatch(/installed on|probe:/);
    expect(plan.uninstall!.work).toMatchObject({ removal: { plugin, stage: "objects" }, check: expect.anything() });
    expect(plan.uninstall!.work!.removal.traces.join("\n")).not.toMatch(/portmap|loopback|KUBE-/);
  });

  test("of Contiv takes all its agents, its Secret and netctl, and asks for no SSH", () => {
    const args = { ...removed("contiv"), etcd: { endpoints: ["http://192.0.2.1:2379"] } };
    const cluster = facts({ nodes: [node("cp1", 1, { annotations: { "weft/probed-contiv": "1/2" } })] });
    const { plan, problems, notices } = check(args, cluster);
    const { agents, written, traces } = plan.uninstall!.work!.removal;
    expect([problems, agents]).toEqual([[], ["contiv-etcd-proxy", "contiv-ovs", "contiv-netmaster", "contiv"]]);
    expect(written).toContain("/api/v1/namespaces/kube-system/secrets/contiv-proxy-server-certs");
    expect(traces).toContain("path=/opt/contiv/bin/netctl");
    expect(notices).toContain("its data in etcd");
  });

  test("of an adopted plugin takes its ConfigMaps, but not those that it has only borrowed", () => {
    const path = (name: string) => `/api/v1/namespaces/kube-system/configmaps/${name}`;
    const names = ["calico-config", "kube-proxy", "kubernetes-services-endpoint"];
    const own = daemonSet(
      "kube-system",
      "calico-node",
      {},
      { volumes: names.map((name) => ({ configMap: { name } })) },
    );
    const agent = { ...plan({ network: { plugin: "calico" } }).plugin.agent, originals: names.map(path) };
    const { originals } = uninstallRecordOf("calico", [agent], [own, ...foreignKubeProxy().daemonSets]);
    expect(originals).toEqual([path("calico-config")]);
  });

  test("is due for what is left of a plugin whose DaemonSet was deleted", () => {
    expect(plan(removed(), { ...installed(), daemonSets: [] }).uninstall!.work).toBeDefined();
  });

  test("has nothing to do afterwards, and says so if something else networks the nodes", () => {
    expect(check(removed(), bare)).toMatchObject({ plan: { uninstall: { work: undefined } }, notices: "" });
    const ready = facts({ nodes: [node("cp1", 1, { health: "ready" })] });
    expect(check(removed(), ready).notices).toContain("nothing of it is Weft's to remove");
  });

  test("waits for the run that has no stopAfterWave", () => {
    const { plan: canary, notices } = check({ ...removed(), rollout: { stopAfterWave: 1 } }, installed());
    expect([canary.uninstall!.work, notices]).toEqual([undefined, expect.stringContaining("not removed in this run")]);
    expect(uninstallStatus(installed(), "flannel")).toMatchObject({ complete: false, pending: ["cp1", "w1", "w2"] });
  });

  test("lets a worker leave in the same run, cleared of the plugin", () => {
    const { hosts } = plan({ ...removed(), ...stack({ w1: { state: "removed" } }) }, installed());
    expect(hosts.batches[0]!.removal.resets[0]!.work!.script.args).toContain("link=flannel.1");
  });

  test("warns of a drain that comes after it", () => {
    const args = { ...removed(), ...stack({ w1: { state: "removed" } }) };
    expect(check(args, bare).notices).toContain("pods on w1 may stay Terminating");
    expect(check(args, installed()).notices).not.toContain("Terminating");
  });
});

describe("is refused", () => {
  const foreign = facts({ daemonSets: [daemonSet("kube-system", "cilium")] });
  const overNodes = { pools: { typo: { cidr: "192.0.0.0/16" } } };

  test.each<[string, () => object, () => Facts, string]>([
    ["for an external plugin", () => removed("external"), () => foreign, "Weft removes nothing of it"],
    ["for another plugin", () => removed("calico"), installed, "The cluster runs flannel"],
    ["for someone else's", removed, () => foreign, "kube-system/cilium runs a network that Weft has neither"],
    ["with another VNI", () => removed("flannel", { vni: 7 }), installed, "runs with vni unset, and the stack has 7"],
    ["with another folder", () => removed("flannel", { cniBinDir: "/usr/bin" }), installed, "cniBinDir"],
    [
      "with a range that holds the nodes",
      () => removed("calico", overNodes),
      () => installed({ network: { plugin: "calico" } }),
      "would take their own addresses from cp1, w1, w2",
    ],
    ["with excluded nodes", () => ({ ...removed(), rollout: { exclude: ["w1"] } }), installed, "cannot spare w1"],
    ["with a worker to join", () => ({ ...removed(), ...stack({ w9: {} }) }), installed, "w9 would join a cluster"],
    ["for another plugin than was begun with", () => removed("calico"), onHosts, "The removal of flannel"],
  ])("%s", (_, args, cluster, words) => {
    expect(check(args(), cluster()).refusal).toContain(words);
  });

  test("during a handover", () => {
    const handover = { unit: "flanneld" };
    const cluster = installed({ network: { plugin: "flannel", handover } });
    const nodes = [...cluster.nodes, node("w3", 4, { labels: { "weft/runs-flannel": "false" } })];
    expect(check(removed(), { ...cluster, nodes }).refusal).toContain("The old service still networks w3");
  });

  test("with a change to kube-proxy, unless that is gated on readiness", () => {
    const cluster = installed({ kubeProxy: {} });
    const args = { ...removed(), kubeProxy: { extraArgs: { v: 2 } } };
    expect(check({ ...removed(), kubeProxy: {} }, cluster).problems).toEqual([]);
    expect(check(args, cluster).refusal).toContain("no traffic can show that it works");
    expect(check({ ...args, rollout: { gate: "readiness" } }, cluster)).toMatchObject({
      problems: [],
      notices: expect.stringContaining("Not checked: traffic through kube-proxy"),
    });
  });
});

describe("an unfinished uninstall", () => {
  test("goes on with what ran, whatever the stack says now", () => {
    const { work } = plan(removed(), recording(begun({ vni: 7 }))).uninstall!;
    expect([work!.check, work!.clean.containers[0]!.command]).toEqual([
      undefined,
      expect.arrayContaining(["link=flannel.7"]),
    ]);
  });

  test.each<Partial<NodeFacts>>([{ health: "down" }, { healthMessage: "container runtime is down" }])(
    "names a node that runs no pods, and waits for it: %o",
    (trouble) => {
      const { plan: waiting, notices } = check(removed(), onHosts(trouble));
      expect([waiting.uninstall!.work, notices]).toEqual([undefined, expect.stringContaining("not cleaned off w2")]);
      expect(uninstallStatus(onHosts(trouble), "flannel")).toMatchObject({ complete: false, skipped: ["w2"] });
      expect(check(removed(), onHosts()).notices).toContain("the removal goes on, with w2 to clean");
    },
  );

  test("is closed once its last node is dead", () => {
    const { uninstall } = plan({ ...removed(), hosts: { w2: { state: "dead" } } }, onHosts({ health: "down" }));
    expect(uninstall!.work!.removal.stage).toBe("hosts");
  });

  test.each(["flannel", "calico", "external"])("keeps %s from being installed", (plugin) => {
    expect(check({ network: { plugin } }, onHosts()).refusal).toContain("cannot be undone, and is unfinished on w2");
  });
});

describe("the components", () => {
  const nodes = [
    { ...liveNode("cp1"), metadata: { name: "cp1", labels: {}, annotations: { "weft/probed-flannel": "1/2" } } },
  ];

  test("ClusterNetwork declares nothing of the plugin, and uninstalls it last", async () => {
    await bareCluster({ nodes });
    const args = { network: { plugin: "flannel", state: "removed" }, kubeProxy: {} } as const;
    const { all, get } = await declared((opts) => new ClusterNetwork("weft", args, opts));
    expect(all.filter(({ name }) => name.includes("flannel"))).toEqual([]);
    expect(get("weft-uninstall").inputs).toMatchObject({ create: expect.stringContaining(" uninstall") });
    expect(get("weft-uninstall").inputs.delete).toBeUndefined();
    expect(get("weft-uninstall").before).toEqual(expect.arrayContaining(["weft-kube-proxy", "weft-join-depart"]));
  });

  test("a plugin's own takes `state` too", async () => {
    await bareCluster({ nodes });
    const { get } = await declared((opts) => new Flannel("net", { state: "removed" }, opts));
    expect(get("net-uninstall").inputs.create).toContain(" uninstall");
  });
});
