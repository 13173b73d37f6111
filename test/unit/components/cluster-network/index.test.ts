import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { ClusterNetwork, Flannel, KubeProxy, NodeJoin } from "../../../../components";
import { readStackConfig } from "../../../../components/cluster-network/stack-config";
import { openCluster } from "../../../../components/core/resources/open-cluster";
import { declareStep } from "../../../../components/core/resources/step";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { createPlanContext } from "../../../../components/core/plan/context";
import { planKubeProxyAlone } from "../../../../components/kube-proxy/plan";
import { planNetwork } from "../../../../components/cluster-network/plan";
import { selfSigned } from "../../support/certificates";
import { facts } from "../../support/facts";
import { bareCluster, declared, liveNode } from "../../support/program";

const network = { plugin: "flannel" } as const;
const isSecret = (value: any) => pulumi.runtime.isRpcSecret(value);
const requestOf = ({ inputs: { stdin } }: any) => JSON.parse(pulumi.runtime.unwrapRpcSecret(stdin)).inputs;

describe("ClusterNetwork", () => {
  async function firstRun() {
    const { ssh, requests } = await bareCluster();
    const args = { network, kubeProxy: {}, hosts: { w1: {}, w2: {} }, ssh };
    return { ssh, requests, ...(await declared((opts) => new ClusterNetwork("weft", args, opts))) };
  }

  test("only reads, and gives its outputs", async () => {
    const { requests, root } = await firstRun();
    expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
    expect(await root.capacity.promise()).toEqual({ nodes: 3, nodesLeft: 253, podAddressesPerNode: 253 });
  });

  test("lets a worker join after a rollout, so that it starts from the template that has passed", async () => {
    const { ssh } = await bareCluster();
    const args = { network, kubeProxy: { mode: "nftables" }, hosts: { w1: {} }, ssh } as const;
    const { get } = await declared((opts) => new ClusterNetwork("weft", args, opts));
    expect(get("weft-join-w1").before).toEqual(expect.arrayContaining(["weft-kube-proxy-wave-2", "weft-flannel"]));
  });

  test("orders the work", async () => {
    const { all, get } = await firstRun();
    const free = all.filter(({ before }) => !before.includes("weft-claim")).map(({ name }) => name);
    expect(free.sort()).toEqual(["weft", "weft-claim", "weft-pin"]);
    expect(new Set(get("weft-join-w2").before)).toEqual(new Set(["weft-claim", "weft-repair", "weft-join-token"]));
    expect(get("weft-join-revoke").before).toEqual(expect.arrayContaining(["weft-join-w1", "weft-join-w2"]));
    expect(get("weft-flannel").before).toEqual(
      expect.arrayContaining(["weft-flannel-install", "weft-flannel-config", "weft-flannel-namespace"]),
    );
    // State must never hold a template or a config that a wave went on to refuse.
    expect(get("weft-flannel-config").before).toContain("weft-flannel-wave-2");
    expect(get("weft-flannel-wave-2").before).toContain("weft-flannel-wave-1");
    expect(get("weft-kube-proxy-install").before).toContain("weft-kube-proxy-snapshot");
    expect(get("weft-flannel").before.filter((name) => name.startsWith("weft-join"))).toEqual([]);
    expect(get("weft-probe").before).toEqual(
      expect.arrayContaining(["weft-flannel", "weft-kube-proxy", "weft-join-w1"]),
    );
  });

  test("resets a host between its drain and the end of its Node, and joins it again after the probe", async () => {
    const { ssh } = await bareCluster({ nodes: [liveNode("cp1"), liveNode("w1")] });
    const { get } = await declared(
      (opts) => new ClusterNetwork("weft", { network, hosts: { w1: { rejoin: 1 } }, ssh }, opts),
    );
    const order = [
      "weft-probe",
      "weft-join-drain",
      "weft-join-w1:reset",
      "weft-join-depart",
      "weft-join-w1",
      "weft-admit",
    ];
    for (const [index, name] of order.slice(1).entries()) expect(get(name).before).toContain(order[index]);
  });

  test("starts the joins in order, though the first host is slow to answer", async () => {
    const { ssh } = await bareCluster();
    const args = { network, hosts: { a: {}, b: {}, c: {} }, ssh };
    const { inputs } = await declared((opts) => new ClusterNetwork("weft", args, opts), { slowHost: "a" });
    expect(Object.keys(inputs).flatMap((key) => /remote:Command weft-join-(.+)/.exec(key)?.[1] ?? [])).toEqual([
      "a",
      "b",
      "c",
    ]);
  });

  test("lets the second batch begin only after the first one's probe, and tells its errors who is gone", async () => {
    const { ssh } = await bareCluster({ nodes: ["cp1", "w1", "w2"].map((name) => liveNode(name)) });
    const hosts = { w1: { state: "removed" }, w2: { rejoin: 1 } } as const;
    const { get } = await declared((opts) => new ClusterNetwork("weft", { network, hosts, ssh }, opts));
    expect(get("weft-join-2-drain").before).toEqual(expect.arrayContaining(["weft-join-depart", "weft-admit"]));
    expect(get("weft-admit-2").before).toEqual(expect.arrayContaining(["weft-join-w2:reset", "weft-join-w2"]));
    expect(get("weft-join-w2:reset").inputs.create).toContain("afterword=This run has already removed w1.");
    expect(JSON.parse(get("weft-admit-2").inputs.stdin.value).afterword).toBe(
      "This run has already removed w1, and reset w2 to rejoin.",
    );
  });

  test("gives work with a password to a Command that goes when the password does", async () => {
    const commandsWith = async (w1: object, nodes = [liveNode("cp1")]) => {
      const { ssh } = await bareCluster({ nodes });
      const { all } = await declared(
        (opts) => new ClusterNetwork("weft", { network, hosts: { w1, w2: {} }, ssh }, opts),
      );
      const remote = all.filter(({ type }) => type === "command:remote:Command");
      return Object.fromEntries(remote.map(({ name, inputs }) => [name, JSON.stringify(inputs).includes("hunter2")]));
    };
    const others = { "weft-join-w1": false, "weft-join-w2": false };
    expect(await commandsWith({ ssh: { password: "hunter2" } })).toEqual({ ...others, "weft-join-w1:secrets": true });
    expect(await commandsWith({}, [liveNode("cp1"), liveNode("w1", { "weft/joined": "true" })])).toEqual(others);
  });

  test("starts no agent before the nodes have their certificates, and keeps the CA's key secret", async () => {
    await bareCluster();
    const { cert, key } = selfSigned("/CN=etcd-ca");
    const args = {
      network: { ...network, datastore: "etcd" },
      etcd: { endpoints: "192.0.2.1", caCert: cert, caKey: key },
    } as const;
    const { get, inputs } = await declared((opts) => new ClusterNetwork("weft", args, opts));
    expect(get("weft-flannel-install").before).toContain("weft-flannel-etcd");
    expect(get("weft-kube-proxy-undo").before).toContain("weft-join-etcd-deliver");
    expect(isSecret(inputs["tls:index/locallySignedCert:LocallySignedCert weft-join-etcd-cp1-1"].caPrivateKeyPem)).toBe(
      true,
    );
    expect(JSON.stringify(inputs, (_, value) => (isSecret(value) ? "secret" : value))).not.toContain(
      key.split("\n")[1],
    );
  });

  test("deletes nothing but its claim", async () => {
    const { all } = await firstRun();
    expect(all.filter(({ type, opts }) => type.startsWith("kubernetes:") && !opts.retainOnDelete)).toEqual([]);
    expect(all.filter(({ inputs }) => inputs.delete).map(({ inputs }) => inputs.delete)).toEqual([
      "node bin/step.cjs release; exit $?",
    ]);
  });

  test("has no secret and no path of this machine in a plain input", async () => {
    const { get, inputs, ssh } = await firstRun();
    expect(JSON.stringify(inputs)).not.toContain(ssh.privateKey.split("\n")[3]);
    const { token } = JSON.parse(get("weft-join-token").inputs.stdin.value).inputs.openJoins.token;
    expect(get("weft-join-w1").inputs.stdin.value).toContain(token);
    const plain = JSON.stringify(inputs, (_, value) => (isSecret(value) ? "secret" : value));
    for (const text of [token, process.cwd(), process.env.KUBECONFIG!]) {
      expect(plain).not.toContain(text);
    }
  });

  test("gives a host that it joined before, and a step that is not due, nothing to run", async () => {
    await bareCluster({ nodes: [liveNode("cp1"), liveNode("w1", { "weft/joined": "true" })] });
    const { get } = await declared((opts) => new ClusterNetwork("weft", { network, hosts: { w1: {} } }, opts));
    for (const name of ["weft-join-w1", "weft-join-token", "weft-join-revoke", "weft-admit"]) {
      expect(get(name).inputs.create).toBeUndefined();
      expect(get(name).opts.ignoreChanges).toEqual(
        expect.arrayContaining(["create", ...Object.keys(get(name).inputs)]),
      );
    }
  });
});

