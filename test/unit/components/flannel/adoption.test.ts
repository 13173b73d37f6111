import { describe, expect, test } from "vitest";
import { withPluginConfigMaps } from "../../../../components/core/plan/snapshot";
import { kubesprayFlannel, upstreamFlannel } from "../../../installs/flannel";
import { configMap } from "../../../installs/parts";
import { listOf, serveApi } from "../../support/api-server";
import { check, nodesUpTo, plan, type Plan } from "../../support/facts";
import { afterAdoption, applied, expectAdopted, imported } from "../../support/installs";

const flannel = (settings: object = {}) => ({ network: { plugin: "flannel", ...settings } });
const podOf = ({ plugin }: Plan) => plugin.agent.daemonSet.spec!.template.spec!;
const configOf = ({ plugin }: Plan, file: string) =>
  JSON.parse((plugin.agent.objects["config-kube-flannel-cfg"] as any).data[file]);

function edited(change: (daemonSet: any, config: Record<string, string>) => void) {
  const objects = upstreamFlannel();
  change(objects.at(-1), objects.at(-2).data);
  return applied(objects);
}

const adopted = (objects = upstreamFlannel()) => afterAdoption(flannel(), applied(objects));

describe.each([
  ["upstream", upstreamFlannel],
  ["Kubespray", kubesprayFlannel],
])("in the shape of %s", (_, shape) => {
  test.each([
    [{}, { version: "v0.28.4", backend: "vxlan" }],
    [{ image: "quay.io/coreos/flannel:v0.15.1-amd64" }, { version: "v0.15.1-amd64" }],
    [{ image: `mirror.example.com/flannel:v0.22.0@sha256:${"a".repeat(64)}` }, { version: "v0.22.0" }],
    [{ backend: { Type: "host-gw" } }, { backend: "host-gw" }],
    [{ backend: { VNI: 4096, Port: 4789, MTU: 1450 } }, { vni: 4096, port: 4789, mtu: 1400 }],
    [{ flags: ["--iface", "eth1"] }, { interface: "eth1" }],
    [{ flags: ["-iface-regex=^10\\.0\\..*$"] }, { interface: { regex: "^10\\.0\\..*$" } }],
  ])("%j is imported and adopted as it runs", async (traits, network) => {
    expect((await expectAdopted(applied(shape(traits)))).stack.network).toMatchObject(network);
  });

  test("the smallest stack adopts it too, and warns of the old manifests once", () => {
    const cluster = applied(shape({ flags: ["--iface=eth1"], backend: { Port: 4789 } }));
    const { notices, plan: planned } = check(flannel(), cluster);
    expect(notices).toMatch(/old manifests again undoes Weft[^]*adopted as it runs; nothing restarts/);
    expect(planned.plugin.waves.filter(Boolean)).toEqual([]);
    expect(check(flannel(), afterAdoption(flannel(), cluster)).notices).toBe("");
  });
});

test("the import names what no setting stands for, and a change keeps it", async () => {
  const objects = upstreamFlannel({ flags: ["--iface=a", "--iface=b", "--healthz-port=81"], backend: { GBP: true } });
  const { stack, said, after } = await expectAdopted(applied(objects));
  expect(stack.network).not.toHaveProperty("interface");
  expect(said).toMatch(/flag --iface, flag --healthz-port, variable EVENT_QUEUE_DEPTH, EnableNFTables in.*GBP in/);

  const changed = plan(flannel({ mtu: 1400 }), after);
  expect(podOf(changed).containers).toEqual(objects.at(-1).spec.template.spec.containers);
  expect(configOf(changed, "net-conf.json")).toMatchObject({
    EnableNFTables: false,
    Backend: { GBP: true, MTU: 1450 },
  });
  expect(configOf(changed, "cni-conf.json").plugins[0].delegate).toMatchObject({ hairpinMode: true, mtu: 1400 });
});

