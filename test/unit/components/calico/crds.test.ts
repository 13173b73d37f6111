import { describe, expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { define } from "../../../../cluster/steps/crds";
import { crdsFromTable } from "../../../../components/calico/crds";
import { lossOf } from "../../../../components/core/rollout/crds";
import { serveApi } from "../../support/api-server";
import { afterRun, bare, calico, type Cluster } from "../../support/calico";
import { check, plan } from "../../support/facts";

const name = "ippools.crd.projectcalico.org";
const text = { type: "string" };

/** The CRD of pools, with a schema of these fields. */
function pools(properties: object, version: object = {}, metadata: object = {}): any {
  const { spec } = crdsFromTable("v3.32.0").find((each) => each.metadata!.name === name)!;
  const schema = { openAPIV3Schema: { type: "object", properties: { spec: { type: "object", properties } } } };
  return {
    metadata: { name, ...metadata },
    spec: { ...spec, versions: [{ ...spec.versions[0], schema, ...version }] },
  };
}

describe("a loss", () => {
  const listOf = (properties: object) => ({ uses: { type: "array", items: { properties } } });

  test.each<[string | undefined, any, any]>([
    [undefined, pools({ cidr: text }), pools({ cidr: text, more: text }, { subresources: { status: {} } })],
    ["v1.spec.more", pools({ cidr: text, more: text }), pools({ cidr: text })],
    ["v1.spec.uses.b", pools(listOf({ a: text, b: text })), pools(listOf({ a: text }))],
    ["version v1", pools({}), pools({}, { name: "v2" })],
    ["version v1", pools({}), pools({}, { served: false })],
    ["its status", pools({}, { subresources: { status: {} } }), pools({})],
    ["its scope or kind", pools({}), { spec: { ...pools({}).spec, scope: "Namespaced" } }],
  ])("is %s", (loss, live, wanted) => {
    expect(lossOf(live, wanted)).toBe(loss);
  });
});

describe("the plan", () => {
  const withCrds = calico({ crds: "crds.yaml" });
  const theirs = pools({ cidr: text }, {}, { resourceVersion: "7", labels: { owner: "them" } });
  const supplying = (supplied: any, cluster: Cluster = bare({ liveCrds: [theirs] })) => ({
    ...cluster,
    suppliedCrds: supplied,
  });
  const due = (args: object, cluster: Cluster) => plan(args, cluster).plugin.crds?.definitions ?? [];
  const duePools = (args: object, cluster: Cluster) =>
    due(args, cluster).find(({ metadata }) => metadata!.name === name);

  test("adds what is missing, and leaves someone else's alone", () => {
    const cluster = supplying([]);
    expect(due(calico(), cluster)).toHaveLength(due(calico(), bare()).length - 1);
    expect(duePools(calico(), cluster)).toBeUndefined();
    expect(check(calico(), cluster).notices).toContain("1 CRD of Calico stay");
  });

  test("brings its own up to a newer Calico, and takes nothing away for an older one", () => {
    const [older, newer] = [calico({ version: "3.31.0" }), calico({ version: "3.32.0" })];
    const changes = (args: object, cluster: Cluster) =>
      due(args, cluster).map(
        ({ metadata, spec }) => `${metadata!.resourceVersion ? "update" : "add"} ${spec.names.kind}`,
      );
    expect(changes(newer, afterRun(older))).toEqual([
      "update KubeControllersConfiguration",
      "add ClusterNetworkPolicy",
    ]);
    expect(changes(older, afterRun(newer))).toEqual(["add AdminNetworkPolicy", "add BaselineAdminNetworkPolicy"]);
  });

  test("updates exactly the CRD that it read with a supplied one, once, and does not call it Weft's", () => {
    const richer = pools({ cidr: text, more: text });
    const { metadata, spec } = duePools(withCrds, supplying([richer]))!;
    expect([metadata!.resourceVersion, metadata!.labels, spec]).toEqual(["7", { owner: "them" }, richer.spec]);
    expect(due(withCrds, afterRun(withCrds, supplying([richer])))).toEqual([]);
  });

  test("keeps a supplied schema when the line is dropped", () => {
    const cluster = afterRun(withCrds, supplying([pools({ cidr: text })], afterRun(calico())));
    expect(cluster.liveCrds).toContainEqual(expect.objectContaining({ spec: pools({ cidr: text }).spec }));
    expect(due(calico(), supplying([], cluster))).toEqual([]);
  });

  test("warns of a supplied one that holds less, and of those that are not supplied", () => {
    const cluster = supplying([pools({})]);
    expect(duePools(withCrds, cluster)).toBeUndefined();
    const { notices } = check(withCrds, cluster);
    expect(notices).toContain(`CRD ${name} stays as it is, because the supplied one lacks v1.spec.cidr`);
    expect(notices).toMatch(/crds.yaml lacks \d+ CRDs/);
  });

  test("refuses a source that cannot be read", () => {
    expect(check(withCrds, supplying(new Failure("It is empty."))).problems).toMatchObject([
      { path: "weft:network.crds", value: "crds.yaml", reason: "It is empty." },
    ]);
  });

  test.each([
    ["v1.30.0", { "x-kubernetes-validations": [{ rule: 'self == "" || isCIDR(self)' }] }, 1],
    ["v1.31.0", { "x-kubernetes-validations": [{ rule: "isCIDR(self)" }] }, 0],
    ["v1.30.0", { description: "isCIDR(self)" }, 0],
  ])("on Kubernetes %s finds in %j %i problems", (version, cidr, problems) => {
    expect(check(withCrds, { ...supplying([pools({ cidr })]), version }).problems).toHaveLength(problems);
  });
});

describe("the step", () => {
  const served = (status: string) => ({ status: { conditions: [{ type: "Established", status }] } });
  const update = pools({}, {}, { name: "old", resourceVersion: "7" });

  test("creates or updates, and waits until the API serves each", async () => {
    const answers = [served("False")];
    const { context, requests } = await serveApi(({ method }) => (method === "GET" && answers.pop()) || served("True"));
    await define(context, { definitions: [pools({}), update] });
    expect(requests.map(({ method, path }) => `${method} ${path.split("/").at(-1)}`)).toEqual([
      "POST customresourcedefinitions",
      "PUT old",
      `GET ${name}`,
      `GET ${name}`,
      "GET old",
    ]);
  });

  test("never writes over what someone has made or changed since the plan", async () => {
    const { context, requests } = await serveApi(({ method }) => (method === "GET" ? served("True") : 409));
    await define(context, { definitions: [pools({})] });
    await expect(define(context, { definitions: [update] })).rejects.toThrow("old has changed since this run read it");
    expect(requests.map(({ method }) => method)).toEqual(["POST", "GET", "PUT"]);
  });

  test("fails on a CRD that the API refuses", async () => {
    const { context } = await serveApi(() => 422);
    await expect(define(context, { definitions: [pools({})] })).rejects.toThrow("status 422");
  });
});
