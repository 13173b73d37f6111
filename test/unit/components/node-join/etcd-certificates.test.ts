import { X509Certificate } from "node:crypto";
import { existsSync, statSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Facts } from "../../../../cluster/state/facts";
import { agrees } from "../../../../cluster/nodes/etcd";
import { readSigned } from "../../../../components/node-join/etcd-certificates";
import { selfSigned } from "../../support/certificates";
import { afterInstall, check, facts, nodesUpTo, type Plan, plan } from "../../support/facts";
import { Sandbox, source } from "../../support/files";
import { stack } from "../../support/hosts";

const endpoints = ["https://192.0.2.1:2379"];
const onEtcd = (etcd: object = {}, hosts: object = {}) => ({
  ...stack({ cp1: { roles: "control-plane" }, ...hosts }),
  network: { plugin: "flannel", datastore: "etcd" },
  etcd: { endpoints, ...etcd },
});
const bare = () => facts({ nodes: nodesUpTo(3) });
const flanneld = ({ plugin }: Plan) => plugin.agent.daemonSet.spec!.template.spec!.containers[0]!;

function after(planned: Plan, daysLeft: number): Facts {
  const { generation, terms } = planned.hosts.certificates!;
  const record = JSON.stringify({ generation, terms, expires: new Date(Date.now() + daysLeft * 86_400_000) });
  const cluster = afterInstall(planned, bare());
  return {
    ...cluster,
    nodes: cluster.nodes.map((each) => ({
      ...each,
      annotations: { ...each.annotations, "weft/etcd-certificate": record },
    })),
  };
}

const running = (daysLeft = 300) => after(plan(onEtcd(), bare()), daysLeft);