test("a change goes to a copy of the ConfigMap, and its reversal to the very template that was adopted", () => {
  const before = adopted();
  const changed = plan(flannel({ mtu: 1400 }), before);
  expect(changed.plugin.waves.filter(Boolean)).toHaveLength(2);
  expect(podOf(changed).volumes!.at(-1)!.configMap!.name).toMatch(/^kube-flannel-cfg-\w{10}$/);
  expect(Object.values(changed.plugin.agent.objects).map(({ metadata }) => metadata?.name)).not.toContain(
    "kube-flannel-cfg",
  );

  const reverted = plan(flannel(), afterAdoption(flannel({ mtu: 1400 }), before));
  expect(reverted.plugin.waves.some(Boolean)).toBe(true);
  expect(reverted.plugin.agent.daemonSet.spec!.template).toEqual(upstreamFlannel().at(-1).spec.template);
});

test.each([
  ["after a change", {}],
  ["once the DaemonSet has been deleted, and Weft's metadata on the Nodes", { daemonSets: [], nodes: nodesUpTo(3) }],
])("the adopted ConfigMap is read in its own namespace, even %s", async (_, lacking) => {
  const cluster = { ...afterAdoption(flannel({ mtu: 1400 }), adopted()), ...lacking };
  const isOriginal = ({ metadata }: any) => metadata.name === "kube-flannel-cfg";
  const original = cluster.configMaps.find(isOriginal);
  const { api } = await serveApi(({ path }) =>
    path.endsWith("/kube-flannel/configmaps/kube-flannel-cfg") ? original : path.endsWith("s") ? listOf([]) : 404,
  );
  const facts = { ...cluster, configMaps: cluster.configMaps.filter((each) => !isOriginal(each)) };
  const reverted = plan(flannel(), { ...facts, configMaps: await withPluginConfigMaps(api, facts) });
  expect(reverted.plugin.agent.daemonSet.spec!.template).toEqual(upstreamFlannel().at(-1).spec.template);
});

test("a new interface takes the place of all the old rules", () => {
  const cluster = adopted(kubesprayFlannel({ flags: ["--iface", "a", "--v=2", "--iface-regex=b"] }));
  expect(podOf(plan(flannel({ interface: "eth1" }), cluster)).containers[0]).toMatchObject({
    command: ["/opt/bin/flanneld", "--ip-masq", "--kube-subnet-mgr", "--v=2"],
    args: ["--iface=eth1"],
  });
});

test.each([
  ["rancher/mirrored-flannelcni-flannel:v0.19.2", "ghcr.io/flannel-io/flannel:v0.28.4"],
  ["docker.io/flannel/flannel:v0.22.0", "ghcr.io/flannel-io/flannel:v0.28.4"],
  [`mirror.example.com/flannel:v0.22.0@sha256:${"a".repeat(64)}`, "mirror.example.com/flannel:v0.28.4"],
])("an upgrade of %s goes to %s, with RBAC rules beside the old ones", (image, wanted) => {
  const planned = plan(flannel({ version: "v0.28.4" }), adopted(kubesprayFlannel({ image })));
  const { initContainers, containers } = podOf(planned);
  expect([initContainers![1]!.image, containers[0]!.image]).toEqual([wanted, wanted]);
  expect(planned.plugin.agent.objects["flannel-binding"]).toMatchObject({
    roleRef: { name: "weft-flannel" },
    subjects: [{ namespace: "kube-system", name: "flannel" }],
  });
});

test.each([
  [{ backend: "host-gw" }, "weft:network.backend"],
  [{ vni: 2 }, "weft:network.vni"],
  [{ cniBinDir: "/usr/libexec/cni" }, "weft:network.cniBinDir"],
  [{ handover: { unit: "flanneld" } }, "weft:network.handover"],
])("%j is refused by name, even once the DaemonSet is deleted", (settings, path) => {
  for (const cluster of [applied(upstreamFlannel()), adopted(), { ...adopted(), daemonSets: [] }]) {
    expect(check(flannel(settings), cluster).problems.map((problem) => problem.path)).toEqual([path]);
  }
});

