import { describe, expect, test } from "vitest";
import { describeProblems } from "../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../components/core/config/section";
import { canal as upstreamCanal } from "../../../installs/calico";
import { afterRun, altered, bare, cniConfigOf, dualStack, podOf, stepsOf, variablesOf } from "../../support/calico";
import { check, plan } from "../../support/facts";
import { stack } from "../../support/hosts";
import { applied } from "../../support/installs";

const files = { caCert: "/pki/ca.pem", clientCert: "/pki/{node}.pem", clientKey: "/pki/{node}.key" };
const canal = (settings: object = {}) => ({ network: { plugin: "canal", ...settings } });
const onEtcd = (settings: object = {}, etcd: object = {}, hosts: object = { cp1: { roles: ["control-plane"] } }) => ({
  ...canal({ datastore: "etcd", ...settings }),
  etcd: { endpoints: ["192.0.2.1", "192.0.2.2"], ...files, ...etcd },
  ...stack(hosts),
});

test.each<[object, string, string]>([
  [{ flannelVersion: "v0.13.0" }, "flannelVersion", "v0.14.0 and later"],
  [{ certDir: "/etc" }, "certDir", "not a folder of its own"],
  [{ certDir: "/etc/canal/.." }, "certDir", "/etc/canal/.."],
  [{ subnetLength: 127 }, "subnetLength", "from 1 to 126"],
  [{ encapsulation: "ipip" }, "encapsulation", "weft:network.encapsulation"],
])("%j is refused before the cluster is read", (settings, path, words) => {
  const { problems = [] } = parseSettings(stackSchema, canal(settings));
  expect(problems.map((each) => each.path)).toEqual([`weft:network.${path}`]);
  expect(describeProblems(problems)).toContain(words);
});

test.each<[object, (settings: object) => object, string, string]>([
  [{ subnetLength: 24 }, canal, "subnetLength", "its Node's block"],
  [{ certDir: "/etc/my/certs" }, canal, "certDir", "has no certificates"],
  [{ flannelVersion: "v0.16.3", backend: "wireguard" }, canal, "flannelVersion", "Use v0.17.0 or later"],
  [{ flannelVersion: "v0.18.1", interface: { canReach: "192.0.2.9" } }, canal, "flannelVersion", "canReach"],
  [{ backend: "host-gw", vni: 2 }, canal, "vni", "has none"],
  [{ subnetLength: 17 }, onEtcd, "subnetLength", "Give from 18 to 30"],
  [{ subnetLength: 31 }, onEtcd, "subnetLength", "Give from 18 to 30"],
  [{ subnetLength: [24, 64] }, onEtcd, "subnetLength", "more lengths than pod ranges"],
])("%j is refused by the plan", (settings, on, path, words) => {
  const { problems, refusal } = check(on(settings), bare());
  expect(problems.map((each) => each.path)).toEqual([`weft:network.${path}`]);
  expect(refusal).toContain(words);
});

test("an adopted Canal is refused a feature that its flanneld's version lacks", () => {
  const settings = { flannelVersion: "v0.18.1", interface: { canReach: "192.0.2.9" } };
  expect(check(canal(settings), applied(upstreamCanal())).problems).toMatchObject([
    { path: "weft:network.flannelVersion", reason: "It lacks interface.canReach." },
  ]);
});

describe.each([
  ["the Kubernetes datastore", canal, "canal", "crds"],
  ["etcd", onEtcd, "canal-node", "seed"],
])("on %s", (_, on, daemonSet, first) => {
  test("an install makes no pool, and a second run does nothing", () => {
    const planned = plan(on(), bare());
    expect([planned.plugin.agent.daemonSet.metadata!.name, stepsOf(planned)]).toEqual([
      daemonSet,
      [first, "install", "controllers"],
    ]);
    expect(variablesOf(planned).CALICO_NETWORKING_BACKEND).toBe("none");
    expect(stepsOf(plan(on(), afterRun(on())))).toEqual([]);
  });

  test("each version stays as it runs when it is left out, and Flannel's changes node by node", () => {
    const cluster = afterRun(on({ version: "3.31.0", flannelVersion: "v0.26.0" }));
    expect(stepsOf(plan(on(), cluster))).toEqual([]);
    expect(stepsOf(plan(on({ flannelVersion: "v0.27.0" }), cluster))).toEqual(["waves"]);
  });

  test("every mount has its one volume", () => {
    const { initContainers = [], containers, volumes = [] } = podOf(plan(on(), bare()));
    const mounted = [...initContainers, ...containers].flatMap(({ volumeMounts = [] }) => volumeMounts);
    expect(volumes.map(({ name }) => name).sort()).toEqual([...new Set(mounted.map(({ name }) => name))].sort());
  });
});