describe("plan", () => {
  test("gives every node a certificate, and Flannel its network in etcd and no right to the API", () => {
    const planned = plan(onEtcd({}, { w9: {} }), bare());
    expect(planned.hosts.certificates).toMatchObject({
      due: { first: ["cp1", "w1", "w2", "w9"] },
      signer: { login: { host: "cp1" } },
    });
    expect(flanneld(planned).args).toContain("--etcd-keyfile=/var/lib/weft/etcd/1/client.key");
    expect(Object.keys(planned.plugin.agent.objects)).toEqual(["namespace", "account", "config"]);
    expect(planned.plugin.seed).toMatchObject({
      key: "/coreos.com/network/config",
      value: { Network: "10.244.0.0/16", SubnetLen: 24, Backend: { Type: "vxlan" } },
    });
  });

  test("then needs no SSH, and a new node restarts no other", () => {
    const unchanged = check({ ...onEtcd(), ssh: { knownHosts: "/nowhere" } }, running());
    expect([unchanged.problems, unchanged.notices, unchanged.plan.plugin.seed]).toEqual([[], "", undefined]);
    const { hosts, plugin } = plan(onEtcd({}, { w9: {} }), running());
    expect([hosts.certificates!.due.first, plugin.waves.filter(Boolean)]).toEqual([["w9"], []]);
  });

  test.each([
    ["before expiry", {}, 30, "the first expires on"],
    ["after expiry", {}, -3, "the first expires on"],
    ["for another CA", { caCert: "/etc/ssl/etcd/ca.pem" }, 300, "caCert or reissue has changed"],
    ["when asked", { reissue: 1 }, 300, "caCert or reissue has changed"],
  ])("renews all %s, once, and restarts the agent through a rollout", (_, etcd, daysLeft, words) => {
    const { plan: planned, notices } = check(onEtcd(etcd), running(daysLeft));
    expect(notices).toContain(words);
    expect(notices).toContain("etcdCertificate generation 1 → generation 2; restarts on 3 nodes");
    expect(planned.hosts.certificates!.due.first).toEqual(["cp1", "w1", "w2"]);
    expect(check(onEtcd(etcd), after(planned, 365)).notices).toBe("");
  });

  test("finishes a renewal that was cut short, and starts no other", () => {
    const old = running(3);
    const renewed = after(plan(onEtcd(), old), 365);
    const { certificates } = plan(onEtcd(), { ...old, nodes: [renewed.nodes[0]!, ...old.nodes.slice(1)] }).hosts;
    expect(certificates).toMatchObject({ generation: 2, due: { first: ["w1", "w2"] } });
  });

  test("uses Kubespray's certificates where they are", () => {
    const folder = "/etc/ssl/etcd/ssl";
    const files = {
      caCert: `${folder}/ca.pem`,
      clientCert: `${folder}/node-{node}.pem`,
      clientKey: `${folder}/node-{node}-key.pem`,
    };
    const planned = plan(onEtcd(files, { w9: {} }), bare());
    expect(planned.hosts.certificates).toBeUndefined();
    expect(flanneld(planned).args).toContain(`--etcd-certfile=${folder}/node-$(NODE_NAME).pem`);
    expect(flanneld(planned).volumeMounts!.filter(({ name }) => name.startsWith("etcd"))).toEqual([
      { name: "etcd-0", mountPath: folder, readOnly: true },
    ]);
    expect(planned.hosts.first.joins[0]!.work!.script.args).toContain(`file=${folder}/node-w9-key.pem`);
  });

  test("needs no certificates for an etcd without TLS", () => {
    const planned = plan(onEtcd({ endpoints: "http://192.0.2.1:6666" }), bare());
    expect([planned.hosts.certificates, flanneld(planned).args!.filter((flag) => flag.startsWith("--etcd"))]).toEqual([
      undefined,
      ["--etcd-endpoints=http://192.0.2.1:6666", "--etcd-prefix=/coreos.com/network"],
    ]);
  });

  test("compares etcd's network with the stack's before a handover", () => {
    const network = { plugin: "flannel", datastore: "etcd", handover: { unit: "flanneld" } };
    const ready = facts({ nodes: nodesUpTo(3).map((each) => ({ ...each, health: "ready" })) });
    const { plugin } = plan({ ...onEtcd(), network }, ready);
    expect([plugin.seed!.key, plugin.waves[0]!.change.move.handover]).toMatchObject([
      "/coreos.com/network/config",
      { unit: "flanneld.service" },
    ]);
  });

  test("releases a removed node's lease, and no other whose address begins the same", () => {
    const { leases } = plan(onEtcd({}, { w1: { state: "removed" } }), running()).hosts.batches[0]!.removal.nodeRemoval!;
    expect(leases).toMatchObject({
      prefix: "/coreos.com/network/subnets/",
      holding: ['"PublicIP":"192.0.2.2"'],
      from: ["cp1", "w2"],
    });
  });

  test.each<[string, () => object, () => Facts, string]>([
    ["etcd with no host to sign on", () => ({ ...onEtcd(), hosts: {} }), bare, "no host is listed that could sign"],
    ["the datastore without etcd", () => ({ ...onEtcd(), etcd: undefined }), bare, "Nothing says where etcd is"],
    [
      "etcd for a plugin that does not use it",
      () => ({ ...onEtcd(), network: { plugin: "flannel" } }),
      bare,
      "does not use etcd",
    ],
    ["another datastore under a running network", () => ({}), running, "datastore etcd → unset"],
    [
      "another prefix under a running network",
      () => onEtcd({ prefix: "/other" }),
      running,
      "etcdPrefix /coreos.com/network → /other",
    ],
  ])("refuses %s", (_, args, cluster, words) => {
    expect(check(args(), cluster()).refusal).toContain(words);
  });
});

