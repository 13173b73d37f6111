import { describe, expect, test } from "vitest";
import { Calico, Canal, ClusterNetwork } from "../../components";
import { bareCluster, declared } from "./support/program";

const due = (all: { name: string; inputs: any }[]) => all.filter(({ inputs }) => inputs.create).map(({ name }) => name);

describe("Calico", () => {
  async function firstRun() {
    const { requests } = await bareCluster();
    return {
      requests,
      ...(await declared((opts) => new Calico("c", { interface: "eth0", typha: { replicas: 1 } }, opts))),
    };
  }

  test("keeps its resources' names, which are in every stack's state", async () => {
    const { all } = await firstRun();
    expect(all.map(({ name, type }) => `${name} ${type}`).sort()).toMatchInlineSnapshot(`
      [
        "c kubernetes:apps/v1:DaemonSet",
        "c pulumi:providers:kubernetes",
        "c-after command:local:Command",
        "c-before command:local:Command",
        "c-claim command:local:Command",
        "c-cni-account kubernetes:core/v1:ServiceAccount",
        "c-cni-binding kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding",
        "c-cni-role kubernetes:rbac.authorization.k8s.io/v1:ClusterRole",
        "c-config kubernetes:core/v1:ConfigMap",
        "c-controllers kubernetes:apps/v1:Deployment",
        "c-controllers-account kubernetes:core/v1:ServiceAccount",
        "c-controllers-binding kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding",
        "c-controllers-role kubernetes:rbac.authorization.k8s.io/v1:ClusterRole",
        "c-crds command:local:Command",
        "c-install command:local:Command",
        "c-node-account kubernetes:core/v1:ServiceAccount",
        "c-node-binding kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding",
        "c-node-role kubernetes:rbac.authorization.k8s.io/v1:ClusterRole",
        "c-pin command:local:Command",
        "c-probe command:local:Command",
        "c-typha kubernetes:apps/v1:Deployment",
        "c-typha-account kubernetes:core/v1:ServiceAccount",
        "c-typha-binding kubernetes:rbac.authorization.k8s.io/v1:ClusterRoleBinding",
        "c-typha-budget kubernetes:policy/v1:PodDisruptionBudget",
        "c-typha-role kubernetes:rbac.authorization.k8s.io/v1:ClusterRole",
        "c-typha-service kubernetes:core/v1:Service",
        "c-undo command:local:Command",
        "c-wave-1 command:local:Command",
        "c-wave-2 command:local:Command",
      ]
    `);
  });

  test("only reads, and leaves every object in the cluster when it is destroyed", async () => {
    const { all, requests } = await firstRun();
    expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
    expect(all.filter(({ type, opts }) => type.startsWith("kubernetes:") && !opts.retainOnDelete)).toEqual([]);
    expect(all.filter(({ inputs }) => inputs.delete).map(({ name }) => name)).toEqual(["c-claim"]);
  });

  test("has its CRDs before its pools, and declares a Deployment only once a step has seen it run", async () => {
    const { all, get } = await firstRun();
    const order = ["c-claim", "c-crds", "c-before", "c-install", "c-after", "c-probe"];
    expect(due(all)).toEqual(order);
    for (const [index, name] of order.slice(1).entries()) expect(get(name).before).toContain(order[index]);
    expect(get("c-before").before).toContain("c-typha-service");
    for (const name of ["c-typha", "c-controllers"]) expect(get(name).before).toContain("c-after");
  });
});

test("Canal alone probes", async () => {
  await bareCluster();
  const { all } = await declared((opts) => new Canal("c", {}, opts));
  expect(due(all)).toEqual(["c-claim", "c-crds", "c-install", "c-after", "c-probe"]);
});

describe("Canal on etcd", () => {
  async function firstRun(more: object = {}) {
    const { ssh } = await bareCluster();
    const args = {
      network: { plugin: "canal", datastore: "etcd", ...more },
      etcd: { endpoints: "http://192.0.2.1:2379" },
      hosts: { cp1: { roles: ["control-plane"] } },
      ssh,
    } as const;
    return declared((opts) => new ClusterNetwork("weft", args, opts));
  }

  test("writes its network over SSH before it starts", async () => {
    const { get } = await firstRun();
    expect(get("weft-canal-etcd")).toMatchObject({
      type: "command:remote:Command",
      inputs: { create: expect.stringContaining("name=/coreos.com/network/config") },
    });
    expect(get("weft-canal-install").before).toContain("weft-canal-etcd");
  });

  test("does nothing in a cutover before the nodes are checked", async () => {
    const { all } = await firstRun({ handover: { unit: "canal" } });
    const unchecked = all.filter(
      ({ name, before }) => /^weft-canal/.test(name) && !before.includes("weft-canal-check"),
    );
    expect(unchecked.map(({ name }) => name)).toEqual(["weft-canal-check"]);
  });
});
