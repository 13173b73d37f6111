import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { clearingJob } from "../../../../cluster/state/change";
import { soleOwnership } from "../../../../cluster/state/field-ownership";
import { withProxyDisabled } from "../../../../cluster/steps/install";
import { toYaml } from "../../../../components/core/kube/encoding";
import { afterInstall, check, daemonSet, facts, foreignKubeProxy, node, plan } from "../../support/facts";

test("is left alone unless the stack names it", () => {
  expect(plan({}, facts(foreignKubeProxy()))).toMatchObject({
    kubeProxy: undefined,
    summary: { kubeProxy: { managed: false } },
  });
});

test("is missed when the cluster has none", () => {
  expect(check({}).notices).toContain("shows no kube-proxy");
  expect(check({}, facts(foreignKubeProxy())).notices).not.toContain("kube-proxy");
});

describe("an adoption", () => {
  const cluster = facts(foreignKubeProxy());

  test("keeps the template exactly, and stops Kubernetes from rolling it", () => {
    const { agent, install } = plan({ kubeProxy: {} }, cluster).kubeProxy!;
    expect(install?.action).toBe("takeOver");
    expect(agent.daemonSet.spec).toEqual({ ...cluster.daemonSets[0]!.spec, updateStrategy: { type: "OnDelete" } });
    expect(Object.keys(agent.daemonSet.metadata!.annotations!)).toEqual(["weft/revision", "weft/settings"]);
    expect(Object.values(agent.objects).map(({ metadata }) => metadata!.name)).toEqual(["weft-adopted-kube-proxy"]);
  });

  test("declares the same on the next run", () => {
    const first = plan({ kubeProxy: {} }, cluster);
    expect(plan({ kubeProxy: {} }, afterInstall(first, cluster)).kubeProxy).toMatchObject({
      agent: { daemonSet: first.kubeProxy!.agent.daemonSet, objects: first.kubeProxy!.agent.objects },
      install: undefined,
      waves: [undefined, undefined],
    });
  });

  test("starts afresh when kubeadm has rewritten the DaemonSet", () => {
    const installed = afterInstall(plan({ kubeProxy: {} }, cluster), cluster);
    const upgraded = daemonSet("kube-system", "kube-proxy", { image: "example.com/kube-proxy:v1.35.0" });
    const { kubeProxy } = plan(
      { kubeProxy: {} },
      { ...installed, version: "v1.35.0", daemonSets: [installed.daemonSets[0]!, upgraded] },
    );
    expect(kubeProxy).toMatchObject({
      install: { action: "takeOver" },
      agent: { settings: { image: "example.com/kube-proxy:v1.35.0" } },
    });
  });

  test.each([
    ["a config file", foreignKubeProxy("mode: ipvs"), "ipvs"],
    ["a config file without a mode", foreignKubeProxy(), "iptables"],
    ["a config file that is gone", { daemonSets: foreignKubeProxy().daemonSets }, "unknown"],
    [
      "flags",
      {
        daemonSets: [daemonSet("kube-system", "kube-proxy", { command: ["sh", "-c", "kube-proxy --proxy-mode ipvs"] })],
      },
      "ipvs",
    ],
  ])("reads the mode from %s", (_, live, mode) => {
    expect(plan({ kubeProxy: {} }, facts(live)).summary.kubeProxy.mode).toBe(mode);
  });

  test("accepts settings that agree with what runs", () => {
    const kubeProxy = { mode: "iptables", version: "1.34.3", config: { conntrack: { min: 5 } } };
    expect(plan({ kubeProxy }, cluster).kubeProxy).toMatchObject({
      install: { action: "takeOver" },
      waves: [undefined, undefined],
    });
  });

  test.each([
    [{ mode: "nftables" }, "mode iptables → nftables"],
    [{ version: "1.34.1" }, "example.com/kube-proxy:v1.34.3 → example.com/kube-proxy:v1.34.1"],
    [{ config: { conntrack: { min: 6 } } }, '→ {"conntrack":{"min":6}}'],
  ])("with %j adopts what runs, and then rolls the change out", (kubeProxy, words) => {
    expect(check({ kubeProxy }, cluster).notices).toContain(words);
    const { install, waves, agent } = plan({ kubeProxy }, cluster).kubeProxy!;
    expect(install?.daemonSet.spec?.template).toEqual(cluster.daemonSets[0]!.spec!.template);
    expect(waves[1]?.change.daemonSet.spec).toEqual(agent.daemonSet.spec);
  });

  test("keeps what the live one has, in a copy of its ConfigMap", () => {
    const kubeProxy = {
      mode: "nftables",
      config: { conntrack: { maxPerCore: 0 } },
      extraArgs: { v: 2, master: "$(x)" },
    };
    const { daemonSet: built, objects } = plan({ kubeProxy }, cluster).kubeProxy!.agent as any;
    expect(parse(objects.config.data["config.conf"])).toEqual({
      mode: "nftables",
      nodePortAddresses: ["0.0.0.0/0"],
      conntrack: { min: 5, maxPerCore: 0 },
    });
    expect(built.spec.template.spec).toMatchObject({
      containers: [{ command: ["kube-proxy", "--config=/etc/proxy/config.conf", "--master=$$(x)", "--v=2"] }],
      volumes: [{ configMap: { name: objects.config.metadata.name } }],
    });
  });

  const flagsOnly = (container: object) => facts({ daemonSets: [daemonSet("kube-system", "kube-proxy", container)] });

  test("changes one that has only flags through its flags", () => {
    const live = flagsOnly({
      command: ["kube-proxy"],
      args: ["--v", "2", "--profiling=false", "--proxy-mode=iptables"],
    });
    const { daemonSet: built } = plan(
      { kubeProxy: { mode: "ipvs", extraArgs: { v: "", "--ipvs-scheduler": "lc" } } },
      live,
    ).kubeProxy!.agent;
    expect(built.spec!.template.spec!.containers[0]!.args).toEqual([
      "--profiling=false",
      "--ipvs-scheduler=lc",
      "--proxy-mode=ipvs",
    ]);
  });

  test.each([
    [flagsOnly({ command: ["kube-proxy"] }), { config: { portRange: "" } }, "set up by flags"],
    [flagsOnly({ command: ["/bin/sh", "-c", "kube-proxy"] }), { mode: "ipvs" }, "inside a shell command"],
    [flagsOnly({ command: ["kube-proxy", "--config=/on/the/host"] }), { mode: "ipvs" }, "not in a ConfigMap"],
  ])("refuses what it cannot change without losing settings: %#", (live, kubeProxy, words) => {
    expect(check({ kubeProxy }, live).refusal).toContain(words);
  });

  test("warns that an edit of the adopted ConfigMap will be lost, and replaces one that is gone", () => {
    const installed = afterInstall(plan({ kubeProxy: {} }, cluster), cluster);
    const own = installed.configMaps.slice(1);
    const edited = { ...installed, configMaps: [...foreignKubeProxy("mode: ipvs").configMaps, ...own] };
    expect(check({ kubeProxy: {} }, edited).notices).toContain("has been edited since Weft adopted kube-proxy");
    expect(
      plan({ kubeProxy: {} }, { ...installed, configMaps: own }).kubeProxy!.waves[1]?.change.configMaps,
    ).toHaveLength(1);
  });

  test("makes Weft the one owner of all but the status", () => {
    const status = { manager: "controller", subresource: "status", fieldsV1: { "f:status": {} } };
    const managedFields = [
      { manager: "kubeadm", fieldsV1: { "f:spec": { "f:a": {} } } },
      status,
      { manager: "kubectl-edit", fieldsV1: { "f:spec": { "f:b": { ".": {} } } } },
    ];
    expect(soleOwnership({ metadata: { managedFields } })).toMatchObject([
      { manager: "weft", operation: "Apply", fieldsV1: { "f:spec": { "f:a": {}, "f:b": { ".": {} } } } },
      status,
    ]);
  });
});