test("on the Kubernetes datastore pods take their addresses from their Node's blocks", () => {
  const planned = plan(canal(), dualStack());
  expect(cniConfigOf(planned).plugins[0]).toMatchObject({
    type: "calico",
    ipam: { type: "host-local", ranges: [[{ subnet: "usePodCidr" }], [{ subnet: "usePodCidrIPv6" }]] },
  });
  expect(variablesOf(planned)).toMatchObject({ USE_POD_CIDR: "true", FELIX_IPV6SUPPORT: "true" });
  expect(check(canal(), altered(bare(), "w1", { podCidrs: [] })).refusal).toContain("these lack one: w1");
});

describe("on etcd", () => {
  const seedOf = (args: object, cluster = bare()) => plan(args, cluster).plugin.networkConfig!.work!;

  test("a node gets its certificate, then the plugins, and last the configuration that names the copy", () => {
    const planned = plan(onEtcd({ certDir: "/etc/my/certs" }), bare());
    const { initContainers = [], containers } = podOf(planned);
    expect(initContainers.map(({ name }) => name)).toEqual([
      "install-certificates",
      "install-cni-plugin",
      "install-cni",
    ]);
    expect(initContainers[0]!.command!.slice(-3)).toEqual([
      "/pki/ca.pem",
      "/pki/$(NODE_NAME).pem",
      "/pki/$(NODE_NAME).key",
    ]);
    const key = "/etc/my/certs/key.pem";
    expect(cniConfigOf(planned).plugins[0]).toMatchObject({
      type: "flannel",
      delegate: { type: "calico", etcd_key_file: key },
    });
    expect(containers[0]!.args).toContain(`--etcd-keyfile=${key}`);
    expect(variablesOf(planned).ETCD_KEY_FILE).toBe(key);
    expect(planned.plugin.agent.hostFiles).toContain(key);
  });

  test("the network is written under the prefix, with the host's own certificate and every member", () => {
    const { args } = seedOf(onEtcd({ subnetLength: 25 }, { prefix: "/cluster.local/network" })).script;
    expect(args).toEqual(
      expect.arrayContaining([
        "endpoint=https://192.0.2.1:2379",
        "endpoint=https://192.0.2.2:2379",
        "key=/pki/cp1.key",
        "name=/cluster.local/network/config",
        "leases=/cluster.local/network/subnets/",
        "wanted=SubnetLen=25",
        "usual=SubnetLen=24",
      ]),
    );
    expect(JSON.parse(args.find((word) => word.startsWith("value="))!.slice(6))).toMatchObject({
      Network: "10.244.0.0/16",
      SubnetLen: 25,
      Backend: { Type: "vxlan" },
    });
  });

  test.each([
    ["v0.17.0", "api=2", false],
    ["v0.18.0", "api=3", true],
  ])("Flannel %s is served with %s", (flannelVersion, api, releasesLeases) => {
    const { networkConfig, agent } = plan(onEtcd({ flannelVersion }), bare()).plugin;
    expect([networkConfig!.work!.script.args[0], agent.leases !== undefined]).toEqual([api, releasesLeases]);
  });

  test("etcdctl runs on a host that is up, and there must be one", () => {
    const args = onEtcd({}, {}, { w1: { roles: ["etcd"] }, cp1: { roles: ["control-plane"] } });
    expect(seedOf(args).script.args).toContain("key=/pki/w1.key");
    expect(seedOf(args, altered(bare(), "w1", { health: "down" })).script.args).toContain("key=/pki/cp1.key");
    expect(check(onEtcd({}, {}, {}), bare()).problems).toMatchObject([{ path: "weft:hosts" }]);
  });

  test("the first subnet, which Flannel never gives out, is not counted", () => {
    const [args, { nodes }] = [onEtcd({ subnetLength: 18 }), bare()];
    expect(plan(args, bare()).summary.capacity).toMatchObject({ nodes: 3, nodesLeft: 0 });
    expect(check(args, bare({ nodes: [...nodes, { ...nodes[1]!, name: "w3" }] })).refusal).toContain("10.244.0.0/16");
  });

  test.each<[object, object, string]>([
    [{ subnetLength: 25 }, {}, "subnetLength 24 → 25"],
    [{ flannelVersion: "v0.17.0" }, {}, "etcdApi v3 → v2"],
    [{}, { prefix: "/other" }, "etcdPrefix /coreos.com/network → /other"],
    [{ backend: "host-gw" }, {}, "backend vxlan → host-gw"],
  ])("%j with %j would split a running network", (settings, etcd, words) => {
    expect(check(onEtcd(settings, etcd), afterRun(onEtcd())).refusal).toContain(words);
  });
});

test.each([
  [canal, onEtcd],
  [onEtcd, canal],
])("the datastore of a running Canal cannot change, though its DaemonSet would have another name (%#)", (from, to) => {
  expect(check(to(), afterRun(from())).refusal).toMatch(/datastore \w+ → \w+/);
});