describe("a feature that flanneld's version lacks", () => {
  const running = (version: string, more: object = {}) =>
    applied(upstreamFlannel({ image: `docker.io/flannel/flannel:${version}`, ...more }));
  const canReach = { interface: { canReach: "192.0.2.9" } };

  test("is refused, unless the same run upgrades it", () => {
    expect(check(flannel(canReach), running("v0.18.1")).problems).toMatchObject([
      { path: "weft:network.version", reason: "It lacks interface.canReach." },
    ]);
    expect(check(flannel({ ...canReach, version: "v0.19.0" }), running("v0.18.1")).problems).toEqual([]);
    expect(check(flannel(canReach), running("v0.19.0-amd64")).problems).toEqual([]);
  });

  test("is refused on a downgrade", () => {
    const cluster = running("v0.22.0", { backend: { Type: "wireguard" } });
    expect(check(flannel({ backend: "wireguard", version: "v0.16.3" }), cluster).refusal).toContain("Use v0.17.0");
  });

  test("does not stop the adoption of a flanneld that already runs with it", () => {
    const cluster = edited(({ spec }, config) => {
      spec.template.spec.containers[0].image = "quay.io/coreos/flannel:v0.15.1";
      const ranges = { Network: "10.244.0.0/16", EnableIPv6: true, IPv6Network: "fd00:10:244::/56" };
      config["net-conf.json"] = JSON.stringify({ ...ranges, Backend: { Type: "vxlan" } });
    });
    expect(check(flannel(), cluster).refusal).not.toContain("It lacks");
    expect(check(flannel({ version: "v0.14.0" }), cluster).refusal).toContain("It lacks IPv6");
  });
});

test("flags inside a shell command are read, and never rewritten", async () => {
  const command = ["/bin/sh", "-c", "/opt/bin/flanneld --kube-subnet-mgr --iface=eth1"];
  const cluster = edited(({ spec }) => Object.assign(spec.template.spec.containers[0], { command, args: [] }));
  expect((await expectAdopted(cluster)).stack.network.interface).toBe("eth1");
  expect(check(flannel({ interface: "eth2" }), cluster).refusal).toMatch(/weft:network.interface\n.*shell command/);
});

test("on etcd it keeps its prefix and its certificates", async () => {
  const cluster = edited(({ spec }) => {
    const pod = spec.template.spec;
    const files = ["cafile=/ssl/ca.pem", "certfile=/ssl/node.pem", "keyfile=/ssl/node.key"];
    pod.containers[0].args = ["endpoints=https://192.0.2.1:2379", "prefix=/prod/network/", ...files].map(
      (flag) => `--etcd-${flag}`,
    );
    pod.containers[0].volumeMounts.push({ name: "ssl", mountPath: "/ssl" });
    pod.volumes.push({ name: "ssl", hostPath: { path: "/etc/ssl/etcd" } });
  });
  const { stack } = await expectAdopted(cluster);
  expect(stack.etcd).toEqual({
    endpoints: ["https://192.0.2.1:2379"],
    prefix: "/prod/network",
    caCert: "/etc/ssl/etcd/ca.pem",
    clientCert: "/etc/ssl/etcd/node.pem",
    clientKey: "/etc/ssl/etcd/node.key",
  });
  expect(plan(stack, cluster).plugin.seed).toBeUndefined();
  expect(check({ ...stack, etcd: { ...stack.etcd, prefix: "/other" } }, cluster).refusal).toContain("weft:etcd.prefix");
});