describe("a new install", () => {
  // A change to this file's DaemonSet is a change to every running cluster.
  test("by default", async () => {
    const { objects, daemonSet: built } = plan({ kubeProxy: {} }).kubeProxy!.agent;
    await expect(toYaml({ ...objects, daemonSet: built })).toMatchFileSnapshot(
      "../../fixtures/kube-proxy.snapshot.yaml",
    );
  });

  test("lays `config` over the defaults, and keeps text as text", () => {
    const config = {
      clientConnection: { qps: "9" },
      hostnameOverride: "no",
      iptables: { masqueradeAll: "True", syncPeriod: "0" },
    };
    const { data } = plan({ kubeProxy: { mode: "nftables", config } }).kubeProxy!.agent.objects.config as any;
    expect(parse(data["config.conf"], { version: "1.1" })).toMatchObject({
      mode: "nftables",
      hostnameOverride: "no",
      iptables: { masqueradeAll: true, syncPeriod: "0" },
      clientConnection: { qps: 9, kubeconfig: "/var/lib/kube-proxy/kubeconfig.conf" },
    });
  });

  test("stays as it is when the control plane is upgraded", () => {
    const upgraded = { ...afterInstall(plan({ kubeProxy: {} })), version: "v1.35.0" };
    expect(plan({ kubeProxy: {} }, upgraded).kubeProxy).toMatchObject({
      waves: [undefined, undefined],
      agent: { settings: { image: "registry.k8s.io/kube-proxy:v1.34.3" } },
    });
    expect(check({ kubeProxy: {} }, upgraded).notices).toContain("v1.34.3 is behind the control plane");
  });

  test("is refused beside a static pod, and in a mode that its version lacks", () => {
    const staticPods = [{ metadata: { name: "kube-proxy-cp1" }, spec: { nodeName: "cp1", containers: [] } }];
    const { refusal } = check({ kubeProxy: { mode: "nftables" } }, facts({ staticPods, version: "v1.28.0" }));
    expect(refusal).toContain("static pod on cp1");
    expect(refusal).toContain("has this mode from 1.31.0");
  });
});

