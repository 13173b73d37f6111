// Preview, the repair and `weft status`, against one API server.
import { describe, expect, test } from "vitest";
import { reportOn } from "../../../../../cli/status/report";
import { readSnapshot } from "../../../../../cli/status/snapshot";
import { pathOf } from "../../../../../cluster/api/paths";
import { agentOf, probeRecord } from "../../../../../cluster/state/agents";
import { readJournal } from "../../../../../cluster/state/journal";
import { record, repair } from "../../../../../cluster/steps/repair";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import { describeProblems } from "../../../../../components/core/config/diagnostics";
import { createPlanContext } from "../../../../../components/core/plan/context";
import { readCluster } from "../../../../../components/core/resources/open-cluster";
import { manifestsOf } from "../../../../../components/core/rollout/plan";
import { plainObjectsOf } from "../../../../../components/core/rollout/repair";
import { byPath, kubeadmProxy, node, serveCluster, systemMap } from "../../../release/cluster";
import { listOf, type Seen } from "../../../support/api-server";
import { planOf } from "../../../support/facts";

const rbac = "/apis/rbac.authorization.k8s.io/v1";
const daemonSet = "/apis/apps/v1/namespaces/kube-flannel/daemonsets/kube-flannel-ds";
const proxyAccount = { kind: "ServiceAccount", namespace: "kube-system", name: "kube-proxy" };
const ofRbac = (kind: string, name: string, more: object) => ({
  apiVersion: "rbac.authorization.k8s.io/v1",
  kind,
  metadata: { name },
  ...more,
});
const binding = (name: string, role: string, ...subjects: object[]) =>
  ofRbac("ClusterRoleBinding", name, { roleRef: { kind: "ClusterRole", name: role }, subjects });
const stackWith = (more: object = {}) => ({ network: { plugin: "flannel", ...more }, kubeProxy: {} });

/** Two nodes on which Weft has installed Flannel and adopted kube-proxy. */
async function deployed() {
  const proxy = kubeadmProxy();
  Object.values(proxy)[0].spec.template.spec.serviceAccountName = "kube-proxy";
  const proxyRbac = byPath([
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { namespace: "kube-system", name: "kube-proxy" } },
    ofRbac("ClusterRole", "proxier", { rules: [{ verbs: ["list"] }] }),
    binding("proxier", "proxier", proxyAccount, { kind: "Group", name: "others" }),
  ]);
  const hooks = { intercept: (_request: Seen): unknown => undefined };
  const cluster = await serveCluster(
    { ...node("cp1", 1, "False"), ...node("w1", 2, "False"), ...proxy, ...proxyRbac },
    (request) => {
      const isOwnMaps = request.path === "/api/v1/configmaps" && !request.query.fieldSelector;
      return (
        hooks.intercept(request) ??
        (isOwnMaps ? listOf([...objects.values()].filter(({ kind }) => kind === "ConfigMap")) : undefined)
      );
    },
  );
  const objects: Map<string, any> = cluster.objects;

  async function preview(stack: object = stackWith()) {
    const settings = stackSchema.parse(stack);
    const context = createPlanContext(settings, (await readCluster(settings, undefined, false))[0]);
    const plan = planOf(settings, context);
    const { problems, notices } = context.diagnostics;
    return {
      ...plan,
      refusal: problems.length > 0 ? describeProblems(problems) : "",
      said: notices.map(({ text }) => text).join("\n"),
    };
  }
  async function up() {
    const plan = await preview();
    await repair(
      cluster.context,
      plan.agents.flatMap((each) => each.repair ?? []),
    );
    if (plan.record) await record(cluster.context, plan.record);
  }
  const status = async () =>
    reportOn(await readSnapshot(cluster.api))
      .findings.filter(({ kind }) => /drift|edited|missing|behind/.test(kind))
      .map(({ message }) => message)
      .join("\n");

  const first = await preview();
  for (const { agent } of first.agents) {
    const written = manifestsOf(agent).daemonSet;
    for (const object of [written, ...plainObjectsOf(agent)]) {
      objects.set(pathOf(object), JSON.parse(JSON.stringify(object)));
    }
    for (const name of ["cp1", "w1"]) {
      objects.get(`/api/v1/nodes/${name}`).metadata.annotations[`weft/probed-${agent.name}`] = probeRecord(
        agentOf(written)!,
        "traffic",
      );
    }
  }
  await record(cluster.context, first.record!);
  const config = [...objects.keys()].find((path) => path.includes("kube-flannel/configmaps/"))!;
  return { ...cluster, hooks, objects, preview, up, status, config };
}

type Cluster = Awaited<ReturnType<typeof deployed>>;

async function expectNoDrift({ preview, status }: Cluster) {
  const { agents, record: recording } = await preview();
  expect([agents.map((each) => each.repair), recording, await status()]).toEqual([
    [undefined, undefined],
    undefined,
    "",
  ]);
}

test("a cluster that nobody has touched has no drift", async () => expectNoDrift(await deployed()));

