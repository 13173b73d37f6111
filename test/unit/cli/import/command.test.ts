import { cpSync, existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { stackFile, writeStack } from "../../../../cli/import/stack-file";
import { Sandbox, source } from "../../support/files";
import { imported, kubespray, sample, twoHosts } from "../../support/inventories";

describe("Kismatic", () => {
  test("a plan becomes a stack", async () => {
    const { stack, all, verdict } = await imported(sample("kismatic.yaml"));
    expect(stack).toMatchObject({
      cluster: { podCidr: "10.244.0.0/16", serviceCidr: "10.96.0.0/16", apiEndpoint: "api.example.com:6443" },
      network: { plugin: "calico", datastore: "etcd", encapsulation: "none", mtu: 1480, interface: { regex: "eth.*" } },
      kubeProxy: { mode: "ipvs", extraArgs: { v: 4 } },
      etcd: { endpoints: ["https://cp1:6666"], clientKey: "/etc/kubernetes/pki/etcd-client-key.pem" },
      hosts: {
        cp1: { address: "192.0.2.11", roles: ["control-plane", "etcd"], nodeIp: "10.0.0.11" },
        w1: { roles: ["worker"], labels: { pool: "web" }, taints: [{ key: "edge" }] },
      },
      ssh: { user: "ops", port: 2222, privateKey: "/home/ops/key" },
    });
    expect(verdict).toBe("healthy");
    expect(all).not.toContain("correct-horse");
  });

  test("blank hosts and Weave are named", async () => {
    const plan = 'cluster: {name: a}\nadd_ons: {cni: {provider: weave}}\nworker:\n  nodes:\n  - host: ""\n  - ip: ""';
    const { stack, lost, notes } = await imported(new Sandbox().write("plan", plan));
    expect([stack.hosts, stack.network]).toEqual([undefined, { plugin: "external" }]);
    expect(lost).toEqual([expect.stringContaining("plan:5: Left out: 2 worker nodes with a blank host")]);
    expect(notes).toContain("Weft does not run Weave");
  });
});

describe.each(["calico", "flannel.yaml", "kismatic.yaml"])("%s gives the same stack", (name) => {
  const tabs = (text: string) => text.replace(/^( {2})+/gm, (indent) => "\t".repeat(indent.length / 2));
  test.each<[string, (text: string) => string | Buffer]>([
    ["with CRLF", (text) => text.replaceAll("\n", "\r\n")],
    ["with a byte-order mark", (text) => `\ufeff${text}`],
    ["in UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le")],
    ["in big-endian UTF-16", (text) => Buffer.from(`\ufeff${text}`, "utf16le").swap16()],
    [
      "with tabs",
      (text) =>
        tabs(text).replace(/ (?=\w+=)|(?<=:) /g, (space, at: number) =>
          /-o $/.test(text.slice(0, at + 1)) ? space : "\t",
        ),
    ],
    ["with CR alone", (text) => text.replaceAll("\n", "\r")],
    ["with a comment in Latin-1", (text) => Buffer.from(`# Caf\u00e9\u00a0!\n${text}`, "latin1")],
    ["with trailing comments", (text) => text.replace(/(?<=.)$/gm, "  # it's a note")],
  ])("%s, and with no extension", async (_, save) => {
    const copy = new Sandbox().path("copy");
    cpSync(sample(name), copy, { recursive: true });
    const inside = statSync(copy).isFile() ? [""] : readdirSync(copy, { recursive: true, encoding: "utf8" });
    for (const file of inside.map((each) => join(copy, each)).filter((each) => statSync(each).isFile())) {
      writeFileSync(file, save(readFileSync(file, "utf8")));
    }
    expect((await imported(copy)).stack).toEqual((await imported(sample(name))).stack);
  });
});

describe("a choice in capitals", () => {
  test.each([
    [{ kube_network_plugin: "Calico", calico_datastore: "ETCD" }, { etcd: { endpoints: ["https://10.0.0.11:2379"] } }],
    [
      { kube_network_plugin: "flannel", flannel_backend_type: "VXLAN", flannel_vxlan_port: 4789 },
      { network: { backend: "vxlan", port: 4789 } },
    ],
    [
      { kube_proxy_mode: "IPTables", kube_proxy_sync_period: "1m" },
      { kubeProxy: { config: { iptables: { syncPeriod: "1m" } } } },
    ],
    [{ container_manager: "CRIO" }, { join: { criSocket: "unix:///var/run/crio/crio.sock" } }],
  ])("brings what depends on it: %j", async (variables, expected) => {
    expect((await kubespray(variables)).stack).toMatchObject(expected);
  });

  test("is understood in a Kismatic plan", async () => {
    const plan = readFileSync(sample("kismatic.yaml"), "utf8").replace(/: (calico|routed)/g, (it) => it.toUpperCase());
    const { stack } = await imported(new Sandbox().write("plan", plan));
    expect(stack.network).toMatchObject({ plugin: "calico", encapsulation: "none" });
  });
});

describe("the command", () => {
  const weft = (sandbox: Sandbox, args: string[]) =>
    sandbox.run([process.execPath, source("bin/weft.cjs"), "import", ...args]);

  test("waits for a pipe, and prints the stack, with its notes on stderr", () => {
    const sandbox = new Sandbox();
    // More than a pipe holds, so that the rest is written only once the command reads.
    const head = sandbox.write("head", "# x\n".repeat(50_000));
    const rest = sandbox.write("rest", `${twoHosts}[all:vars]\ncalico_mtu=1`);
    const pipeline = '{ cat "$1"; sleep 0.2; cat "$2"; } | "$3" "$4" import -';
    const { status, stdout, stderr } = sandbox.run([
      "sh",
      "-c",
      pipeline,
      "sh",
      head,
      rest,
      process.execPath,
      source("bin/weft.cjs"),
    ]);
    expect(parse(stdout).config["weft:network"].plugin).toBe("calico");
    expect(stderr).toMatch(/^lost: stdin:50008 \(calico_mtu\): Left out/);
    expect(status).toBe(3);
  });

  test("writes a stack's file, and prints JSON", () => {
    const sandbox = new Sandbox();
    const { status, stdout, stderr } = weft(sandbox, [sample("calico"), "--stack", "prod", "--json"]);
    const stack = parse(sandbox.read("Pulumi.prod.yaml"));
    expect(JSON.parse(stdout)).toEqual({
      verdict: "healthy",
      stack,
      notes: expect.any(Array),
      file: "Pulumi.prod.yaml",
    });
    expect([status, stderr]).toEqual([0, ""]);
  });

  test("writes nothing when the cluster cannot be read", () => {
    const sandbox = new Sandbox();
    const { status, stderr } = weft(sandbox, [sample("calico"), "--stack", "prod", "--kubeconfig", "none"]);
    expect([status, stderr]).toEqual([4, "weft: There is no kubeconfig at none.\n"]);
    expect(existsSync(sandbox.path("Pulumi.prod.yaml"))).toBe(false);
  });

  test("never writes over a stack, or elsewhere", () => {
    const sandbox = new Sandbox();
    const file = stackFile(sandbox.root, "prod");
    sandbox.write("Pulumi.prod.yaml", "mine");
    expect(() => writeStack(file, {})).toThrow("exists, and is left as it is");
    expect(() => stackFile(sandbox.root, "prod")).toThrow("exists, and is left as it is");
    expect(sandbox.read("Pulumi.prod.yaml")).toBe("mine");
    for (const name of ["", "../x", "org/prod", "-a", "a b"]) {
      expect(() => stackFile(".", name)).toThrow("A stack's name");
    }
  });
});
