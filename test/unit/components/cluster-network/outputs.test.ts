// Credentials that a program gives as Outputs.
import { readFileSync } from "node:fs";
import * as pulumi from "@pulumi/pulumi";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { Calico, Canal, ClusterNetwork, Contiv, Flannel, KubeProxy, NodeJoin } from "../../../../components";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { planNetwork } from "../../../../components/cluster-network/plan";
import { openCluster } from "../../../../components/core/resources/open-cluster";
import { unknownOutput } from "../../../../components/core/resources/engine";
import { newKey, selfSigned } from "../../support/certificates";
import { issuedPair } from "../../support/contiv";
import { exampleStacks } from "../../support/examples";
import { bareCluster, declared, liveNode } from "../../support/program";

const network = { plugin: "flannel" } as const;
const cp1 = { roles: ["control-plane"] } as const;
const plainEtcd = { endpoints: "http://192.0.2.1:2379" };

async function surroundings() {
  const { ssh, requests } = await bareCluster({
    nodes: [liveNode("cp1", { "node-role.kubernetes.io/control-plane": "" })],
  });
  const path = process.env.KUBECONFIG!;
  // Only the arguments may lead to the cluster.
  vi.stubEnv("KUBECONFIG", `${path}-absent`);
  return { ssh, requests, path, kubeconfig: readFileSync(path, "utf8") };
}

async function run(Component: any, args: object, options: { pin?: string; preview?: boolean } = {}) {
  const said: string[] = [];
  const spies = (["log", "warn"] as const).map((level) =>
    vi.spyOn(console, level).mockImplementation((text) => void said.push(text)),
  );
  onTestFinished(() => spies.forEach((spy) => spy.mockRestore()));
  const result = await declared((opts) => new Component("x", args, opts), options);
  const hide = (_: string, value: unknown) => (pulumi.runtime.isRpcSecret(value) ? "secret" : value);
  const names = Object.keys(result.inputs).sort();
  return { ...result, names, said: said.join("\n"), plain: JSON.stringify(result.inputs, hide) };
}

const components: [string, unknown, (ssh: object) => object][] = [
  ["ClusterNetwork", ClusterNetwork, (ssh) => ({ network, hosts: { cp1, w1: {} }, ssh })],
  ["Calico", Calico, () => ({ interface: "eth0" })],
  ["Canal", Canal, () => ({})],
  [
    "Contiv",
    Contiv,
    (ssh) => ({
      hosts: { cp1 },
      ssh,
      etcd: plainEtcd,
      proxy: { certificate: issuedPair.cert, privateKey: issuedPair.key },
    }),
  ],
  ["Flannel", Flannel, () => ({})],
  ["KubeProxy", KubeProxy, () => ({})],
  ["NodeJoin", NodeJoin, (ssh) => ({ hosts: { w1: {} }, ssh })],
];

describe.each(components)("%s", (name, Component, argsWith) => {
  test.each(["kubeconfig", "path"] as const)("takes a secret Output of a %s, and keeps it secret", async (form) => {
    const around = await surroundings();
    const args = { ...argsWith(around.ssh), cluster: { kubeconfig: pulumi.secret(around[form]) } };
    const { plain, get } = await run(Component, args);
    expect(JSON.parse(get("x-claim").inputs.stdin.value).access.kubeconfig).toBe(around[form]);
    expect(get("x-claim").opts.additionalSecretOutputs).toEqual(["stdin"]);
    for (const text of ["very-secret-token", around.path]) expect(plain).not.toContain(text);
  });

  test("does not make an idle step's output secret, which would have the official provider run it again", async () => {
    const { ssh, kubeconfig } = await surroundings();
    const { all } = await run(Component, { ...argsWith(ssh), cluster: { kubeconfig } });
    const isIdleStep = ({ inputs, opts }: any) => !inputs.connection && opts.ignoreChanges?.includes("create");
    const idle = all.filter(isIdleStep);
    expect(idle.length).toBeGreaterThan(0);
    expect(idle.flatMap(({ opts }) => opts.additionalSecretOutputs ?? [])).toEqual([]);
  });

  test("lists its resources while the kubeconfig is unknown, and shows nothing that it made up", async () => {
    const { ssh, requests, kubeconfig } = await surroundings();
    const preview = (given: unknown) =>
      run(Component, { ...argsWith(ssh), cluster: { kubeconfig: given } }, { preview: true });
    const blind = await preview(unknownOutput());
    expect(requests).toEqual([]);
    expect(blind.said).toMatch(
      /^warning: .*Not checked: the cluster's identity.* not know weft:cluster.kubeconfig\.\nwarning: .*as for a new cluster.*$/,
    );
    expect(blind.plain).not.toMatch(/10\.244|10\.96|v1\.34|unknown-|unknown\.invalid/);
    for (const output of [blind.root.rollouts, blind.root.ranges].filter(Boolean)) {
      expect(await output.isKnown).toBe(false);
    }

    // Only the cluster tells that its kube-proxy is adopted, and so needs no account or config.
    const differs = (each: string) => name === "KubeProxy" && /x-(snapshot|kubeadm|account|binding|config)$/.test(each);
    const listed = ({ names }: { names: string[] }) => names.filter((each) => !differs(each));
    expect(listed(blind)).toEqual(listed(await preview(kubeconfig)));
  });
});

test.each(exampleStacks)("the example for %s has a preview without its kubeconfig", async (_, args) => {
  const { names } = await run(
    ClusterNetwork,
    { ...args, cluster: { ...args.cluster, kubeconfig: unknownOutput() } },
    { preview: true },
  );
  expect(names).toContain("command:local:Command x-admit");
});

