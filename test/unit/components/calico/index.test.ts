import { describe, expect, test } from "vitest";
import { Calico, Canal, ClusterNetwork } from "../../../../components";
import { bareCluster, declared } from "../../support/program";

const due = (all: { name: string; inputs: any }[]) =>
  all.filter(({ name, inputs }) => inputs.create && name !== "c-installed").map(({ name }) => name);

describe("Calico", () => {
  async function firstRun() {
    const { requests } = await bareCluster();
    return {
      requests,
      ...(await declared((opts) => new Calico("c", { interface: "eth0", typha: { replicas: 1 } }, opts))),
    };
  }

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
