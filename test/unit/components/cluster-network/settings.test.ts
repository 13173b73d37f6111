import { describe, expect, test } from "vitest";
import { describeProblems } from "../../../../components/core/config/diagnostics";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { parseSettings } from "../../../../components/core/config/section";
import { flannelSchema } from "../../../../components/flannel/settings";

const network = { plugin: "flannel" };
const accepted = (args: object) => stackSchema.parse({ network, ...args });
const problems = (args: object) => parseSettings(stackSchema, { network, ...args }).problems ?? [];

test("the smallest stack names only the plugin", () => {
  expect(accepted({})).toMatchObject({
    cluster: {},
    hosts: [],
    ssh: {},
    network: { name: "flannel" },
  });
  expect(accepted({}).kubeProxy).toBeUndefined();
});

describe("values as people type them", () => {
  test("numbers as text, capitals, spaces and a version without its v", () => {
    expect(
      flannelSchema.parse({ mtu: " 1400", backend: " Host_GW ", version: "0.28.4 ", cniBinDir: "/usr/lib/cni/" }),
    ).toEqual({
      mtu: 1400,
      backend: "host-gw",
      datastore: "kubernetes",
      version: "v0.28.4",
      cniBinDir: "/usr/lib/cni",
    });
    expect(
      accepted({
        network: { plugin: "Flannel " },
        ssh: { port: "2222", user: 1001 },
        kubeProxy: { mode: "IPVS", version: "V1.34.3" },
      }),
    ).toMatchObject({
      network: { name: "flannel" },
      ssh: { port: 2222, user: "1001" },
      kubeProxy: { mode: "ipvs", version: "v1.34.3" },
    });
  });

  test.each([["10.244.0.0/16, FD00:0244:0::/56"], [["10.244.0.0/16", " fd00:244::/56"]]])(
    "two ranges as %j",
    (podCidr) => {
      expect(accepted({ cluster: { podCidr, nodePrefix: "/24,64" } }).cluster).toMatchObject({
        podCidr: ["10.244.0.0/16", "fd00:244::/56"],
        nodePrefix: [24, 64],
      });
    },
  );

  test("a host needs only its name, in any case", () => {
    const name = "w1.example.com";
    expect(accepted({ hosts: { "W1.Example.com": null } }).hosts).toMatchObject([
      { key: "W1.Example.com", name, address: name, nodeName: name, roles: ["worker"], nodeIp: [], state: "present" },
    ]);
    expect(
      accepted({ hosts: { a: { address: "[FD00::0021]", roles: "control_plane, etcd", nodeName: undefined } } }).hosts,
    ).toMatchObject([{ address: "fd00::21", roles: ["control-plane", "etcd"], nodeName: "a" }]);
  });

  test("a key with nothing after it is unset", () => {
    const settings = accepted({ kubeProxy: "", join: null, ssh: { user: null, port: "" } });
    expect([settings.kubeProxy, settings.ssh.user, settings.ssh.port]).toEqual([undefined, undefined, undefined]);
  });
});