test("a stack that has run keeps its provider while the kubeconfig is unknown", async () => {
  const pin = JSON.stringify({ clusterUid: "cluster-1", server: "", stackId: "mine" });
  const { inputs } = await run(Flannel, { cluster: { kubeconfig: unknownOutput() } }, { pin, preview: true });
  expect(inputs["pulumi:providers:kubernetes x"].clusterIdentifier).toBe("cluster-1");
});

test("the claim depends on what the kubeconfig comes from, so that it is released first", async () => {
  const { path } = await surroundings();
  let maker: pulumi.CustomResource | undefined;
  const { get } = await declared((opts) => {
    maker = new (pulumi.CustomResource as any)("test:index:Cluster", "maker");
    return new Flannel("x", { cluster: { kubeconfig: maker!.id.apply(() => path) } }, opts);
  });
  const resources = await (get("x-claim") as any).props.stdin.allResources();
  expect([...resources]).toEqual([maker]);
});

describe("the other credentials", () => {
  const ca = selfSigned("/CN=etcd-ca");
  const keys: Record<string, string> = { host: newKey("key-word"), jump: newKey("key-word") };
  const keyLines = Object.values(keys).map((key) => key.split("\n")[3]!);
  const texts = [...keyLines, "-word", "0123456789abcdef", ca.cert.split("\n")[1]!, ca.key.split("\n")[1]!];

  async function withAll(give: (value: string) => unknown, preview: boolean) {
    const { ssh, kubeconfig } = await surroundings();
    const login = (name: string) => ({
      privateKey: give(keys[name]!),
      passphrase: give("key-word"),
      password: give(`${name}-word`),
    });
    const args = {
      cluster: { kubeconfig },
      network: { plugin: "contiv", proxy: { certificate: give(issuedPair.cert), privateKey: give(issuedPair.key) } },
      etcd: { endpoints: "192.0.2.1", caCert: give(ca.cert), caKey: give(ca.key) },
      hosts: { cp1, w1: { ssh: { bastion: { address: "jump", ...login("jump") } } } },
      ssh: { ...ssh, ...login("host"), user: "ops", sudoPassword: give("sudo-word") },
      join: { token: give("abcdef.0123456789abcdef") },
    };
    return run(ClusterNetwork, args, { preview });
  }

  test("reach their resources, as secrets", async () => {
    const { get, plain, said } = await withAll(pulumi.secret, false);
    const { connection, stdin } = get("x-join-w1:secrets").inputs;
    expect(connection.value).toMatchObject({ agentSocketPath: expect.any(String), proxy: { password: "jump-word" } });
    for (const text of [...keyLines, "key-word"]) expect(JSON.stringify(connection)).not.toContain(text);
    expect(stdin.value).toMatch(/\nsudo-word\n.*abcdef\.0123456789abcdef/s);
    for (const text of [...texts, btoa(issuedPair.key), btoa(issuedPair.cert)]) {
      expect(plain + said).not.toContain(text);
    }
  });

  test("may be unknown: the same resources are listed, and the checks that were skipped", async () => {
    const { names, said, plain } = await withAll(unknownOutput, true);
    expect(names).toEqual((await withAll(pulumi.secret, true)).names);
    expect(plain).not.toContain("unknown-");
    expect(said.match(/Not checked: .* does not know weft:[\w.]+\w/g)).toEqual([
      "Not checked: the proxy's certificate and key, because this preview does not know weft:network.proxy.certificate",
      "Not checked: etcd's CA, and whether the nodes' certificates are from it, because this preview does not know weft:etcd.caCert",
      "Not checked: the SSH login, because this preview does not know weft:hosts.w1.ssh.bastion.privateKey",
      "Not checked: that the cluster has the join token, because this preview does not know weft:join.token",
    ]);
  });
});

describe("is refused, before the cluster is asked:", () => {
  const plain = "It is an Output or a Promise";
  test.each<[string, () => object, string]>([
    ["weft:hosts", () => ({ hosts: pulumi.output({}) }), plain],
    ["weft:hosts.w1.nodeName", () => ({ hosts: { w1: { nodeName: unknownOutput() } } }), plain],
    ["weft:hosts.w1.labels.token", () => ({ hosts: { w1: { labels: { token: pulumi.output("a") } } } }), plain],
    ["weft:rollout.waves[1]", () => ({ rollout: { waves: [1, Promise.resolve(2)] } }), plain],
    ["weft:cluster.kubeconfig", () => ({ cluster: { kubeconfig: pulumi.output(undefined) } }), "The Output is empty"],
    ["weft:ssh.password", () => ({ ssh: { password: unknownOutput() } }), "The Output has no value in this run"],
    ["weft:etcd.caKey", () => ({ etcd: { caKey: pulumi.secret("/etc/ca.key") } }), "The Output does not hold PEM text"],
    ["weft:join.token", () => ({ join: { token: pulumi.secret("typo") } }), "That is not a bootstrap token"],
    [
      "weft:cluster",
      () => ({ cluster: { kubeconfig: pulumi.secret("YmFzZTY0") } }),
      "There is no kubeconfig at [secret]",
    ],
  ])("%s", async (path, args, reason) => {
    const { requests } = await bareCluster();
    let refusal: Promise<unknown> | undefined;
    await declared(() => {
      const parent = new pulumi.ComponentResource("weft:test:Parent", "parent");
      const opening = { schema: stackSchema, args: { network, ...args() }, parts: [], plan: planNetwork };
      refusal = openCluster("x", parent, opening).catch((error: unknown) => (error as Error).message);
      return parent;
    });
    expect(await refusal).toContain(`1 problem and has changed nothing.\n\n${path}\n  ${reason}`);
    expect(requests).toEqual([]);
  });
});