test.each([
  ['{"Network":"10.244.0.0/16","Backend":{"Type":"vxlan"}}', true],
  ['{"Network":"10.244.0.0/16","SubnetLen":24,"SubnetMin":"10.244.5.0","Backend":{"Type":"vxlan","VNI":1}}', true],
  ['{"Network":"10.244.0.0/16"}', false],
  ['{"Network":"10.244.0.0/16","Backend":{"Type":"vxlan","VNI":7}}', false],
  ['{"Network":"10.245.0.0/16","Backend":{"Type":"vxlan"}}', false],
  ["null", false],
])("etcd's %s means the stack's network: %s", (found, expected) => {
  const { value, defaults } = plan(onEtcd(), bare()).plugin.seed!;
  expect(agrees(JSON.parse(found), value, defaults)).toBe(expected);
});

describe("the scripts", () => {
  function setUp() {
    const box = new Sandbox();
    const ca = selfSigned("/CN=etcd-ca");
    const onNode = (verb: string, word: string, ...variables: string[]) =>
      box.run(["env", ...variables, "sh", source("cluster/nodes/etcd-certificate.sh"), verb, box.path("node"), word]);
    const sign = (request: string) =>
      box.run(
        [
          "bash",
          source("components/node-join/sign.sh"),
          box.write("ca.crt", ca.cert),
          box.write("ca.key", ca.key),
          "30",
        ],
        `waiting\nrequest w1 weft-node-w1 ${btoa(request)}`,
      );
    return { box, ca, onNode, sign };
  }

  test("make a key on the node, sign it for clients only, and install it for root alone", () => {
    const { box, ca, onNode, sign } = setUp();
    const { stdout } = sign(onNode("request", "weft-node-w1").stdout);
    const { ca: given, issued } = readSigned(stdout);
    expect([given, issued.map(({ node }) => node)]).toEqual([ca.cert, ["w1"]]);
    expect(onNode("install", "1", `CA=${given}`, `CERT=${issued[0]!.cert}`).status).toBe(0);

    const certificate = new X509Certificate(box.read("node/current/client.crt"));
    expect(certificate.verify(new X509Certificate(ca.cert).publicKey)).toBe(true);
    expect([certificate.subject, certificate.ca, certificate.keyUsage]).toEqual([
      "CN=weft-node-w1",
      false,
      ["1.3.6.1.5.5.7.3.2"],
    ]);
    expect(statSync(box.path("node/1/client.key")).mode & 0o777).toBe(0o600);
  });

  test("go on to the next member of etcd, and delete only the leases that hold an address", () => {
    const box = new Sandbox();
    const lease = (key: string, address: string) => ({
      key: btoa(key),
      value: btoa(JSON.stringify({ PublicIP: address })),
    });
    box.write("range", JSON.stringify({ header: {}, kvs: [lease("/p/a", "192.0.2.21"), lease("/p/b", "192.0.2.2")] }));
    box.program(
      "curl",
      'case "$*" in *//down*) echo refused; exit 7 ;; */range) cat range ;; *) echo "$*" >>deleted ;; esac',
    );
    const remove = (members: string) =>
      box.run([
        "sh",
        source("cluster/nodes/etcd-data.sh"),
        members,
        "",
        "",
        "",
        "delete",
        "/p/",
        '"PublicIP":"192.0.2.2"',
      ]);
    expect(remove("http://down.invalid http://up.invalid").stdout).toBe("1\n");
    expect(box.read("deleted")).toMatch(
      new RegExp(`^[^\\n]*"${btoa("/p/b")}"} http://up.invalid/v3/kv/deleterange\\n$`),
    );
    expect(remove("http://down.invalid")).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("down.invalid: refused"),
    });
  });

  test("sign no request for another name", () => {
    const { onNode, sign } = setUp();
    expect(sign(onNode("request", "weft-node-w1/O=system:masters").stdout)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining("asks for another name"),
    });
  });

  test("install no certificate for another key", () => {
    const { box, ca, onNode } = setUp();
    onNode("request", "weft-node-w1");
    expect(onNode("install", "1", `CA=${ca.cert}`, `CERT=${ca.cert}`).stdout).toContain("not for this node's key");
    expect(existsSync(box.path("node/1"))).toBe(false);
  });
});