describe("a refusal", () => {
  const pinOn = (clusterUid: string) => JSON.stringify({ clusterUid, server: "https://old.invalid", stackId: "mine" });
  const ownedBy = (id: string) => ({ network: JSON.stringify({ id, stack: "weft/other" }) });

  async function open(args: object, options: { pin?: string; preview?: boolean } = {}) {
    let refusal = "";
    let opening: Promise<unknown> = Promise.resolve();
    const names: string[] = [];
    await declared(() => {
      const parent = new pulumi.ComponentResource(
        "weft:test:Parent",
        "parent",
        {},
        { transformations: [({ name }) => void names.push(name)] },
      );
      opening = openCluster("weft", parent, {
        schema: stackSchema,
        args: { network, ...args },
        parts: ["network"],
        plan: planNetwork,
      }).catch((error: unknown) => {
        expect(pulumi.RunError.isInstance(error)).toBe(true);
        refusal = (error as Error).message;
        expect((error as Error).stack).toBe(refusal);
      });
      return parent;
    }, options);
    await opening;
    return { refusal, names: names.slice(1) };
  }

  test("of the settings asks the cluster nothing", async () => {
    const { requests } = await bareCluster();
    expect(await open({ ssh: { port: 0 } })).toEqual({ refusal: expect.stringContaining("weft:ssh.port"), names: [] });
    expect(requests).toEqual([]);
  });

  test("on a first run does not tie the stack to that cluster", async () => {
    await bareCluster();
    expect(await open({ cluster: { podCidr: "10.1.0.0/16" } })).toEqual({
      refusal: expect.stringContaining("The cluster uses"),
      names: [],
    });
  });

  test("of the wrong cluster hides the diagnostics that follow from it", async () => {
    await bareCluster({ owners: ownedBy("theirs") });
    const { refusal, names } = await open(
      { cluster: { podCidr: "10.1.0.0/16" } },
      { pin: pinOn("cluster-0"), preview: true },
    );
    expect(refusal).toMatch(/^Weft found 1 problem.*leads to another cluster/s);
    expect(names).toEqual(["weft-pin"]);
  });

  test("meets a second stack, but not a renamed one", async () => {
    await bareCluster({ owners: ownedBy("theirs") });
    expect((await open({}, { pin: pinOn("cluster-1") })).refusal).toContain("Another stack, weft/other");
    await bareCluster({ owners: ownedBy("mine") });
    expect((await open({}, { pin: pinOn("cluster-1") })).refusal).toBe("");
  });
});

