import { describe, expect, test } from "vitest";
import { calicoSchema } from "../../../../components/calico/settings";
import { describeProblems } from "../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../components/core/config/section";
import {
  afterRun,
  altered,
  bare,
  calico,
  calicoNodeOf,
  calicoOnEtcd,
  cniConfigOf,
  dualStack,
  podOf,
  stored,
  variablesOf,
} from "../../support/calico";
import { stack } from "../../support/hosts";
import { check, foreignKubeProxy, node, nodesUpTo, plan } from "../../support/facts";

const planned = (settings: object, cluster = bare()) => plan(calico(settings), cluster);

test.each<[object, string, string]>([
  [{ version: "v2.6.2" }, "version", "its data needs a migration"],
  [{ version: "3.23.5" }, "version", "3.24 to 3.33"],
  [{ version: "3.34.0" }, "version", "3.24 to 3.33"],
  [{ version: "4.30.0" }, "version", "3.24 to 3.33"],
  [{ version: 3.3 }, "version", "3.30 and 3.3 can no longer be told apart"],
  [{ encapsulation: "vxlan-crosssubnet" }, "encapsulation", "Did you mean vxlan-cross-subnet?"],
  [{ blockSize: 19 }, "blockSize", "from 20 to 32"],
  [{ pools: [{ cidr: "10.244.0.0/17" }] }, "pools", "a map from each one's name"],
  [{ pools: { blue: { cidr: "10.244.0.1/17" } } }, "pools.blue.cidr", "Did you mean 10.244.0.0/17?"],
  [{ pools: { my_pool: { cidr: "10.244.0.0/17" } } }, "pools.my_pool", "letters, digits, dots and hyphens"],
  [{ pools: { a: { cidr: "10.244.0.0/17", nodes: "a='}||all()" } } }, "pools.a.nodes", "not a label selector"],
  [{ bgp: { asNumber: 2 ** 32 } }, "bgp.asNumber", "out of range"],
  [{ bgp: { peers: { tor: { address: "tor.example.com", asNumber: 1 } } } }, "bgp.peers.tor.address", "not an IP"],
  [{ bgp: { clusterId: "fd00::1" } }, "bgp.clusterId", "the form of an IPv4 address"],
  [{ crds: "http://example.com/crds.yaml" }, "crds", "Use https"],
  [{ crds: "http://localhost.example.com/crds.yaml" }, "crds", "Use https"],
  [{ felix: "logSeverityScreen=Debug" }, "felix", "a map of settings"],
  [{ felix: { "A=1 B": "x" } }, "felix", "not a setting of Felix"],
  [{ felix: { failsafeInboundHostPorts: [{ port: 22 }] } }, "felix", "not a setting of Felix"],
  [{ felix: { ipipMTU: 1400, FELIX_IPINIPMTU: 1400 } }, "felix", "IpInIpMtu is set twice"],
  [{ felix: { routeRefreshInterval: "often" } }, "felix", "not a length of time"],
  [{ felix: { etcdEndpoints: "x" } }, "felix", "weft:etcd"],
  [{ felix: { typhaK8sServiceName: "x" } }, "felix", "weft:network.typha"],
  [{ felix: { FELIX_HEALTHENABLED: false } }, "felix", "needs Felix's health report"],
])("%j is refused before the cluster is read", (settings, path, words) => {
  const { problems = [] } = parseSettings(stackSchema, calico(settings));
  expect(problems.map((each) => each.path)).toEqual([`weft:network.${path}`]);
  expect(describeProblems(problems)).toContain(words);
});

test.each<[object, string, string]>([
  [calico({ datastore: "etcd" }), "network.datastore", "Nothing says where etcd is"],
  [calico({}, { etcd: { endpoints: "http://192.0.2.1:2379" } }), "etcd", "calico does not use etcd"],
  [
    { ...calicoOnEtcd(), etcd: { endpoints: "http://192.0.2.1:2379", prefix: "/mine" } },
    "etcd.prefix",
    "always under /calico",
  ],
  [calicoOnEtcd({ crds: "crds.yaml" }), "network.crds", "has no CRDs"],
  [calicoOnEtcd({ typha: { replicas: 1 } }), "network.typha.replicas", "only relieves the API server"],
  [calico({ typha: { replicas: 4 } }), "network.typha.replicas", "Give at most 3"],
  [calico({ interface: { regex: "eth[0-9]{1,2}" } }), "network.interface.regex", "takes a comma"],
])("%j is refused by the plan", (args, path, words) => {
  const { problems, refusal } = check(args, bare());
  expect(problems.map((each) => each.path)).toEqual([`weft:${path}`]);
  expect(refusal).toContain(words);
});

