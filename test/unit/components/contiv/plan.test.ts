import { describe, expect, test } from "vitest";
import { createPlanContext } from "../../../../components/core/plan/context";
import { stackSchema } from "../../../../components/cluster-network/settings";
import type { ContivPlan } from "../../../../components/contiv/plan";
import { withMachinesAlone } from "../../../../components/core/plan/machines";
import { altered } from "../../support/calico";
import {
  afterRun,
  answers,
  bare,
  bridged,
  checked,
  type Cluster,
  contiv,
  controlPlanes,
  infraNet,
  planned,
  showing,
  stepsOf,
} from "../../support/contiv";
import { daemonSet, node } from "../../support/facts";

const agents = ["contiv-etcd-proxy", "contiv-ovs", "contiv-netmaster", "contiv"];
const blue = { tenants: { blue: { web: { subnet: "10.10.0.0/16" } } } };
const withoutSsh = { hosts: {}, ssh: {} };

describe("the first run", () => {
  test("checks the nodes, and creates everything", () => {
    const { plugin, plan } = checked(contiv());
    expect(stepsOf(plugin)).toEqual(["check", "secret", "netctl", ...agents.map((name) => `create ${name}`)]);
    expect(plan.probe.first).toBeDefined();
    expect(plan.summary.network).toEqual({ plugin: "contiv", version: "1.2.1" });
  });

  test("pulls the auth proxy only on the control planes, and leaves out a node that is down", () => {
    const { check } = planned(contiv(), altered(bare(), "cp2", { health: "down" }));
    expect(check?.nodes).toEqual(["cp1", "w1"]);
    expect(check?.images).toEqual([
      { image: "docker.io/contiv/netplugin:1.2.1" },
      { image: "docker.io/contiv/auth_proxy:1.2.1", nodes: ["cp1"] },
      { image: expect.stringContaining("haproxy") },
    ]);
  });

  test.each([
    "Contiv is legacy",
    "no NetworkPolicy",
    "no login on port 9999",
    "their names as passwords",
    "reaches etcd in clear text",
    "Not checked: that etcd serves the v2 API",
    "Not checked: Contiv's mode and networks",
  ])("says: %s", (words) => {
    expect(checked(contiv()).notices).toContain(words);
  });

  test("names the nodes that have another runtime than Docker", () => {
    const docker = altered(bare(), "cp1", { containerRuntime: "docker://24.0.9" });
    const cluster = altered(docker, "w1", { containerRuntime: "containerd://1.7.27" });
    expect(checked(contiv(), cluster).notices).toContain("These have another runtime: w1.");
  });

  const beside = (name: string) => ({ daemonSets: [daemonSet("kube-system", name)] });
  test.each<[object, Partial<Cluster>, string]>([
    [{ etcd: undefined }, {}, "an etcd that serves the v2 API"],
    [{ etcd: { endpoints: "http://192.0.2.1:2379", prefix: "/own" } }, {}, "always /contiv.io"],
    [{ hosts: {} }, { nodes: [node("w1", 3)] }, "no Node is one"],
    [{}, beside("calico-node"), "Calico is already installed"],
    [{}, beside("contiv-netplugin"), "Contiv is already installed, and not by Weft"],
    [{}, beside("contiv-netmaster"), "kube-system/contiv-netmaster is there, and not from Weft"],
  ])("is refused in case %#", (more, cluster, words) => {
    expect(checked(contiv({}, more), bare(cluster)).refusal).toContain(words);
  });
});