test.each<[string, (cluster: Cluster) => unknown]>([
  [
    'ClusterRole flannel has been changed (rules[3]: wanted nothing, found {"verbs":["*"]})',
    ({ objects }) => objects.get(`${rbac}/clusterroles/flannel`).rules.push({ verbs: ["*"] }),
  ],
  [
    "ClusterRoleBinding flannel has been changed (subjects[x]",
    ({ objects }) => objects.get(`${rbac}/clusterrolebindings/flannel`).subjects.push({ name: "x" }),
  ],
  [
    "ClusterRoleBinding flannel has been deleted",
    ({ objects }) => objects.delete(`${rbac}/clusterrolebindings/flannel`),
  ],
  [
    "Namespace kube-flannel has been changed (metadata.labels.pod-security",
    ({ objects }) => (objects.get("/api/v1/namespaces/kube-flannel").metadata.labels = {}),
  ],
  [
    'has been changed (data.extra: wanted nothing, found "1")',
    ({ objects, config }) => (objects.get(config).data.extra = "1"),
  ],
  [
    "ConfigMap kube-system/weft-adopted-kube-proxy has been deleted",
    ({ objects }) => objects.delete(systemMap("weft-adopted-kube-proxy")),
  ],
  [
    "ClusterRoleBinding proxier has been deleted",
    ({ objects }) => objects.delete(`${rbac}/clusterrolebindings/proxier`),
  ],
  ["ClusterRole proxier has been deleted", ({ objects }) => objects.delete(`${rbac}/clusterroles/proxier`)],
])("the preview and the status both say that %s, and a run puts it back", async (words, change) => {
  const cluster = await deployed();
  const before = [...cluster.objects.keys()].sort();
  change(cluster);
  for (const said of [(await cluster.preview()).said, await cluster.status()]) expect(said).toContain(words);
  await cluster.up();
  await expectNoDrift(cluster);
  expect([...cluster.objects.keys()].sort()).toEqual(before);
});

describe("what Weft only depends on", () => {
  test("comes back for the agent alone", async () => {
    const { objects, up } = await deployed();
    objects.delete(`${rbac}/clusterrolebindings/proxier`);
    await up();
    expect(objects.get(`${rbac}/clusterrolebindings/proxier`).subjects).toEqual([proxyAccount]);
  });

  test.each<[string, (cluster: Cluster) => unknown]>([
    [
      "ClusterRole proxier has been changed (rules[0].verbs[1]",
      ({ objects }) => objects.get(`${rbac}/clusterroles/proxier`).rules[0].verbs.push("*"),
    ],
    [
      "ClusterRoleBinding more now applies, and grants cluster-admin",
      ({ objects }) => objects.set(`${rbac}/clusterrolebindings/more`, binding("more", "cluster-admin", proxyAccount)),
    ],
    [
      "ConfigMap kube-system/kube-proxy has been changed (data.config.conf",
      ({ objects }) => (objects.get(systemMap("kube-proxy")).data["config.conf"] = "mode: iptables"),
    ],
  ])("is reported and stays: %s", async (words, change) => {
    const cluster = await deployed();
    change(cluster);
    const { said, agents, record: recording } = await cluster.preview();
    for (const text of [said, await cluster.status()]) expect(text).toContain(words);
    expect([agents[0]!.repair, recording?.agents.length]).toEqual([undefined, 1]);
    await cluster.up();
    await expectNoDrift(cluster);
  });

  test("is not made again if it came later", async () => {
    const { objects, up } = await deployed();
    const path = `${rbac}/clusterrolebindings/more`;
    objects.set(path, binding("more", "cluster-admin", proxyAccount));
    await up();
    objects.delete(path);
    await up();
    expect(objects.has(path)).toBe(false);
  });

  test("is named as not checked for credentials that may not list bindings", async () => {
    const { hooks, preview, status } = await deployed();
    hooks.intercept = ({ path }) => (path.endsWith("bindings") ? 403 : undefined);
    expect(await preview()).toMatchObject({
      record: undefined,
      said: expect.stringContaining("Not checked: all of flannel's objects"),
    });
    expect(await status()).toContain("may not read");
  });
});