test.each([
  ["v1.35.0", "v1.34.3", "must not be newer than the API server"],
  ["v1.30.9", "v1.30.0", "may be 3 minor versions behind"],
  ["v1.34.3", "v1.30.0", "may be 3 minor versions from the kubelet, and is further on cp1"],
  ["v1.31.0", "v1.34.3", undefined],
])("kube-proxy %s beside kubelet %s under a 1.34 control plane: %s", (version, kubeletVersion, words) => {
  const { problems } = check({ kubeProxy: { version } }, facts({ nodes: [node("cp1", 1, { kubeletVersion })] }));
  expect(problems.map(({ reason }) => reason)).toEqual(words ? [expect.stringContaining(words)] : []);
});

test("warns of settings that kube-proxy would ignore", () => {
  const { notices } = check({
    kubeProxy: { config: { iptables: { masqueradeall: true } }, extraArgs: ["--v=2", "--masquerade-all"] },
  });
  expect(notices).toMatch(/config.iptables.masqueradeall is not a field.*Did you mean masqueradeAll\?/);
  expect(notices).toContain("kube-proxy ignores --masquerade-all.");
});

describe("a change of mode", () => {
  const running = (kubeProxy: object) => afterInstall(plan({ kubeProxy }));
  const moveOf = (from: object, to: object) =>
    plan({ kubeProxy: to, rollout: { drain: true } }, running(from)).kubeProxy!.waves[1]!.change.move;

  test.each([
    ["iptables", "nftables"],
    ["nftables", "ipvs"],
    ["ipvs", "iptables"],
    ["nftables", "none"],
  ])("from %s to %s clears the rules of every other mode, forward and back", (from, to) => {
    const move = moveOf({ mode: from }, { mode: to, pluginReachesApi: true });
    const spared = (kept: string) => clearingJob(move, from, kept)!.containers[0]!.env!.at(-1)!.value;
    expect([spared(to), spared(from), clearingJob(move, to, to)]).toEqual([to, from, undefined]);
  });

  test.each([
    ["v1.30.2", "v1.34.3"],
    ["v1.33.4", "v1.33.4"],
  ])("from %s to nftables clears with the tools of %s", (version, tag) => {
    const cluster = facts({ version: "v1.33.4", nodes: [node("cp1", 1, { kubeletVersion: "v1.33.4" })] });
    const before = afterInstall(plan({ kubeProxy: { version } }, cluster), { ...cluster, version: "v1.34.3" });
    const { move } = plan({ kubeProxy: { mode: "nftables", version: "v1.34.3" } }, before).kubeProxy!.waves[1]!.change;
    expect(move.clear.iptables!.containers[1]!.image).toBe(`registry.k8s.io/kube-proxy:${tag}`);
  });

  test("to none declares no more to do once the DaemonSet is gone, and is due again if one comes back", () => {
    const none = { kubeProxy: { mode: "none" } };
    expect(plan(none).kubeProxy).toMatchObject({ install: undefined, waves: [undefined, undefined] });
    expect(check(none, facts(foreignKubeProxy())).notices).toContain(
      "kube-proxy: it still runs, and the stack wants none; is removed with its rules from 1 node",
    );
  });
});

describe("kubeadm", () => {
  const withConfig = (ClusterConfiguration: string) =>
    facts({
      configMaps: [{ metadata: { namespace: "kube-system", name: "kubeadm-config" }, data: { ClusterConfiguration } }],
    });
  const current = 'apiVersion: kubeadm.k8s.io/v1beta4\n# ours\nargs:\n- value: "no"\nproxy: {}\n';

  test("is told once, in a text that is otherwise the same", () => {
    expect(plan({ kubeProxy: {} }, withConfig(current)).kubeProxy!.disablesKubeadmAddon).toBe(true);
    expect(withProxyDisabled(current)).toBe(current.replace("proxy: {}", "proxy:\n  disabled: true"));
    expect(plan({ kubeProxy: {} }, withConfig(withProxyDisabled(current))).kubeProxy!.disablesKubeadmAddon).toBe(false);
  });

  test("gets a warning where it is too old to be told", () => {
    const { plan: planned, notices } = check({ kubeProxy: {} }, withConfig("apiVersion: kubeadm.k8s.io/v1beta3"));
    expect([planned.kubeProxy!.disablesKubeadmAddon, notices]).toEqual([
      false,
      expect.stringContaining("`kubeadm upgrade` will undo"),
    ]);
  });
});
