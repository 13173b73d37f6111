import * as pulumi from "@pulumi/pulumi";
import { describe, expect, test } from "vitest";
import { ClusterNetwork, Contiv } from "../../../../components";
import { given, issuedPair } from "../../support/contiv";
import { bareCluster, declared, liveNode } from "../../support/program";

/** One control plane, so that no host is dialled to choose among them. */
async function surroundings() {
  const nodes = [liveNode("cp1", { "node-role.kubernetes.io/control-plane": "" })];
  const { ssh, requests } = await bareCluster({ nodes });
  const hosts = { cp1: { roles: ["control-plane"] } } as const;
  return { requests, machines: { ssh, hosts, etcd: { endpoints: "http://192.0.2.1:2379" } } };
}

/** The mocks give a resource's inputs back as its outputs, so this is what every remote Command prints. */
function printing(stdout: string, { transformations = [] }: pulumi.ComponentResourceOptions) {
  const print: pulumi.ResourceTransformation = ({ type, props, opts }) =>
    type === "command:remote:Command" ? { props: { ...props, stdout }, opts } : undefined;
  return { transformations: [...transformations, print] };
}

async function alone(settings: object = given(issuedPair), { preview = false, said = "" } = {}) {
  const { machines, requests } = await surroundings();
  const program = (opts: object) => new Contiv("c", { ...machines, ...settings }, printing(said, opts));
  return { requests, ...(await declared(program, { preview })) };
}

const due = (all: { name: string; inputs: any }[]) =>
  all.filter(({ name, inputs }) => inputs.create && name !== "c-installed").map(({ name }) => name);

describe("Contiv alone", () => {
  test("only reads, and leaves every object in the cluster when it is destroyed", async () => {
    const { all, requests } = await alone();
    expect(new Set(requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
    expect(all.filter(({ type, opts }) => type.startsWith("kubernetes:") && !opts.retainOnDelete)).toEqual([]);
    expect(all.filter(({ inputs }) => inputs.delete).map(({ name }) => name)).toEqual(["c-claim"]);
  });

  test("takes each step only after the one before it", async () => {
    const { all, get } = await alone({ ...given(issuedPair), tenants: { blue: { web: { subnet: "10.10.0.0/16" } } } });
    const order = [
      ...["c-claim", "c-check", "c-etcd-proxy-install", "c-ovs-install", "c-base-ready", "c-netmaster-install"],
      ...["c-netmaster-ready", "c:netmaster", "c:mode", "c-netmaster-restart", "c:contivh1", "c-netplugin-install"],
      ...["c-netplugin-ready", "c:default-net", "c:networks", "c-probe"],
    ];
    expect(due(all)).toEqual(order);
    for (const [index, name] of order.slice(1).entries()) expect(get(name).before).toContain(order[index]);
    expect(get("c-netmaster-install").before).toContain("c-proxy");
    expect(get("c-record").before).toContain("c:networks");
  });

  test("writes nothing before the nodes are checked", async () => {
    const { all } = await alone();
    const early = all.filter(({ type, before }) => type.startsWith("kubernetes:") && !before.includes("c-check"));
    expect(early.map(({ name }) => name)).toEqual([]);
  });

  test("has the proxy's key only as a secret, and only in the Secret", async () => {
    const { all, get } = await alone();
    const forms = [issuedPair.key.split("\n")[2]!, btoa(issuedPair.key)];
    const holders = all.filter(({ inputs }) => forms.some((form) => JSON.stringify(inputs).includes(form)));
    expect(holders.map(({ name, type }) => `${name} ${type}`)).toEqual(["c-proxy kubernetes:core/v1:Secret"]);
    expect(pulumi.runtime.isRpcSecret(get("c-proxy").inputs.data)).toBe(true);
  });

  test.each([
    ["the forwarding mode is already routing", false],
    ["changed the forwarding mode from bridge to routing", true],
  ])("after netctl says %j, restarts netmaster: %s, and never a netplugin that is new", async (said, restart) => {
    const { get } = await alone(undefined, { said });
    const diagnosisOptionsOf = (name: string) => JSON.parse(get(name).inputs.stdin.value).inputs.awaitAgents;
    expect(diagnosisOptionsOf("c-netmaster-restart")).toMatchObject({
      agents: ["contiv-netmaster"],
      needs: "one",
      restart,
    });
    expect(diagnosisOptionsOf("c-netplugin-ready")).toMatchObject({ agents: ["contiv"], needs: "all" });
    expect(diagnosisOptionsOf("c-netplugin-ready")).not.toHaveProperty("restart");
  });
});

test("under ClusterNetwork the probe waits for the networks", async () => {
  const { machines } = await surroundings();
  const network = { plugin: "contiv", ...given(issuedPair) } as const;
  const { get } = await declared((opts) => new ClusterNetwork("weft", { ...machines, network }, printing("", opts)));
  expect(get("weft-contiv:default-net").type).toBe("command:remote:Command");
  expect(get("weft-probe").before).toContain("weft-contiv:default-net");
});