describe("after adoption", () => {
  const withConfig = (data: Record<string, string> | undefined) => {
    const cluster = adopted();
    const others = cluster.configMaps.filter(({ metadata }) => metadata?.name !== "kube-flannel-cfg");
    const metadata = { namespace: "kube-flannel", name: "kube-flannel-cfg" };
    return { ...cluster, configMaps: data ? [...others, { metadata, data }] : others };
  };

  test("an edit of the adopted ConfigMap is warned of, and restarts nothing", () => {
    const { notices, plan: planned } = check(flannel(), withConfig({ "net-conf.json": "{}" }));
    expect(notices).toContain("ConfigMap kube-flannel/kube-flannel-cfg has been edited");
    expect(planned.plugin.waves.filter(Boolean)).toEqual([]);
  });

  test("one that was edited while a copy stood in for it is not gone back to", () => {
    const changed = afterAdoption(flannel({ mtu: 1400 }), withConfig({ "net-conf.json": "{}" }));
    expect(configOf(plan(flannel(), changed), "net-conf.json").Backend).toEqual({ Type: "vxlan" });
  });

  test("a deleted one comes back as a copy", () => {
    expect(configOf(plan(flannel(), withConfig(undefined)), "net-conf.json").Network).toBe("10.244.0.0/16");
  });

  test("a deleted DaemonSet comes back as it was", () => {
    const { install, agent } = plan(flannel(), { ...adopted(), daemonSets: [] }).plugin;
    expect([install?.action, agent.daemonSet.spec!.template]).toEqual([
      "create",
      upstreamFlannel().at(-1).spec.template,
    ]);
  });

  test("a deleted snapshot never puts Weft's own template in its place", () => {
    const cluster = adopted(kubesprayFlannel());
    const configMaps = cluster.configMaps.filter(({ metadata }) => !metadata?.name?.startsWith("weft-adopted"));
    const { waves, agent } = plan(flannel(), { ...cluster, configMaps }).plugin;
    expect([waves.filter(Boolean), agent.daemonSet.metadata?.name]).toEqual([[], "kube-flannel"]);
  });

  test("an uninstall knows the objects that came with it, and not one that it borrows", () => {
    const objects = [...kubesprayFlannel(), configMap("kube-system", "proxy-env", { NO_PROXY: "*" })];
    objects[4].spec.template.spec.containers[0].envFrom = [{ configMapRef: { name: "proxy-env" } }];
    expect(plan(flannel(), adopted(objects)).plugin.agent.originals).toEqual([
      "/api/v1/namespaces/kube-system/serviceaccounts/flannel",
      "/api/v1/namespaces/kube-system/configmaps/kube-flannel-cfg",
      "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-flannel-ds-arm64",
      "/apis/apps/v1/namespaces/kube-system/daemonsets/kube-flannel-ds-s390x",
    ]);
  });
});

test("pods that lag behind the template are warned of", () => {
  const cluster = edited((daemonSet) => (daemonSet.status = { currentNumberScheduled: 3, updatedNumberScheduled: 1 }));
  expect(check(flannel(), cluster).notices).toContain("has an older template on 2 nodes");
});

test.each<[string, Parameters<typeof edited>[0]]>([
  ["Helm manages it", ({ metadata }) => (metadata.annotations = { "meta.helm.sh/release-name": "flannel" })],
  ["Argo CD manages it", ({ metadata }) => (metadata.annotations = { "argocd.argoproj.io/tracking-id": "x" })],
  [
    "an operator (Network default) manages it",
    ({ metadata }) => (metadata.ownerReferences = [{ kind: "Network", name: "default" }]),
  ],
  ["Weft runs Flannel v0.14.0 and later", ({ spec }) => (spec.template.spec.containers[0].image = "flannel:v0.11.0")],
  [
    "the tag of flannel:latest is no version",
    ({ spec }) => (spec.template.spec.containers[0].image = "flannel:latest"),
  ],
  ['its back end is "udp"', (_, config) => (config["net-conf.json"] = "{}")],
  ["its net-conf.json is in no ConfigMap", (_, config) => (config["net-conf.json"] = "{")],
])("where %s, it is imported as external and refused as Flannel", async (reason, change) => {
  const cluster = edited(change);
  const { stack, said } = await imported(cluster);
  expect(stack.network).toEqual({ plugin: "external", daemonSet: "kube-flannel/kube-flannel-ds" });
  expect(said).toContain(reason);
  expect(check(flannel(), cluster).refusal).toContain(reason);
});

test("one that runs on two architectures is left to its owner", async () => {
  const objects = kubesprayFlannel();
  objects.at(-2).status = { desiredNumberScheduled: 1 };
  expect((await imported(applied(objects))).stack.network).toEqual({ plugin: "external" });
  expect(check(flannel(), applied(objects)).refusal).toContain("Flannel is already installed");
});

test("a version that can be adopted may be too old to install", () => {
  expect(check(flannel({ version: "v0.20.0" })).refusal).toContain("Weft installs Flannel v0.26.4 and later");
});
