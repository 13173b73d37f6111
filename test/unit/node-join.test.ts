import { describe, expect, test, vi } from "vitest";
import { parse } from "yaml";
import { newToken } from "../../cluster/join-token";
import { caPins } from "../../components/node-join/join-config";
import { afterInstall, check, daemonSet, facts, node, plan } from "./support/facts";
import { fixture, Sandbox } from "./support/files";

// From: openssl x509 -pubkey -noout | openssl pkey -pubin -outform der | sha256sum
const rsaPin = "sha256:f9bca77141f494d343eacedb884e605c66cf8db237e2cdb54ba8455751fa78d9";
const ecdsaPin = "sha256:4251ca473f0ce49a1a603ed39c2ed35f4f6d0edb2d7c69c1a188e8e9238796a3";

function stack(hosts: object, more: object = {}, knownHosts = "* ssh-ed25519 AAAA") {
  vi.stubEnv("SSH_AUTH_SOCK", "/an/agent");
  return { hosts, ssh: { knownHosts: new Sandbox().write("known_hosts", knownHosts), ...more } };
}

test("pins RSA and ECDSA authorities, and each of a bundle", () => {
  expect(caPins(fixture("ca-rsa.crt") + fixture("ca-ecdsa.crt"))).toEqual([rsaPin, ecdsaPin]);
});

test("a token is well formed, new, and never takes an id that is in use", () => {
  const ids = ["a", "b", "c"].flatMap((first) =>
    Array.from("abcdefghijklmnopqrstuvwxyz0123456789", (second) => `weft${first}${second}`),
  );
  const tokens = Array.from({ length: 200 }, () => newToken(ids));
  for (const token of tokens) expect(token).toMatch(/^weft[^abc][a-z0-9]\.[a-z0-9]{16}$/);
  expect(new Set(tokens).size).toBe(200);
});

describe("the JoinConfiguration", () => {
  function configFor(version: string) {
    const args = { ...stack({ W1: { nodeIp: "192.0.2.21,fd00::21" } }), join: { ignorePreflightErrors: "Swap" } };
    const { hosts, token } = plan(args, facts({ version })).joins;
    return { config: parse(hosts[0]!.work!.script.input), token: token!.token, args: hosts[0]!.work!.script.args };
  }

  test("pins the CA and registers the node tainted", () => {
    const { config, token, args } = configFor("v1.31.0");
    expect(config).toEqual({
      apiVersion: "kubeadm.k8s.io/v1beta4",
      kind: "JoinConfiguration",
      discovery: { bootstrapToken: { apiServerEndpoint: "192.0.2.1:6443", token, caCertHashes: [ecdsaPin] } },
      timeouts: { discovery: "1m0s" },
      nodeRegistration: {
        name: "w1",
        taints: [{ key: "weft/unverified", effect: "NoSchedule" }],
        ignorePreflightErrors: ["Swap"],
        kubeletExtraArgs: [
          { name: "node-labels", value: "weft/joined=true" },
          { name: "node-ip", value: "192.0.2.21,fd00::21" },
        ],
      },
    });
    expect(args.join(" ")).not.toContain(token);
    expect(args).toEqual(
      expect.arrayContaining([
        "executable=/opt/cni/bin/portmap",
        "module=br_netfilter:/proc/sys/net/bridge/bridge-nf-call-iptables",
      ]),
    );
  });

  test("has the older form before 1.31", () => {
    const { config } = configFor("v1.30.9");
    expect(config).toMatchObject({
      apiVersion: "kubeadm.k8s.io/v1beta3",
      discovery: { timeout: "1m0s" },
      nodeRegistration: { kubeletExtraArgs: { "node-labels": "weft/joined=true" } },
    });
    expect(config.timeouts).toBeUndefined();
  });
});