test("a handover from a static pod is refused", () => {
  const cluster = bare({ objects: [stored("IPPool", "old", { cidr: "10.244.0.0/16" })] });
  expect(check(calico({ handover: { staticPod: "calico" } }), cluster).problems).toMatchObject([
    { path: "weft:network.handover.staticPod", reason: expect.stringContaining("only from a systemd unit") },
  ]);
});

describe("the version", () => {
  test.each([
    ["v1.22.17", "v3.24."],
    ["v1.26.0", "v3.26."],
    ["v1.30.2+k3s1", "v3.29."],
    ["v1.34.3", "v3.32."],
  ])("on Kubernetes %s is by default one that is tested there, %s*", (version, line) => {
    const { plan: chosen, notices } = check(calico(), bare({ version }));
    expect(calicoNodeOf(chosen).image).toContain(`:${line}`);
    expect(notices).not.toContain("is tested on");
  });

  test("draws a warning on a Kubernetes that it is not tested on", () => {
    expect(check(calico({ version: "3.29.0" }), bare())).toMatchObject({
      problems: [],
      notices: expect.stringContaining("Calico v3.29.0 is tested on Kubernetes 1.29 to 1.32"),
    });
  });

  test.each([
    ["3.28.3", "v1.24.9", []],
    ["3.28.4", "v1.24.9", [expect.stringContaining("incompatible with Kubernetes before 1.25")]],
    ["3.32.1", "v1.22.4", [expect.stringContaining("incompatible with Kubernetes before 1.25")]],
    ["3.28.4", "v1.25.0", []],
  ])("%s on Kubernetes %s is refused only if its makers rule that out", (version, kubernetes, reasons) => {
    const { problems } = check(calico({ version }), bare({ version: kubernetes }));
    expect(problems.map(({ reason }) => reason)).toEqual(reasons);
  });

  test.each([
    ["3.32.1", "5.4.0-216-generic", true],
    ["3.32.1", "5.10.0-34-amd64", false],
    ["3.31.7", "4.18.0-553.el8_10.x86_64", false],
  ])("%s on Linux %s draws a warning: %s", (version, kernelVersion, warns) => {
    const { notices } = check(calico({ version }), altered(bare(), "w1", { kernelVersion }));
    expect(notices.includes("Linux 5.10 or later, which is not on w1.")).toBe(warns);
  });

  test("stays as it runs when it is left out", () => {
    expect(check(calico(), afterRun(calico({ version: "3.30.1" })))).toMatchObject({
      notices: "",
      plan: { summary: { network: { plugin: "calico", version: "v3.30.1" } } },
    });
  });

  test.each([
    ["3.30.0", "3.32.0", undefined],
    ["3.29.0", "3.32.0", "is a long step"],
    ["3.31.2", "3.31.1", undefined],
    ["3.31.0", "3.30.0", "may not understand"],
  ])("from %s to %s warns: %s", (from, version, words) => {
    const { notices } = check(calico({ version }), afterRun(calico({ version: from })));
    expect(/is a long step|may not understand/.exec(notices)?.[0]).toBe(words);
  });
});

