import { describe, expect, test } from "vitest";
import { containersIn } from "../../../../cluster/state/daemon-set";
import { asRelease, helmCilium } from "../../../installs/cilium";
import { check, plan, type Plan } from "../../support/facts";
import { afterAdoption, applied, expectAdopted, imported } from "../../support/installs";

const cilium = (settings: object = {}, sections: object = {}) => ({
  network: { plugin: "cilium", helmRelease: "cilium", ...settings },
  ...sections,
});
const adopted = (traits = {}) => afterAdoption(cilium(), applied(helmCilium(traits)));
const podOf = ({ plugin }: Plan) => plugin.agent.daemonSet.spec!.template.spec!;
const copyIn = ({ plugin }: Plan): any => plugin.agent.objects["config-cilium-config"];
const operatorIn = ({ plugin }: Plan): any => (plugin.agent.objects.operator as any).spec.template;
const sharedIn = ({ plugin }: Plan) => plugin.agent.globals![0]!.entries.map(({ title }) => title);
const awaitsPrograms = (planned: Plan) => podOf(planned).containers[0]!.startupProbe!.exec !== undefined;

test.each([
  [{}, { encapsulation: "vxlan", hostPorts: false, hubble: true, kubeProxyReplacement: false }],
  [
    { "routing-mode": "native", ipam: "kubernetes" },
    { encapsulation: "none", ipam: "kubernetes" },
  ],
  [
    { "tunnel-protocol": "geneve", "tunnel-port": "6082", mtu: "1400" },
    { port: 6082, mtu: 1400 },
  ],
  [
    { "cni-chaining-mode": "portmap", "enable-wireguard": "true" },
    { hostPorts: true, wireguard: true },
  ],
  [
    { "kube-proxy-replacement": "true", "cluster-pool-ipv4-cidr": "10.8.0.0/16 10.9.0.0/16" },
    { kubeProxyReplacement: true },
  ],
])("%j is imported and adopted as it runs, and so it is by the smallest stack", async (config, network) => {
  const cluster = applied(helmCilium({ config }));
  const { stack } = await expectAdopted(cluster, "cilium");
  expect(stack.network).toMatchObject({ plugin: "cilium", helmRelease: "cilium", version: "v1.19.6", ...network });
  expect(check(cilium(), cluster).notices).toContain("adopted as it runs; nothing restarts");
});

describe("the Helm release", () => {
  test.each([undefined, "other"])("is not adopted as %s", async (helmRelease) => {
    const cluster = applied(helmCilium());
    expect(check(cilium({ helmRelease }), cluster).refusal).toContain("Set weft:network.helmRelease to cilium");
    const { stack, said } = await imported(cluster, helmRelease);
    expect([stack.network.plugin, said]).toEqual(["external", expect.stringContaining("--helm-release cilium")]);
  });

  test("need not be named once it is adopted", () => {
    expect(plan(cilium({ helmRelease: undefined }), adopted()).plugin.waves.filter(Boolean)).toEqual([]);
  });

  test("is hidden from Helm by the run that adopts it, and by any later run that finds it there", () => {
    const recorded = { ...adopted(), helmRelease: { namespace: "kube-system", name: "cilium" } };
    for (const cluster of [applied(helmCilium()), recorded]) {
      expect(check(cilium(), cluster).notices).toContain("Helm will no longer find release cilium");
    }
    expect(check(cilium(), adopted()).notices).not.toContain("Helm");
  });

  test("cannot be named for a network that Helm has not installed", async () => {
    await expect(imported({ ...applied(helmCilium()), daemonSets: [] }, "cilium")).rejects.toThrow("--helm-release");
  });

  test("is refused by name too if another tool reconciles it", () => {
    const ofFlux = helmCilium();
    ofFlux.at(-1).metadata.labels["helm.toolkit.fluxcd.io/name"] = "cilium";
    expect(check(cilium(), applied(ofFlux)).refusal).toContain("Flux manages it");
    const ofRke2 = applied(asRelease(helmCilium(), "rke2-cilium"));
    expect(check(cilium({ helmRelease: "rke2-cilium" }), ofRke2).refusal).toContain("RKE2 manages it");
  });
});

test.each([
  [{ version: "v1.16.5" }, "Cilium 1.18 to 1.20"],
  [{ config: { ipam: "eni" } }, "its ipam is eni"],
  [{ config: { "cni-chaining-mode": "aws-cni" } }, "chained to another plugin"],
  [{ builderFlags: ["--source=node,config-map"] }, "in no ConfigMap"],
])("%j is not adopted", (traits, reason) => {
  expect(check(cilium(), applied(helmCilium(traits))).refusal).toContain(reason);
});

test.each([
  [{ encapsulation: "geneve" }, "network.encapsulation"],
  [{ config: { "cluster-name": "shop" } }, "cluster-name"],
  [{ hubbleSecret: "certs" }, "keeps its own certificates"],
  [{ cniBinDir: "/usr/libexec/cni" }, "network.cniBinDir"],
])("%j is refused", (settings, reason) => {
  expect(check(cilium(settings), adopted()).refusal).toContain(reason);
});