describe("refusals", () => {
  test.each<[object, string, string]>([
    [{ netwrok: {} }, "weft:netwrok", "Did you mean network?"],
    [{ kube_proxy: {} }, "weft:kube_proxy", "Did you mean kubeProxy?"],
    [{ dashboard: {} }, "weft:dashboard", "The settings here are: cluster, network"],
    [{ cluster: { podCIDR: "x" } }, "weft:cluster.podCIDR", "Did you mean podCidr?"],
    [{ cluster: { contxt: null } }, "weft:cluster.contxt", "Did you mean context?"],
    [{ cluster: "prod" }, "weft:cluster", "must be a map"],
    [{ cluster: { podCidr: "10.244.0.1/16" } }, "weft:cluster.podCidr", "Did you mean 10.244.0.0/16?"],
    [{ cluster: { podCidr: "10.244.0.0" } }, "weft:cluster.podCidr", "not an address range"],
    [{ cluster: { podCidr: "010.244.0.0/16" } }, "weft:cluster.podCidr", "not an address range"],
    [{ cluster: { podCidr: "10.244.0.0/33" } }, "weft:cluster.podCidr", "not an address range"],
    [{ cluster: { podCidr: ["10.1.0.0/16", "10.2.0.0/16"] } }, "weft:cluster.podCidr", "same IP version"],
    [{ cluster: { podCidr: "10.0.0.0/8", serviceCidr: "10.96.0.0/16" } }, "weft:cluster.podCidr", "overlaps"],
    [{ network: undefined }, "weft:network.plugin", "pulumi config set --path weft:network.plugin flannel"],
    [{ network: "flannel" }, "weft:network", "{plugin: flannel}"],
    [{ network: { plugin: "flanel" } }, "weft:network.plugin", "Did you mean flannel?"],
    [{ network: { ...network, version: 3.3 } }, "weft:network.version", "3.30 and 3.3"],
    [{ network: { ...network, version: "v0.28" } }, "weft:network.version", "not a whole version"],
    [{ network: { ...network, version: "0.13.0" } }, "weft:network.version", "v0.14.0 and later"],
    [{ network: { ...network, mtu: 100 } }, "weft:network.mtu", "from 576"],
    [{ network: { ...network, mtu: 1400.5 } }, "weft:network.mtu", "whole number"],
    [{ network: { ...network, interface: "eth0 --evil" } }, "weft:network.interface", "not an interface's name"],
    [{ network: { ...network, interface: { regex: "eth(?!0)" } } }, "weft:network.interface.regex", "Go accepts"],
    [
      { network: { ...network, interface: { regex: "e", canReach: "192.0.2.1" } } },
      "weft:network.interface",
      "exactly one",
    ],
    [{ kubeProxy: { version: "1.34.3", image: "a/b:c" } }, "weft:kubeProxy.version", "Keep one"],
    [{ kubeProxy: { config: { mode: "ipvs" } } }, "weft:kubeProxy.config", "weft:kubeProxy.mode"],
    [{ hosts: ["w1"] }, "weft:hosts", "must be a map"],
    [{ hosts: { "w1; reboot": {} } }, 'weft:hosts["w1; reboot"]', "not a host name"],
    [{ hosts: { w1: { address: "10.0.0.256" } } }, "weft:hosts.w1.address", "not an IP address"],
    [{ hosts: { w1: {}, W1: {} } }, "weft:hosts.W1", "same name"],
    [{ hosts: { a: { address: "192.0.2.1" }, b: { address: "192.0.2.1" } } }, "weft:hosts.b", "same address"],
    [{ hosts: { w1: { example: { com: {} } } } }, "weft:hosts.w1.example", 'weft:hosts["w1.example.com"]'],
    [{ ssh: { user: false } }, "weft:ssh.user", "in quotes"],
  ])("%j", (args, path, words) => {
    expect(problems(args).map((problem) => problem.path)).toEqual([path]);
    expect(describeProblems(problems(args))).toContain(words);
  });

  test("come together, each with its path, value and remedy", () => {
    const args = { network: { ...network, mtu: "big", bakend: "x" }, ssh: { port: 0 } };
    expect(describeProblems(problems(args))).toMatchInlineSnapshot(`
      "Weft found 3 problems and has changed nothing.

      weft:network.mtu = "big"
        That is not a number.
        Give a whole number from 576 to 65000.

      weft:network.bakend
        There is no such setting.
        Did you mean backend?

      weft:ssh.port = 0
        That is out of range.
        Give a whole number from 1 to 65535."
    `);
  });

  test("never show what may be a secret", () => {
    const args = {
      ssh: { pasword: "hunter2", privateKey: ["hunter2"], port: "hunter2\nmore" },
      cluster: [{ kubeconfig: "hunter2" }],
      hosts: { w1: { shh: { password: "hunter2" } } },
    };
    expect(problems(args)).toHaveLength(5);
    expect(describeProblems(problems(args))).not.toContain("hunter2");
  });
});
