import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { soleOwnership } from "../../cluster/field-ownership";
import { toYaml } from "../../components/kube/yaml";
import { afterInstall, check, daemonSet, facts, foreignKubeProxy, plan } from "./support/facts";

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

describe("a takeover", () => {
  const cluster = facts(foreignKubeProxy());

  test("keeps the template exactly, and stops Kubernetes from rolling it", () => {
    const { agent, action } = plan({ kubeProxy: {} }, cluster).kubeProxy!;
    expect(action).toBe("takeOver");
    expect(agent.daemonSet.spec).toEqual({ ...cluster.daemonSets[0]!.spec, updateStrategy: { type: "OnDelete" } });
    expect(Object.keys(agent.daemonSet.metadata!.annotations!)).toEqual(["weft/revision", "weft/settings"]);
    expect(Object.values(agent.objects).map(({ metadata }) => metadata!.name)).toEqual(["weft-adopted-kube-proxy"]);
  });

  test("declares the same on the next run", () => {
    const first = plan({ kubeProxy: {} }, cluster);
    expect(plan({ kubeProxy: {} }, afterInstall(first, cluster)).kubeProxy).toEqual({
      agent: first.kubeProxy!.agent,
      action: undefined,
    });
  });

  test("starts afresh when kubeadm has rewritten the DaemonSet", () => {
    const installed = afterInstall(plan({ kubeProxy: {} }, cluster), cluster);
    const upgraded = daemonSet("kube-system", "kube-proxy", { image: "example.com/kube-proxy:v1.35.0" });
    const { kubeProxy } = plan({ kubeProxy: {} }, { ...installed, daemonSets: [installed.daemonSets[0]!, upgraded] });
    expect(kubeProxy).toMatchObject({
      action: "takeOver",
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
    expect(plan({ kubeProxy }, cluster).kubeProxy!.action).toBe("takeOver");
  });

  test.each([
    [{ mode: "nftables" }, "mode iptables → nftables"],
    [{ version: "1.34.4" }, "example.com/kube-proxy:v1.34.3 → example.com/kube-proxy:v1.34.4"],
    [{ config: { conntrack: { min: 6 } } }, '→ {"conntrack":{"min":6}}'],
  ])("refuses %j", (kubeProxy, words) => {
    expect(check({ kubeProxy }, cluster).refusal).toContain(words);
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
    await expect(toYaml({ ...objects, daemonSet: built })).toMatchFileSnapshot("fixtures/kube-proxy.snapshot.yaml");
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
      action: undefined,
      agent: { settings: { image: "registry.k8s.io/kube-proxy:v1.34.3" } },
    });
  });

  test("is refused beside a static pod, and in a mode that its version lacks", () => {
    const staticPods = [{ metadata: { name: "kube-proxy-cp1" }, spec: { nodeName: "cp1", containers: [] } }];
    const { refusal } = check({ kubeProxy: { mode: "nftables" } }, facts({ staticPods, version: "v1.28.0" }));
    expect(refusal).toContain("static pod on cp1");
    expect(refusal).toContain("has this mode from 1.31.0");
  });
});
