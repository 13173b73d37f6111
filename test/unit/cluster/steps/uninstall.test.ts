import { describe, expect, test } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import { Failure } from "../../../../cluster/failure";
import { describeNode } from "../../../../cluster/state/nodes";
import { type UninstallRecord, uninstallRecord } from "../../../../cluster/state/uninstall-record";
import { uninstall } from "../../../../cluster/steps/uninstall";
import { uninstallRecordOf } from "../../../../components/core/uninstall/inventory";
import { listOf, type Seen } from "../../support/api-server";
import { plan } from "../../support/facts";
import { fakeNodeJobs } from "../../support/fakes";
import { keptCluster } from "../../support/kept-cluster";

const rbac = "/apis/rbac.authorization.k8s.io/v1";
const home = "/api/v1/namespaces/kube-flannel";
const system = "/api/v1/namespaces/kube-system";
const record = `${system}/configmaps/weft-uninstall`;
const daemonSetPath = "/apis/apps/v1/namespaces/kube-flannel/daemonsets/kube-flannel-ds";
const ownLabels = (agent: string) => ({ "app.kubernetes.io/managed-by": "weft", "weft/agent": agent });

function at(path: string, labels: object = {}, rest: object = {}) {
  const [, namespace] = /namespaces\/([^/]+)\//.exec(path) ?? [];
  return { [path]: { metadata: { name: decodeURIComponent(path.split("/").at(-1)!), namespace, labels }, ...rest } };
}

const account = (name: string) => ({ kind: "ServiceAccount", namespace: "kube-flannel", name });
const binding = (name: string, role: string, ...subjects: object[]) =>
  at(`${rbac}/clusterrolebindings/${name}`, {}, { roleRef: { kind: "ClusterRole", name: role }, subjects });

function liveNode(name: string, status = "True") {
  const annotations = { "weft/probed-flannel": "1", "weft/probed-kube-proxy": "2", "flannel.alpha.coreos.com/x": "3" };
  return {
    [`/api/v1/nodes/${name}`]: { metadata: { name, annotations }, status: { conditions: [{ type: "Ready", status }] } },
  };
}

const apiService = (name: string, status: string, spec: object) =>
  at(
    `/apis/apiregistration.k8s.io/v1/apiservices/${name}`,
    {},
    { spec, status: { conditions: [{ type: "Available", status }] } },
  );

const others = {
  ...at(system),
  ...at(`${system}/configmaps/weft-adopted-kube-proxy`, ownLabels("kube-proxy")),
  ...apiService("v1.", "True", { version: "v1" }),
};
const template = { spec: { serviceAccountName: "flannel" } };
const common = {
  ...at(home, ownLabels("flannel")),
  ...at(daemonSetPath, ownLabels("flannel"), { spec: { selector: { matchLabels: { app: "flannel" } }, template } }),
  ...at(`${home}/configmaps/weft-adopted-kube-flannel-ds`, ownLabels("flannel")),
  ...at(`${home}/configmaps/kube-root-ca.crt`),
  ...at(`${system}/configmaps/weft-rollout-flannel`),
  ...at(`${system}/configmaps/weft-shared-flannel`),
};
const installed = {
  ...common,
  ...at(`${home}/serviceaccounts/flannel`, ownLabels("flannel")),
  ...at(`${rbac}/clusterroles/flannel`, ownLabels("flannel")),
  ...at(`${rbac}/clusterrolebindings/flannel`, ownLabels("flannel"), {
    roleRef: { kind: "ClusterRole", name: "flannel" },
  }),
};
const adopted = {
  ...common,
  ...at(`${home}/serviceaccounts/flannel`),
  ...at(`${home}/configmaps/kube-flannel-cfg`),
  ...at(`${rbac}/clusterroles/old`),
  ...binding("old", "old", account("flannel")),
};

