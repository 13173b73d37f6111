import { existsSync, symlinkSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { cniConf, type FlannelNetwork, netConf } from "../../../../components/flannel/config-files";
import { flannelDaemonSet, interfaceFlags } from "../../../../components/flannel/objects";
import { toYaml } from "../../../../components/core/kube/encoding";
import { imageNames } from "../../../lab/build/images";
import { afterInstall, check, facts, node, nodesUpTo, plan } from "../../support/facts";
import { asKubeletRunsIt, Sandbox } from "../../support/files";

const base: FlannelNetwork = {
  version: "v0.28.4",
  backend: "vxlan",
  datastore: "kubernetes",
  cniBinDir: "/opt/cni/bin",
  podCidrs: ["10.244.0.0/16"],
};
const flannel = (settings: object) => ({ network: { plugin: "flannel", ...settings } });

test("on etcd the capacity leaves out the first subnet, which flanneld never gives out", () => {
  const onEtcd = { ...flannel({ datastore: "etcd" }), etcd: { endpoints: ["http://192.0.2.1:2379"] } };
  expect([flannel({}), onEtcd].map((stack) => plan(stack).summary.capacity?.nodesLeft)).toEqual([255, 254]);
});

test("on etcd one node too many is refused, though the pod range has a block for each", () => {
  const onEtcd = { ...flannel({ datastore: "etcd" }), etcd: { endpoints: ["http://192.0.2.1:2379"] } };
  const refusedPaths = (stack: object, total: number) => {
    const nodes = nodesUpTo(total).map((each, index) => ({ ...each, podCidrs: [`10.244.${index}.0/24`] }));
    const cluster = facts({ nodes, ranges: { ...facts().ranges, pods: ["10.244.0.0/22"] } });
    return check(stack, cluster).problems.map(({ path }) => path);
  };
  expect([refusedPaths(flannel({}), 4), refusedPaths(onEtcd, 3)]).toEqual([[], []]);
  expect(refusedPaths(onEtcd, 4)).toEqual(["weft:cluster.podCidr"]);
});

describe("objects", () => {
  // A change to this file's DaemonSet is a change to every running cluster.
  test("by default", async () => {
    const { objects, daemonSet } = plan({}).plugin.agent;
    await expect(toYaml({ ...objects, daemonSet })).toMatchFileSnapshot("../../fixtures/flannel.snapshot.yaml");
    expect([...daemonSet.spec!.template.spec!.initContainers!.map(({ image }) => image)]).toEqual([
      imageNames.flannelCni,
      imageNames.flannel,
    ]);
  });

  test.each([
    ["vxlan", 1450],
    ["wireguard", 1480],
    ["host-gw", undefined],
  ] as const)("pods on %s get the MTU asked for", (backend, underlay) => {
    const network = { ...base, backend, mtu: 1400 };
    expect(netConf(network)).toEqual({ Network: "10.244.0.0/16", Backend: { Type: backend, MTU: underlay } });
    expect(cniConf(network)).toMatchObject({ plugins: [{ delegate: { mtu: 1400 } }, { type: "portmap" }] });
  });

  test("dual-stack and IPv6 alone", () => {
    const v6 = { EnableIPv6: true, IPv6Network: "fd00::/56", Backend: { Type: "vxlan" } };
    expect(netConf({ ...base, podCidrs: ["fd00::/56", "10.244.0.0/16"] })).toEqual({ ...v6, Network: "10.244.0.0/16" });
    expect(netConf({ ...base, podCidrs: ["fd00::/56"] })).toEqual({ ...v6, EnableIPv4: false });
  });

  test.each<[Partial<FlannelNetwork>, string[]]>([
    [{}, ["--iface=$(NODE_IP)"]],
    [{ podCidrs: ["fd00::/56", "10.244.0.0/16"] }, ["--iface=$(NODE_IP)", "--public-ipv6=$(NODE_IP)"]],
    [{ interface: "eth1" }, ["--iface=eth1"]],
    [{ interface: { regex: "^a$(POD_NAME)" } }, ["--iface-regex=^a$$(POD_NAME)"]],
    [{ interface: { cidr: "192.0.2.0/24" } }, ["--iface-regex=^(192)\\.(0)\\.(2)\\.[0-9]+$$"]],
    [{ interface: { canReach: "192.0.2.1" } }, ["--iface-can-reach=192.0.2.1"]],
  ])("the interface for %j", (settings, flags) => {
    expect(interfaceFlags({ ...base, ...settings })).toEqual(flags);
  });
});

describe("plan", () => {
  test("has nothing to do once traffic has flowed", () => {
    const cluster = afterInstall(plan({}));
    expect(plan({}, cluster)).toMatchObject({
      plugin: { install: undefined, waves: [undefined, undefined] },
      probe: { first: undefined, batches: [] },
    });
    expect(check({}, cluster).notices).toBe("");
  });

  test("keeps the running version when none is given", () => {
    const cluster = afterInstall(plan(flannel({ version: "0.27.0" })));
    expect(plan({}, cluster)).toMatchObject({
      plugin: { waves: [undefined, undefined] },
      summary: { network: { version: "v0.27.0" } },
    });
  });

  test("says that an MTU change spares existing pods", () => {
    expect(check(flannel({ mtu: 1400 }), afterInstall(plan({}))).notices).toBe(
      "flannel: mtu unset → 1400; restarts on 1 node; existing pods keep the old MTU until they are recreated.",
    );
  });

  test.each([
    [{ backend: "host-gw" }, "weft:network.backend"],
    [{ vni: 7 }, "weft:network.vni"],
    [{ port: 4789 }, "weft:network.port"],
  ])("refuses %j, which would split the network", (settings, path) => {
    expect(check(flannel(settings), afterInstall(plan({}))).problems).toMatchObject([
      { path, reason: expect.stringContaining("would split the network, because") },
    ]);
  });

  test("refuses a new pod range, and another plugin than the one that Weft runs", () => {
    const cluster = afterInstall(plan({}));
    const widened = { ...cluster, ranges: { ...cluster.ranges, pods: ["10.244.0.0/15"] } };
    expect(check({}, widened).refusal).toContain(
      "podCidr 10.244.0.0/16 → 10.244.0.0/15. Made node by node it would split",
    );
    const { metadata } = cluster.daemonSets[0]!;
    Object.assign(metadata!, { name: "calico-node", labels: { "weft/agent": "calico" } });
    expect(check({}, cluster).refusal).toContain(
      "The cluster runs Calico. Changing the plugin node by node would split",
    );
  });

  test("takes the tunnel's defaults, spelt out, as no change", () => {
    expect(check(flannel({ vni: 1, port: 8472 }), afterInstall(plan({})))).toMatchObject({ problems: [], notices: "" });
    expect(netConf({ ...base, vni: 7, port: 4789 })).toMatchObject({ Backend: { VNI: 7, Port: 4789 } });
    expect(check(flannel({ backend: "host-gw", vni: 7, port: 1 })).problems).toHaveLength(2);
  });

  test("takes over from a flanneld only if that has the same back end and keeps its leases in the Nodes", () => {
    const networked = (annotations: Record<string, string>) =>
      facts({ nodes: [node("cp1", 1, { health: "ready", annotations })] });
    const handover = flannel({ handover: { unit: "flanneld" } });
    const vxlan = (vni: number) => ({
      "flannel.alpha.coreos.com/backend-type": "vxlan",
      "flannel.alpha.coreos.com/backend-data": `{"VNI":${vni}}`,
    });
    expect(plan(handover, networked(vxlan(1))).plugin.waves[1]?.change.move.handover).toMatchObject({
      unit: "flanneld.service",
      label: "weft/runs-flannel",
    });
    for (const other of [vxlan(2), {}]) {
      expect(check(handover, networked(other)).refusal).toContain("A handover would split the network");
    }
  });

  test("corrects one that never has, also after an interruption", () => {
    const broken = afterInstall(plan(flannel({ interface: "eth9" })), facts(), false);
    expect(plan({}, broken).plugin.install?.action).toBe("replace");
    const interrupted = afterInstall(plan({}), facts(), false);
    expect(plan({}, interrupted).plugin.install?.action).toBeUndefined();
    interrupted.daemonSets[0]!.metadata!.generation = 2;
    expect(plan({}, interrupted).plugin.install?.action).toBe("replace");
  });

  test("refuses what IPv6 cannot do", () => {
    const cluster = facts({
      ranges: { ...facts().ranges, pods: ["fd00::/56"] },
      nodes: [node("cp1", 1, { podCidrs: ["fd00::/64"] })],
    });
    const { problems } = check(flannel({ mtu: 1200, interface: { cidr: "192.0.2.0/24" } }), cluster);
    expect(problems.map(({ path }) => path)).toEqual(["weft:network.mtu", "weft:network.interface.cidr"]);
  });
});

describe("prepare-node.sh", () => {
  const conflist = "etc/cni/net.d/10-flannel.conflist";

  function machine(plugins = ["bridge", "host-local", "portmap", "loopback"], sysctl: string | null = "1") {
    const box = new Sandbox();
    for (const plugin of plugins) box.write(`opt/cni/bin/${plugin}`, "", 0o755);
    if (sysctl) box.write("proc/sys/net/bridge/bridge-nf-call-iptables", `${sysctl}\n`);
    box.write("etc/kube-flannel/cni-conf.json", "the config");
    box.write("etc/cni/net.d/99-loopback.conf");
    box.write("dev/termination-log");
    box.program("nc", "");
    box.program("sleep", "");
    const command = asKubeletRunsIt(flannelDaemonSet(base).spec!.template.spec!.initContainers![1]!.command);
    const api = ["env", "KUBERNETES_SERVICE_HOST=api", "KUBERNETES_SERVICE_PORT=443"];
    const prepare = () =>
      box.run([...api, ...command.map((word) => (word.startsWith("/") ? box.path(word) : word))]).status;
    return { box, prepare, report: () => box.read("dev/termination-log") };
  }

  test("installs the configuration, again and again", () => {
    const { box, prepare, report } = machine(["bridge", "host-local", "portmap"]);
    symlinkSync("/outside/the/container", box.path("opt/cni/bin/loopback"));
    expect([prepare(), prepare(), box.read(conflist), report()]).toEqual([0, 0, "the config", ""]);
  });

  test.each([
    ["until the API answers", 3, 3],
    ["for a while if it does not", 99, 15],
  ])("holds flanneld back %s", (_, answered, attempts) => {
    const { box, prepare } = machine();
    box.program("nc", `echo "$*" >>dialled; [ "$(wc -l <dialled)" = ${answered} ]`);
    expect([prepare(), box.read("dialled"), box.read(conflist)]).toEqual([
      0,
      "api 443\n".repeat(attempts),
      "the config",
    ]);
  });

  test("names everything that is missing, and installs nothing", () => {
    const { box, prepare, report } = machine(["bridge", "loopback"], null);
    expect(prepare()).toBe(1);
    expect(report()).toMatch(/^.*bin\/host-local.*\n.*bin\/portmap.*\n.*br_netfilter.*\n$/);
    expect(existsSync(box.path(conflist))).toBe(false);
  });

  test("names a sysctl that is off, and a configuration that would win", () => {
    const { box, prepare, report } = machine(undefined, "0");
    box.write("etc/cni/net.d/05-old.conf");
    expect(prepare()).toBe(1);
    expect(report()).toMatch(/net\.bridge\.bridge-nf-call-iptables off.*\n.*05-old\.conf, which would be used/);
  });
});