describe("a changed setting", () => {
  test("goes to a copy that the pod cannot start without, and CiliumNodeConfigs still count", () => {
    const changed = plan(cilium({ hostPorts: true, config: { debug: true } }), adopted());
    const { metadata, data } = copyIn(changed);
    expect(data).toEqual({ ...helmCilium()[0].data, debug: "true", "cni-chaining-mode": "portmap" });
    const { initContainers, volumes } = podOf(changed);
    expect(initContainers![0]!.command!.at(-1)).toBe(`--source=config-map:${metadata.name},cilium-node-config`);
    expect(volumes!.at(-1)).toEqual({
      name: initContainers![0]!.volumeMounts![0]!.name,
      configMap: { name: metadata.name },
    });
  });

  test("keeps the builder's further sources", () => {
    const cluster = adopted({ builderFlags: ["--source=config-map:kube-system/cilium-config,node"] });
    expect(podOf(plan(cilium({ mtu: 1400 }), cluster)).initContainers![0]!.command!.at(-1)).toMatch(/-\w{10},node$/);
  });

  test("reaches the operator through a ConfigMap of its own, so that the adopted one is never written", () => {
    const changed = plan(cilium({ mtu: 1400 }), adopted());
    expect(sharedIn(changed)).toEqual(["ConfigMap weft-cilium-operator", "Deployment cilium-operator"]);
    expect(operatorIn(changed).spec.volumes[0].configMap.name).toBe("weft-cilium-operator");
    expect(sharedIn(plan(cilium(), adopted()))).toEqual(["Deployment cilium-operator"]);
  });

  test("that the adopted configuration has already changes nothing", () => {
    const same = plan(cilium({ config: { "external-envoy-proxy": true, "cluster-name": "default" } }), adopted());
    expect(same.plugin.waves.filter(Boolean)).toEqual([]);
  });
});

test.each([
  ["a setting", cilium({ mtu: 1400 })],
  ["a version", cilium({ version: "v1.19.7" })],
  ["a mirror", cilium({}, { images: { registry: "mirror.example.com" } })],
])("after %s a pod is Ready only with its own programs, also on the way back", (_, stack) => {
  expect(awaitsPrograms(plan(stack, adopted()))).toBe(true);
  expect(awaitsPrograms(plan(cilium(), afterAdoption(stack, adopted())))).toBe(true);
});

test("a deleted cilium-config is replaced by a copy that the builder reads", () => {
  const cluster = adopted();
  const configMaps = cluster.configMaps.filter(({ metadata }) => metadata?.name !== "cilium-config");
  const planned = plan(cilium(), { ...cluster, configMaps });
  expect(podOf(planned).initContainers![0]!.command!.at(-1)).toContain(copyIn(planned).metadata.name);
});

test("an upgrade changes Cilium's images and no others, adds RBAC, and converts a key", () => {
  const cluster = adopted({ version: "v1.18.12", config: { "unmanaged-pod-watcher-interval": "15" } });
  const { plan: planned, notices } = check(cilium({ version: "v1.19.6" }), cluster);
  const containers = [...containersIn({ spec: podOf(planned) }), ...containersIn(operatorIn(planned))];
  expect([...new Set(containers.map(({ image }) => image))]).toEqual([
    "quay.io/cilium/cilium:v1.19.6",
    "registry.example/logs:v3",
    "quay.io/cilium/operator-generic:v1.19.6",
  ]);
  expect(copyIn(planned).data["unmanaged-pod-watcher-interval"]).toBe("15s");
  expect(Object.keys(planned.plugin.agent.objects)).toEqual(
    expect.arrayContaining(["cilium-role", "cilium-operator-role"]),
  );
  expect(notices).toContain("DaemonSet cilium-envoy stays as it is");
  expect(check(cilium({ version: "v1.20.4" }), applied(helmCilium({ version: "v1.18.12" }))).refusal).toContain(
    "only by one minor",
  );
});

test.each([
  [{}, expect.stringMatching(/\d/)],
  [{ KUBERNETES_SERVICE_HOST: "api.example" }, "api.example"],
])("replacing kube-proxy gives the API's own address to pods with %j", (env, value) => {
  const planned = plan(cilium({ kubeProxyReplacement: true }, { rollout: { drain: true } }), adopted({ env }));
  for (const container of [
    podOf(planned).initContainers![0],
    podOf(planned).containers[0],
    operatorIn(planned).spec.containers[0],
  ]) {
    expect(container.env).toContainEqual({ name: "KUBERNETES_SERVICE_HOST", value });
  }
});

test("a clean-up never flushes the chart's default pool, which may hold the hosts' own addresses", () => {
  expect(plan(cilium(), adopted()).plugin.agent.hostArtifacts!.routes).toEqual(["10.244.0.0/16"]);
});