describe("plan", () => {
  test("joins only missing workers, and declares nothing for one that joined by other means", () => {
    const cluster = facts({
      nodes: [node("cp1", 1), node("old", 2), node("ours", 3, { labels: { "weft/joined": "true" } })],
    });
    const hosts = {
      cp2: { roles: ["control-plane", "worker"] },
      db: { roles: ["etcd"] },
      old: {},
      ours: {},
      fresh: {},
    };
    const { plan: result, notices } = check(stack(hosts), cluster);
    expect(result.joins.hosts.map(({ name, work }) => [name, work !== undefined])).toEqual([
      ["ours", false],
      ["fresh", true],
    ]);
    expect(notices).toContain("no Node for cp2");
    expect(result.summary.capacity).toMatchObject({ nodes: 4, nodesLeft: 252 });
  });

  test("warns that nodeIp does not move a node that has joined", () => {
    const noticesFor = (nodeIp: string) => check({ hosts: { cp1: { nodeIp } } }).notices;
    expect(noticesFor("192.0.2.9")).toContain("nodeIp is not the address of the Node of cp1");
    expect(noticesFor("192.0.2.1")).not.toContain("nodeIp");
  });

  test("refuses to join where an agent would never start on the tainted node", () => {
    const daemonSets = [daemonSet("kube-system", "kube-proxy", {}, { tolerations: [] })];
    expect(check({ ...stack({ w1: {} }), kubeProxy: {} }, facts({ daemonSets })).refusal).toContain(
      "does not tolerate",
    );
  });

  test("needs no SSH files and no token when nothing is due", () => {
    const ssh = { privateKey: "/nowhere", knownHosts: "/nowhere" };
    expect(plan({ hosts: { cp1: {} }, ssh }).joins).toEqual({
      hosts: [],
      joining: [],
      token: undefined,
      staleToken: false,
    });
  });

  test("notices a token of its own that a failed run left", () => {
    const staleToken = (id: string) =>
      plan({}, facts({ discovery: { ...facts().discovery!, tokenIds: [id] } })).joins.staleToken;
    expect([staleToken("weft01"), staleToken("abcdef")]).toEqual([true, false]);
  });

  test("admits a waiting node without waiting for the joins", () => {
    const cluster = afterInstall(plan({}));
    expect(plan(stack({ w1: {} }), cluster).probe).toMatchObject({
      registered: undefined,
      afterJoins: { expected: ["w1"] },
    });
    const waiting = node("w0", 9, { taints: [{ key: "weft/unverified", effect: "NoSchedule" }] });
    expect(plan(stack({ w1: {} }), { ...cluster, nodes: [...cluster.nodes, waiting] }).probe.registered).toMatchObject({
      postponed: ["w1"],
    });
  });

  test("skips a node that is down, and says so", () => {
    const cluster = afterInstall(plan({}));
    const { plan: result, notices } = check(
      {},
      { ...cluster, nodes: [...cluster.nodes, node("w0", 9, { health: "down" })] },
    );
    expect(result.probe.registered).toBeUndefined();
    expect(notices).toContain("Not checked: traffic on w0");
  });

  test.each<[string, object, object, string]>([
    ["a host in the pod range", { w1: { address: "10.244.3.3" } }, {}, "holds the address of w1 (10.244.3.3)"],
    ["a Node's address under a new name", { "cp1.example.com": { address: "192.0.2.1" } }, {}, '"nodeName: cp1"'],
    [
      "more nodes than blocks",
      { a: {}, b: {} },
      { ranges: { ...facts().ranges, pods: ["10.244.0.0/23"] } },
      "2 blocks of /24, and 3 nodes",
    ],
    ["a cluster without kubeadm's discovery", { w1: {} }, { discovery: undefined }, "cluster-info"],
    [
      "an API on loopback",
      { w1: {} },
      { discovery: { ...facts().discovery, server: "https://[::1]:6443" } },
      "on themselves",
    ],
  ])("refuses %s", (_, hosts, live, words) => {
    expect(check(stack(hosts), facts(live)).refusal).toContain(words);
  });
});

describe("logins", () => {
  const hostKeyFrom = (knownHosts: string) => check(stack({ w1: {} }, { port: 2222 }, knownHosts));

  test("prefer Ed25519, and refuse a host with no usable key", () => {
    const both = "[w1]:2222 ecdsa-sha2-nistp256 EC\n[w1]:2222 ssh-ed25519 ED";
    expect(hostKeyFrom(both).plan.joins.hosts[0]!.work!.login).toMatchObject({
      host: "w1",
      port: 2222,
      hostKey: "ssh-ed25519 ED",
    });
    expect(hostKeyFrom("w1 ssh-ed25519 ED").refusal).toContain("ssh-keyscan -p 2222 -t ed25519,ecdsa w1 >>");
    expect(hostKeyFrom("[w1]:2222 ssh-rsa RSA").refusal).toContain("has no Ed25519 or ECDSA key for [w1]:2222");
  });

  test("take a key that is known by the host's name, where its address has none", () => {
    const hostKey = (knownHosts: string) =>
      plan(stack({ w1: { address: "192.0.2.21" } }, {}, knownHosts)).joins.hosts[0]!.work!.login.hostKey;
    expect(hostKey("w1 ssh-ed25519 NAME")).toBe("ssh-ed25519 NAME");
    expect(hostKey("192.0.2.21 ssh-ed25519 ADDRESS\nw1 ssh-ed25519 NAME")).toBe("ssh-ed25519 ADDRESS");
  });

  const key = (cipher: string) =>
    `-----BEGIN OPENSSH PRIVATE KEY-----\n${btoa(`openssh-key-v1\0\0\0\0${String.fromCharCode(cipher.length)}${cipher}`)}\n-----END OPENSSH PRIVATE KEY-----\n`;

  test("take a key's text, or its path with ~", () => {
    const box = new Sandbox();
    box.write("id", key("none").replaceAll("\n", "\r\n"));
    vi.stubEnv("HOME", box.root);
    for (const privateKey of ["~/id", key("none")]) {
      expect(plan(stack({ w1: {} }, { privateKey })).joins.hosts[0]!.work!.login.privateKey).toBe(key("none"));
    }
  });

  test("refuse a key that cannot be used, without showing it", () => {
    const refusal = (privateKey: string) => check(stack({ w1: {} }, { privateKey })).refusal;
    expect(refusal("/nowhere")).toMatch(/"\/nowhere"\s+That file cannot be read/);
    expect(refusal(new Sandbox().write("id.pub", "ssh-ed25519 AAAA"))).toContain("not a private key");
    expect(refusal(key("aes256-ctr"))).toMatch(/privateKey\s+The key has a passphrase/);
    expect(refusal("b3BlbnNzaC1rZXk")).not.toContain("b3Blbn");
  });

  test("refuse to go without both key and agent", () => {
    const args = stack({ w1: {} });
    vi.stubEnv("SSH_AUTH_SOCK", undefined);
    expect(check(args).refusal).toContain("no SSH agent runs");
  });
});