describe("a later run", () => {
  test.each(["answers", "is unreachable"])("that is unchanged needs no SSH when netmaster %s", (state) => {
    const cluster = showing(afterRun(), { netmaster: state === "answers" ? answers() : "unreachable" });
    const { plugin, plan, problems } = checked(contiv({}, withoutSsh), cluster);
    expect([problems, stepsOf(plugin), plugin.waits, plan.probe.first]).toEqual([[], [], undefined, undefined]);
  });

  test.each<[string, object, Parameters<typeof showing>[1], string]>([
    ["a new tenant", blue, {}, "netctl creates blue:web (10.10.0.0/16); over SSH on cp1, or else cp2."],
    ["a new tenant, unasked", blue, { netmaster: "unreachable" }, "creates whichever is absent of"],
    ["no netmaster that is Ready", {}, { netmaster: "unready" }, "no netmaster is Ready"],
    ["a lost default-net", {}, { netmaster: answers([infraNet()]) }, "creates default:default-net (10.244.0.0/16);"],
  ])("with %s runs netctl and restarts nothing", (_, settings, shown, words) => {
    const { plugin, notices } = checked(contiv(settings), showing(afterRun(), shown));
    expect(stepsOf(plugin)).toEqual(["netctl"]);
    expect(plugin.waits).toBeDefined();
    expect(notices).toContain(words);
  });

  test("says what it takes to ask netmaster", () => {
    const { notices } = checked(contiv(), showing(afterRun(), { netmaster: "unreachable" }));
    expect(notices).toMatch(/Not checked: Contiv's mode and networks.*pods\/proxy/);
  });

  test("probes every node again if it has to make default-net", () => {
    const cluster = showing(afterRun(), { netmaster: answers([infraNet()]) });
    expect(checked(contiv(), cluster).notices).toContain("send real traffic from cp1, cp2, w1");
  });

  test("touches no other node when one is added", () => {
    const hosts = { ...controlPlanes("cp1", "cp2"), w2: { address: "192.0.2.9" } };
    expect(stepsOf(planned(contiv({}, { hosts }), afterRun()))).toEqual([]);
  });

  test.each<[object, object, string[]]>([
    [{ version: "1.2.1-patched" }, {}, ["check", "roll contiv-ovs", "roll contiv-netmaster", "roll contiv"]],
    [{}, { etcd: { endpoints: "http://192.0.2.2:2379" } }, ["check", "roll contiv-etcd-proxy"]],
    [{ cniBinDir: "/usr/libexec/cni" }, {}, ["roll contiv"]],
  ])("rolls %j %j node by node", (settings, more, steps) => {
    expect(stepsOf(planned(contiv(settings, more), afterRun()))).toEqual(steps);
  });

  test("keeps the rebuild that runs when the version is left out", () => {
    const plan = planned(contiv(), afterRun(contiv({ version: "1.2.1-patched" })));
    expect([plan.version, stepsOf(plan)]).toEqual(["1.2.1-patched", []]);
  });
});

describe("the forwarding mode", () => {
  test.each<[object, string]>([
    [{ forwardingMode: "bridge" }, "bridges only VLANs"],
    [{ vlan: 100 }, "these are VLANs: default:default-net"],
    [{ tenants: { blue: { web: { subnet: "10.10.0.0/16", vlan: 7 } } } }, "these are VLANs: blue:web"],
  ])("%j is refused", (settings, words) => {
    expect(checked(contiv(settings)).refusal).toContain(words);
  });

  test("stays while Contiv has networks, and the refusal names them", () => {
    expect(checked(contiv(bridged), afterRun()).refusal).toMatch(
      /is in mode routing.*It has default:contivh1, default:default-net\.\n.*Set it back to routing/,
    );
  });

  test("changes once they are gone, and netplugin then restarts everywhere at once", () => {
    const { plugin, problems, notices } = checked(contiv(bridged), showing(afterRun(), { netmaster: answers([]) }));
    expect([problems, stepsOf(plugin), plugin.isNewMode]).toEqual([[], ["netctl", "replace contiv"], true]);
    expect(notices).toContain("changes the forwarding mode routing → bridge");
    expect(notices).toContain("at once, since Contiv has no pod network then");
  });

  test("still counts as new after a run that was killed once it had changed it", () => {
    const plan = planned(contiv(bridged), showing(afterRun(), { netmaster: answers([], "bridge") }));
    expect([stepsOf(plan), plan.isNewMode]).toEqual([["netctl", "replace contiv"], true]);
  });

  test("is not new when it was someone else who changed it", () => {
    const plan = planned(contiv(), showing(afterRun(), { netmaster: answers([], "bridge") }));
    expect([stepsOf(plan), plan.isNewMode]).toEqual([["netctl"], false]);
  });
});

describe("netctl", () => {
  const hostsOf = ({ netctl }: ContivPlan) => netctl.work?.logins.map(({ host }) => host);
  const netmastersOf = ({ netctl }: ContivPlan) =>
    netctl.work?.scripts.netmaster?.args.filter((word) => word.startsWith("netmaster="));
  const firstDown = () => altered(bare(), "cp1", { health: "down" });

  test("tries the control planes in turn, and asks its own netmaster first", () => {
    const plan = planned(contiv());
    expect(hostsOf(plan)).toEqual(["cp1", "cp2"]);
    expect(netmastersOf(plan)).toEqual(
      ["127.0.0.1", "192.0.2.1", "192.0.2.2"].map((address) => `netmaster=http://${address}:9999`),
    );
  });

  test("leaves out a control plane that is down", () => {
    const plan = planned(contiv(), firstDown());
    expect(hostsOf(plan)).toEqual(["cp2"]);
    expect(netmastersOf(plan)?.join()).not.toContain("192.0.2.1");
  });

  test("is refused if only that one is listed, and names one that is up", () => {
    expect(checked(contiv({}, { hosts: controlPlanes("cp1") }), firstDown()).refusal).toMatch(
      /none that is up is listed.*\n.*List cp2 with/,
    );
  });
});

test.each([
  [{}, ["Used alone, this component issues no certificates for etcd."]],
  [{ caCert: "/pki/ca", clientCert: "/pki/cert", clientKey: "/pki/key" }, []],
])("used alone, with %j for an etcd with TLS, it objects: %j", (files, reasons) => {
  const settings = stackSchema.parse(contiv({}, { etcd: { endpoints: "https://192.0.2.1:2379", ...files } }));
  const { diagnostics } = withMachinesAlone(settings, createPlanContext(settings, bare()));
  expect(diagnostics.problems.map(({ reason }) => reason)).toEqual(reasons);
});

test("the probe allows for Contiv's ways from the first run, and also when someone else installs it", () => {
  const ways = { pinsClients: true, needsGrace: true };
  expect(checked(contiv()).plan.probe.first?.probe).toMatchObject(ways);
  expect(checked({ network: { plugin: "external" } }, afterRun()).plan.probe.first?.probe).toMatchObject(ways);
  expect(checked({}, bare()).plan.probe.first?.probe).not.toHaveProperty("pinsClients");
});

test("a wholly new list of etcd's members brings a warning", () => {
  const noticesWith = (endpoints: string) => checked(contiv({}, { etcd: { endpoints } }), afterRun()).notices;
  expect(noticesWith("http://192.0.2.9:2379")).toContain("must lead to the same etcd");
  expect(noticesWith("http://192.0.2.9:2379, http://192.0.2.1:2379")).not.toContain("must lead to the same etcd");
});