describe("pods that must restart for a repair", () => {
  test("are those that started after their ConfigMap was replaced, which the API makes Weft delete", async () => {
    const { objects, config, hooks, preview, up, api, requests } = await deployed();
    objects.get(config).data.extra = "1";
    objects.get(config).metadata.creationTimestamp = "2027-01-02T00:00:00Z";
    hooks.intercept = ({ method, path }) =>
      method === "PATCH" && path === config && objects.has(config) ? 422 : undefined;
    for (const [nodeName, creationTimestamp] of [
      ["cp1", "2027-01-01T00:00:00Z"],
      ["w1", "2027-01-03T00:00:00Z"],
    ]) {
      const spec = { ...objects.get(daemonSet).spec.template.spec, nodeName };
      objects.set(`/api/v1/namespaces/kube-flannel/pods/${nodeName}`, { metadata: { creationTimestamp }, spec });
    }
    expect((await preview()).plugin.waves.some(Boolean)).toBe(true);
    await up();
    expect((await readJournal(api, "flannel")).behind).toMatchObject([{ node: "w1", isStale: true }]);
    expect([
      requests.some(({ method, path }) => method === "DELETE" && path === config),
      objects.get(config).data.extra,
    ]).toEqual([true, undefined]);
  });

  test("are all of them if their account was deleted, with a canary first", async () => {
    const { objects, preview } = await deployed();
    objects.delete("/api/v1/namespaces/kube-flannel/serviceaccounts/flannel");
    const { said, plugin } = await preview();
    expect(said).toMatch(/its pods need tokens of the new ServiceAccount.*restarts on 2 nodes, 1 first/);
    expect(plugin.repair!.behind.map(({ isStale }) => isStale)).toEqual([true, true]);
  });

  test("are those that a lost journal had behind", async () => {
    const { objects, preview, status } = await deployed();
    objects.get(daemonSet).status = { currentNumberScheduled: 2, updatedNumberScheduled: 1 };
    objects.get("/api/v1/nodes/cp1").metadata.annotations["weft/probed-flannel"] = "older/uid";
    expect((await preview()).said).toContain("the journal of its rollout is lost; restarts on 1 node");
    expect(await status()).toContain("skipped cp1");
    // The gate must not take the node's earlier MTU for a fault.
    expect((await preview()).plugin.waves.at(-1)!.change.move).toMatchObject({ changesMtu: true });
  });
});

describe.each<[string, (cluster: Cluster) => unknown]>([
  ["made anew", ({ objects }) => (objects.get(daemonSet).metadata.uid = "another")],
  ["deleted", ({ objects }) => objects.delete(daemonSet)],
])("a DaemonSet that was %s", (_, change) => {
  test("keeps its refusals, and a change to it goes in waves", async () => {
    const cluster = await deployed();
    change(cluster);
    expect((await cluster.preview(stackWith({ backend: "host-gw" }))).refusal).toContain("would split the network");
    const { plugin, probe } = await cluster.preview(stackWith({ mtu: 1400 }));
    expect([plugin.install, plugin.waves.map(Boolean), probe.first !== undefined]).toEqual([
      undefined,
      [true, true],
      true,
    ]);
  });
});

test("a deleted DaemonSet is recreated as it ran", async () => {
  const cluster = await deployed();
  const { spec } = cluster.objects.get(daemonSet);
  cluster.objects.delete(daemonSet);
  expect(await cluster.status()).toContain("flannel: its DaemonSet is gone");
  const { plugin } = await cluster.preview(stackWith({ mtu: 1400 }));
  for (const name of ["cp1", "w1"]) {
    cluster.objects.set(`/api/v1/namespaces/kube-flannel/pods/${name}`, {
      metadata: { name, ownerReferences: [{ kind: "DaemonSet", name: "kube-flannel-ds" }] },
      spec: { nodeName: name },
      status: { conditions: [{ type: "Ready", status: "True" }] },
    });
  }
  await repair(cluster.context, [plugin.repair!]);
  expect(cluster.objects.get(daemonSet).spec).toEqual(spec);
});

test("an edit that came with a new DaemonSet shows, though the generation is the same", async () => {
  const { objects, preview, status } = await deployed();
  objects.get(daemonSet).metadata.managedFields = [{ manager: "velero", fieldsV1: { "f:spec": {} } }];
  objects.get(daemonSet).spec.template.spec.hostPID = true;
  const words = "has been edited by velero (spec.template.spec.hostPID: wanted nothing, found true)";
  for (const said of [(await preview()).said, await status()]) expect(said).toContain(words);
});

test("where pods use a network that no node has passed with, a change is still a rollout", async () => {
  const { objects, hooks, preview } = await deployed();
  for (const name of ["cp1", "w1"]) objects.get(`/api/v1/nodes/${name}`).metadata.annotations = {};
  const action = async () => (await preview(stackWith({ mtu: 1400 }))).plugin.install?.action;
  expect(await action()).toBe("replace");
  hooks.intercept = ({ path }) => (path === "/api/v1/pods" ? listOf([{ spec: {} }]) : undefined);
  expect(await action()).toBeUndefined();
});

test("without its record an agent's objects are compared by the run, and the record is written again", async () => {
  const cluster = await deployed();
  cluster.objects.delete(systemMap("weft-installed-flannel"));
  cluster.objects.get(`${rbac}/clusterroles/flannel`).rules.push({ verbs: ["*"] });
  expect((await cluster.preview()).said).toContain("Not checked: whether flannel's objects have been changed");
  await cluster.up();
  expect(cluster.objects.get(`${rbac}/clusterroles/flannel`).rules).toHaveLength(3);
  await expectNoDrift(cluster);
});

test("the record of an agent that the stack has dropped goes", async () => {
  expect((await (await deployed()).preview({ network: { plugin: "flannel" } })).record).toEqual({
    agents: [],
    dropped: ["kube-proxy"],
  });
});