describe("a component alone", () => {
  const due = (all: { name: string; inputs: any }[]) =>
    all.filter(({ inputs }) => inputs.create).map(({ name }) => name);

  test("Flannel probes", async () => {
    await bareCluster();
    expect(due((await declared((opts) => new Flannel("f", { backend: "host-gw" }, opts))).all)).toEqual([
      "f-claim",
      "f-install",
      "f-installed",
      "f-probe",
    ]);
  });

  test("KubeProxy does not, while there is no pod network", async () => {
    await bareCluster();
    expect(due((await declared((opts) => new KubeProxy("p", {}, opts))).all)).toEqual([
      "p-claim",
      "p-install",
      "p-kubeadm",
      "p-installed",
    ]);
  });

  test("KubeProxy still ends its rollout there, with a step that probes no node", async () => {
    await bareCluster();
    const { get } = await declared((opts) => new KubeProxy("p", { version: "v1.34.1" }, opts));
    expect(requestOf(get("p-probe")).verify).toMatchObject({ postponed: ["cp1"], completes: ["kube-proxy"] });
    expect(get("p-probe").before).toContain("p-wave-2");
  });

  test("KubeProxy keeps every input secret that holds a credential of the stack's own checks", async () => {
    await bareCluster({ nodes: [{ ...liveNode("cp1"), status: { conditions: [{ type: "Ready", status: "True" }] } }] });
    const rollout = { checks: [{ url: "https://shop.invalid", token: "hunter2" }] };
    const args = { version: "v1.34.1", rollout };
    const { all } = await declared((opts) => new KubeProxy("p", args, opts));
    const holders = all.filter(({ inputs }) => JSON.stringify(inputs).includes("hunter2"));
    expect(holders.map(({ name, inputs }) => [name, isSecret(inputs.stdin)])).toEqual([["p-wave-2", true]]);
  });

  test("KubeProxy is not pointed at balancers that have not answered", () => {
    const context = createPlanContext(stackSchema.parse({ network, cluster: { apiEndpoint: "local" } }), facts());
    planKubeProxyAlone({}, context);
    expect(context.diagnostics.problems).toMatchObject([{ reason: "No balancer has answered yet on cp1." }]);
  });

  test("NodeJoin admits what it joins", async () => {
    const { ssh } = await bareCluster();
    const { all } = await declared((opts) => new NodeJoin("j", { hosts: { w1: {} }, ssh }, opts));
    expect(due(all)).toEqual(["j-claim", "j-token", "j-w1", "j-revoke", "j-probe"]);
  });
});

test("the stack's config is read whole, and other namespaces are left out", () => {
  pulumi.runtime.setAllConfig({
    "weft:network": '{"plugin":"flannel"}',
    "weft:typo": "text",
    "kubernetes:context": "x",
  });
  expect(readStackConfig()).toEqual({ network, typo: "text" });
});

test.each([true, false])("a step's input is secret, in and out, exactly while it is due: %s", async (secret) => {
  await pulumi.runtime.setMocks({ newResource: ({ name, inputs }) => ({ id: name, state: inputs }), call: () => ({}) });
  const connection: any = { access: {}, clusterUid: "cluster-1", isSecret: false };
  const input: any = secret ? { agent: "flannel" } : undefined;
  let seen: any;
  const transformations = [(args: unknown) => void (seen = args)];
  await (declareStep("undo", connection, { step: "undo", input }, { transformations }).urn as any).promise();
  const outputs = seen.opts.additionalSecretOutputs;
  expect([await pulumi.isSecret(pulumi.output(seen.props.stdin)), outputs]).toEqual([secret, secret ? ["stdin"] : []]);
});
