import { describe, expect, test } from "vitest";
import type { Facts } from "../../../../cluster/state/facts";
import { ClusterNetwork } from "../../../../components";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../components/core/config/section";
import { afterInstall, check, daemonSet, facts, node, plan } from "../../support/facts";
import { stack } from "../../support/hosts";
import { bareCluster, declared } from "../../support/program";

const external = (settings: object = {}, more: object = {}) => ({
  network: { plugin: "external", ...settings },
  ...more,
});
const running = (daemonSets = [daemonSet("kube-system", "cilium")], annotations = {}): Facts =>
  facts({ daemonSets, nodes: [node("cp1", 1, { health: "ready", annotations })] });
const worker = () => stack({ w1: { address: "192.0.2.9" } });

test.each([{ daemonSet: "cilium" }, { daemonSet: "a/b/c" }, { version: "1.16.0" }])("%j is refused", (settings) => {
  expect(parseSettings(stackSchema, external(settings)).problems).toMatchObject([
    { path: `weft:network.${Object.keys(settings)[0]}` },
  ]);
});

describe("the probe", () => {
  test("is all that a first run does", () => {
    const { agents, probe, summary } = plan(external(), running());
    expect([agents, probe.first?.foreign, summary.network]).toEqual([[], "external", { plugin: "external" }]);
  });

  test.each([
    ["traffic", "traffic", false],
    ["readiness", "traffic", true],
    ["readiness", "readiness", false],
  ])("of a node that has passed %s, with gate %s, is due: %s", (passed, gate, isDue) => {
    const cluster = running(undefined, { "weft/probed-external": passed });
    expect(plan(external({}, { rollout: { gate } }), cluster).probe.first !== undefined).toBe(isDue);
  });

  test("could not admit a worker if the plugin does not tolerate its taint, which is refused", () => {
    const cluster = running([daemonSet("kube-system", "cilium", {}, { tolerations: [] })]);
    expect(check(external(), cluster).problems).toEqual([]);
    expect(check(external({}, worker()), cluster).refusal).toContain("cilium does not tolerate the taint");
  });
});

describe("the plugin's DaemonSet", () => {
  const two = () => running([daemonSet("kube-system", "cilium"), daemonSet("kube-flannel", "kube-flannel-ds")]);

  test("is not guessed among several", () => {
    expect(check(external(), two()).notices).toContain("kube-system/cilium, kube-flannel/kube-flannel-ds. Name one");
    expect(check(external({ daemonSet: "kube-system/cilium" }), two()).notices).not.toContain("several");
  });

  test("may be misspelt, which is only a warning", () => {
    const { problems, notices } = check(external({ daemonSet: "kube-system/cillium" }), running());
    expect(problems).toEqual([]);
    expect(notices).toContain("Did you mean kube-system/cilium?");
  });

  test("may be absent, and workers join all the same", () => {
    const { plan: planned, problems, notices } = check(external({}, worker()));
    expect([problems, planned.hosts.joiningNodes.first]).toEqual([[], ["w1"]]);
    expect(notices).toContain("no pod network yet");
    expect(check(external(), running([])).notices).not.toContain("no pod network yet");
  });

  test("may be one that Weft installed, which is then left as it is", () => {
    const { plan: planned, problems, notices } = check(external(), afterInstall(plan({})));
    expect([problems, planned.agents]).toEqual([[], []]);
    expect(notices).toContain("flannel runs on as Weft installed it");
  });
});

test("the nodes get certificates for etcd if the stack asks", () => {
  const more = { ...stack({ cp1: { roles: "control-plane" } }), etcd: { endpoints: "https://192.0.2.1:2379" } };
  expect(plan(external({}, more), running()).hosts.certificates?.due.first).toEqual(["cp1"]);
});

test("ClusterNetwork declares no object for it, and probes after the joins", async () => {
  const { ssh } = await bareCluster();
  const args = { network: { plugin: "external" }, hosts: { w1: { address: "192.0.2.9" } }, ssh } as const;
  const { all, get } = await declared((opts) => new ClusterNetwork("weft", args, opts));
  expect(all.filter(({ type }) => type.startsWith("kubernetes:"))).toEqual([]);
  expect(get("weft-probe").inputs.create).toBeDefined();
  expect(get("weft-probe").before).toContainEqual(expect.stringContaining("w1"));
});