describe("Felix", () => {
  test.each<[object, object]>([
    [{ logSeverityScreen: "Warning" }, { LOGSEVERITYSCREEN: "Warning" }],
    [{ FELIX_BPFENABLED: false }, { BPFENABLED: "false" }],
    [{ ipipMTU: 1400 }, { IPINIPMTU: "1400" }],
    [{ reportingInterval: "1m30s" }, { REPORTINGINTERVALSECS: "90" }],
    [{ routeRefreshInterval: 0 }, { ROUTEREFRESHINTERVAL: "0" }],
    [{ failsafeInboundHostPorts: ["tcp:22", "udp:68"] }, { FAILSAFEINBOUNDHOSTPORTS: "tcp:22,udp:68" }],
    [{ failsafeInboundHostPorts: [] }, { FAILSAFEINBOUNDHOSTPORTS: "none" }],
    [{ logPrefix: null }, {}],
  ])("reads %j as %j", (felix, variables) => {
    expect(calicoSchema.parse({ felix }).felix).toEqual(variables);
  });

  test("gets any text as text", () => {
    const logPrefix = `$(NODENAME) $$ '"; touch pwned\n- name: X`;
    const { env } = calicoNodeOf(planned({ felix: { logPrefix } }));
    expect(env).toContainEqual({ name: "FELIX_LOGPREFIX", value: `$$(NODENAME) $$$$ '"; touch pwned\n- name: X` });
  });

  test("takes the stack's word over Weft's defaults, once", () => {
    const { env } = calicoNodeOf(planned({ mtu: 1400, felix: { vxlanMTU: 1300, iptablesBackend: "Legacy" } }));
    expect(env!.filter(({ name }) => /VXLANMTU$|IPTABLESBACKEND/.test(name)).map(({ value }) => value)).toEqual([
      "1300",
      "Legacy",
    ]);
  });

  test("gets a name that Weft does not know, with a warning", () => {
    const { plan: withSlip, notices } = check(calico({ felix: { logSeverityScren: "Info" } }), bare());
    expect(notices).toContain("LOGSEVERITYSCREN (did you mean LogSeverityScreen?)");
    expect(variablesOf(withSlip).FELIX_LOGSEVERITYSCREN).toBe("Info");
  });

  test("is not restarted by another spelling or order", () => {
    const cluster = afterRun(calico({ felix: { logPrefix: "x", reportingInterval: "1m" } }));
    expect(check(calico({ felix: { FELIX_REPORTINGINTERVALSECS: 60, LogPrefix: "x" } }), cluster).notices).toBe("");
  });

  test("is probed where the stack puts its health report", () => {
    const { readinessProbe } = calicoNodeOf(planned({ felix: { healthPort: 9199, healthHost: "0.0.0.0" } }));
    expect(readinessProbe!.httpGet).toEqual({ host: "localhost", port: 9199, path: "/readiness" });
  });

  test("gets the eBPF file system only to start or to leave that data plane", () => {
    const mounts = (bpfEnabled?: boolean) =>
      podOf(planned({ felix: { bpfEnabled } })).initContainers!.some(({ name }) => name === "mount-bpffs");
    expect([mounts(true), mounts(false), mounts()]).toEqual([true, true, false]);
  });

  test.each([
    ["iptables", "3.32.0", "auto", "Disabled"],
    ["nftables", "3.32.0", "auto", "Enabled"],
    ["nftables", "3.30.0", "nft", undefined],
    ["ipvs", "3.30.0", "auto", undefined],
  ])("writes its rules beside a kube-proxy in mode %s, in %s", (mode, version, backend, nftables) => {
    const managed = plan(calico({ version }, { kubeProxy: { mode } }), bare());
    const foreign = planned({ version }, bare(foreignKubeProxy(`mode: ${mode}`)));
    for (const variables of [managed, foreign].map(variablesOf)) {
      expect([variables.FELIX_IPTABLESBACKEND, variables.FELIX_NFTABLESMODE]).toEqual([backend, nftables]);
    }
  });
});