const planned = (more: object = {}) => uninstallRecordOf("flannel", [{ ...plan({}).plugin.agent, ...more }]);
const plannedAsAdopted = () =>
  planned({ isAdopted: true, objects: {}, originals: [`${home}/configmaps/kube-flannel-cfg`] });

/** Adds to the kept cluster what this step needs: selectors, lists across namespaces, and jobs that run. */
async function clusterWith(initial: object, refuses: (request: Seen) => boolean = () => false) {
  function intercept(request: Seen): unknown {
    const { method, path, query } = request;
    if (refuses(request)) return 403;
    if (method === "DELETE" && path === home) {
      for (const key of objects.keys()) if (key.startsWith(`${home}/`)) objects.delete(key);
    }
    if (method !== "GET") return undefined;
    const verbs = ["list", "delete"];
    if (path === "/api/v1") return { resources: [{ name: "configmaps", kind: "ConfigMap", namespaced: true, verbs }] };
    if (!query.labelSelector && !query.fieldSelector) return undefined;
    const [, agents] = /^weft\/agent in \((.*)\)$/.exec(query.labelSelector ?? "") ?? [];
    const selected = ({ metadata, spec }: any) =>
      agents?.split(",").includes(metadata.labels?.["weft/agent"]) ??
      query.fieldSelector === `spec.serviceAccountName=${spec?.serviceAccountName}`;
    const isIn = (key: string) => [key, key.replace(/\/namespaces\/[^/]+/, "")].some((it) => it.startsWith(`${path}/`));
    return listOf([...objects].flatMap(([key, object]) => (isIn(key) && selected(object) ? object : [])));
  }
  const cluster = await keptCluster({ ...others, ...liveNode("cp1"), ...initial }, intercept, [paths.nodes()]);
  const objects: Map<string, any> = cluster.objects;
  const [jobs, failing] = [[] as string[], new Set<string>()];
  fakeNodeJobs().run.mockImplementation((node, { purpose }) => {
    if (failing.has(`${purpose} ${node}`)) return Promise.reject(new Failure("the node lacks ip"));
    jobs.push(`${purpose} ${node}${objects.has(daemonSetPath) ? ", beside the agent" : ""}`);
    if (purpose === "clean") objects.get(`/api/v1/nodes/${node}`).status.conditions[0].status = "False";
    return Promise.resolve("cleaned");
  });
  const run = (removal: UninstallRecord) => {
    const stored = uninstallRecord.findIn(objects.has(record) ? [objects.get(record)] : []);
    const [check, clean] = ["check", "clean"].map((purpose) => ({ purpose, containers: [] }));
    const work = { removal: stored ?? removal, check: stored ? undefined : check, clean: clean! };
    return uninstall(cluster.context, { image: "busybox", timeoutMs: 5000, ...work });
  };
  const left = () => [...objects.keys()].filter((key) => !(key in others) && !/\/(nodes|leases)\//.test(key));
  return {
    ...cluster,
    jobs,
    failing,
    run,
    left,
    annotationsOn: (name: string) => describeNode(objects.get(paths.nodes(name))).annotations,
  };
}

test("removes what Weft installed, and cleans a node only once the agent is gone", async () => {
  const cluster = await clusterWith(installed);
  await cluster.run(planned());
  expect([cluster.left(), cluster.jobs]).toEqual([[], ["check cp1, beside the agent", "clean cp1"]]);
  expect(cluster.annotationsOn("cp1")).toEqual({ "weft/probed-kube-proxy": "2" });
  expect(Object.keys(others).filter((key) => !cluster.objects.has(key))).toEqual([]);
});

test("removes nothing if a node could not be cleaned", async () => {
  const cluster = await clusterWith(installed);
  cluster.failing.add("check cp1");
  await expect(cluster.run(planned())).rejects.toThrow(/nothing has been removed.*cp1:\s+the node lacks ip/s);
  expect(cluster.left()).toEqual(Object.keys(installed));
});

test("stays due for a node that fails and one that is down, and cleans the others once", async () => {
  const cluster = await clusterWith({ ...installed, ...liveNode("w1"), ...liveNode("w2", "Unknown") });
  cluster.failing.add("clean w1");
  await expect(cluster.run(planned())).rejects.toThrow(/w1:\s+the node lacks ip/);
  cluster.failing.clear();
  await cluster.run(planned());
  expect(cluster.jobs.filter((job) => job.startsWith("clean"))).toEqual(["clean cp1", "clean w1"]);
  expect([cluster.left(), cluster.annotationsOn("w2")["weft/uncleaned"]]).toEqual([[record], "flannel"]);
  expect(cluster.reports.at(-1)).toContain("not cleaned off w2");
});

test("ends the same at whichever write it is cut off", async () => {
  let wasCut = true;
  for (let allowed = 0; wasCut; allowed++) {
    let writes = 0;
    const isWrite = ({ method, path }: Seen) => method !== "GET" && !path.includes("/leases");
    const cluster = await clusterWith(adopted, (request) => isWrite(request) && writes++ === allowed);
    wasCut = await cluster.run(plannedAsAdopted()).then(
      () => false,
      () => true,
    );
    if (wasCut) await cluster.run(plannedAsAdopted());
    expect([allowed, cluster.left(), cluster.annotationsOn("cp1")]).toEqual([
      allowed,
      [],
      { "weft/probed-kube-proxy": "2" },
    ]);
    expect(wasCut || allowed > 10).toBe(true);
  }
});

describe("leaves", () => {
  test("the RBAC objects that an adopted plugin shares, and Kubernetes' own", async () => {
    const shared = {
      ...at(`${rbac}/clusterroles/cluster-admin`, { "kubernetes.io/bootstrapping": "rbac-defaults" }),
      ...at(`${rbac}/clusterroles/system%3Anode`),
      ...at(`${rbac}/clusterroles/reader`),
      ...binding("mixed", "reader", account("flannel"), { kind: "User", name: "ann" }),
      ...binding("nobody", "reader"),
    };
    const own = ["cluster-admin", "system:node", "reader"].map((role, index) =>
      binding(`own-${index}`, role, account("flannel")),
    );
    const cluster = await clusterWith(Object.assign({ ...adopted, ...shared }, ...own));
    await cluster.run(plannedAsAdopted());
    expect(cluster.left()).toEqual(Object.keys(shared));
  });

  test("an account under which another pod runs, with its RBAC objects", async () => {
    const cluster = await clusterWith({
      ...adopted,
      ...at(`${home}/pods/other`, {}, template),
      ...at(`${home}/configmaps/mine`),
    });
    await cluster.run(plannedAsAdopted());
    expect(cluster.left()).toEqual(
      expect.arrayContaining([`${home}/serviceaccounts/flannel`, `${rbac}/clusterroles/old`]),
    );
  });

  test("someone else's object that has the name of one of the plugin's", async () => {
    const cluster = await clusterWith({ ...common, ...at(`${rbac}/clusterroles/flannel`) });
    await cluster.run(planned());
    expect(cluster.left()).toEqual([`${rbac}/clusterroles/flannel`]);
  });

  test.each([
    ["it holds ConfigMap mine", at(`${home}/configmaps/mine`)],
    ["it cannot be emptied while API v1.metrics does not answer", apiService("v1.metrics", "False", {})],
  ])("a namespace when %s", async (reason, more) => {
    const cluster = await clusterWith({ ...installed, ...more });
    await cluster.run(planned());
    expect(cluster.objects.get(home).metadata.labels).toEqual({});
    expect(cluster.reports).toContain(`namespace kube-flannel stays: ${reason}`);
  });

  test("kube-system, however empty", async () => {
    const cluster = await clusterWith({});
    await cluster.run({ ...planned(), namespaces: ["kube-system"] });
    expect(cluster.objects.has(system)).toBe(true);
  });
});