describe("a node's address", () => {
  const ipv6Only = () =>
    bare({
      ranges: { ...bare().ranges, pods: ["fd00:244::/56"] },
      nodes: [node("cp1", 1, { addresses: ["2001:db8::1"], podCidrs: [] })],
    });

  test.each([
    [undefined, "kubernetes-internal-ip", "kubernetes-internal-ip"],
    ["eth0.100", "interface=^eth0\\.100$", "interface=^eth0\\.100$"],
    ["a,b", "interface=^a\\x2cb$", "interface=^a\\x2cb$"],
    [{ regex: "^en" }, "interface=^en", "interface=^en"],
    [{ cidr: "192.0.2.0/24" }, "cidr=192.0.2.0/24", "kubernetes-internal-ip"],
    [{ canReach: "2001:db8::9" }, "kubernetes-internal-ip", "can-reach=2001:db8::9"],
  ])("with the interface %j", (choice, v4, v6) => {
    expect(variablesOf(planned({ interface: choice }, dualStack()))).toMatchObject({
      IP_AUTODETECTION_METHOD: v4,
      IP6_AUTODETECTION_METHOD: v6,
    });
  });

  test.each([
    ["IPv4", bare, { IP: "autodetect", IP6: "none", FELIX_IPV6SUPPORT: "false" }, [undefined, undefined]],
    ["dual-stack", dualStack, { IP: "autodetect", IP6: "autodetect", FELIX_IPV6SUPPORT: "true" }, ["true", "true"]],
    ["IPv6", ipv6Only, { IP: "none", IP6: "autodetect", CALICO_ROUTER_ID: "hash" }, ["false", "true"]],
  ])("and its pods' on %s", (_, cluster, variables, assigns) => {
    const chosen = planned({}, cluster());
    const { ipam } = cniConfigOf(chosen).plugins[0];
    expect(variablesOf(chosen)).toMatchObject(variables);
    expect([ipam.assign_ipv4, ipam.assign_ipv6]).toEqual(assigns);
  });

  test("must be on its Node in each family, unless the stack names the interface", () => {
    const cluster = { ...dualStack(), nodes: dualStack().nodes.map((each) => ({ ...each, addresses: ["192.0.2.1"] })) };
    expect(check(calico(), cluster).refusal).toContain("an IPv6 address of each node, and these Nodes show none: cp1");
    expect(check(calico({ interface: "eth1" }), cluster).problems).toEqual([]);
  });

  test.each([
    [undefined, {}, ["weft:hosts.new.nodeIp"]],
    ["192.0.2.9", {}, ["weft:hosts.new.nodeIp"]],
    [["192.0.2.9", "2001:db8::9"], {}, []],
    [undefined, { interface: "eth1" }, []],
  ])("must be given in each family for a host that joins: nodeIp %j, with %j", (nodeIp, settings, paths) => {
    const { problems } = check(calico(settings, stack({ new: { address: "192.0.2.9", nodeIp } })), dualStack());
    expect(problems.map(({ path }) => path)).toEqual(paths);
  });
});

test("the MTU reaches pods and tunnels, and must suit IPv6", () => {
  const chosen = planned({ mtu: 1200 });
  expect(cniConfigOf(chosen).plugins[0].mtu).toBe(1200);
  expect(variablesOf(chosen)).toMatchObject({ FELIX_VXLANMTU: "1200", FELIX_IPINIPMTU: "1200" });
  expect(check(calico({ mtu: 1200 }), dualStack()).problems).toMatchObject([{ path: "weft:network.mtu" }]);
});

describe("Typha", () => {
  const replicas = (args: object, cluster = bare()) =>
    (plan(args, cluster).plugin.agent.objects.typha as any)?.spec.replicas;

  test("never comes by default, since its port is open to all, and is advised from 51 nodes", () => {
    const large = bare({ nodes: nodesUpTo(51) });
    expect(replicas(calico(), large)).toBeUndefined();
    const advice = (cluster: typeof large, args: object = calico()) =>
      check(args, cluster).notices.includes("port 5473");
    expect([advice(large), advice(bare({ nodes: nodesUpTo(50) })), advice(large, calicoOnEtcd())]).toEqual([
      true,
      false,
      false,
    ]);
  });

  test("is only advised to a cluster that has grown, and stays when its line is dropped", () => {
    const small = afterRun(calico());
    const grown = { ...small, nodes: [...small.nodes, ...nodesUpTo(51).slice(3)] };
    expect(replicas(calico(), grown)).toBeUndefined();
    expect(check(calico(), grown).notices).toContain("weft:network.typha.replicas: 3 would spare it that");
    expect(replicas(calico(), afterRun(calico({ typha: { replicas: 2 } })))).toBe(2);
  });

  test("is found by Felix through its Service", () => {
    const chosen = planned({ typha: { replicas: 1 } });
    const service = Object.values(chosen.plugin.agent.objects).find(({ kind }) => kind === "Service")!;
    expect(variablesOf(chosen).FELIX_TYPHAK8SSERVICENAME).toBe(service.metadata!.name);
    expect(variablesOf(planned({}))).not.toHaveProperty("FELIX_TYPHAK8SSERVICENAME");
  });
});
