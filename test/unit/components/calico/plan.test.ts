import { describe, expect, test } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import { globalRecordAmong } from "../../../../cluster/state/global-objects";
import {
  afterRun,
  bare,
  blue,
  calico,
  calicoNodeOf,
  calicoOnEtcd,
  type Cluster,
  cniConfigOf,
  down,
  green,
  specs,
  steps,
  stepsOf,
  tor,
  variablesOf,
} from "../../support/calico";
import { check, daemonSet, plan } from "../../support/facts";

describe("an install", () => {
  test.each<[object, string[]]>([
    [calico(), ["crds", "pools", "install", "controllers"]],
    [calicoOnEtcd(), ["pools", "install", "controllers"]],
    [calico({ typha: { replicas: 2 } }), ["crds", "pools", "Typha", "install", "controllers"]],
    [calico({ bgp: { peers: { tor } } }), ["crds", "pools", "BGP settings", "install", "controllers"]],
    [calico({ bgp: { routeReflectors: ["cp1", "w1"] } }), ["crds", "pools", "install", "BGP settings", "controllers"]],
    [calico({ pools: { blue, green: { ...green, disabled: true } } }), ["crds", "pools", "install", "controllers"]],
    [
      calicoOnEtcd({ encapsulation: "ipip", bgp: { asNumber: 7 } }),
      ["pools", "BGP settings", "install", "controllers"],
    ],
  ])("of %j takes %j, and a second run nothing", (args, due) => {
    expect(steps(args)).toEqual(due);
    const second = check(args, afterRun(args));
    expect([second.problems, second.notices, stepsOf(second.plan), second.plan.probe.first]).toEqual([
      [],
      "",
      [],
      undefined,
    ]);
  });

  test("has no traffic to compare, and a later change has", () => {
    expect(plan(calico(), bare()).plugin.globals.before!.serving).toBe(false);
    expect(plan(calico({ natOutgoing: false }), afterRun(calico())).plugin.globals.before!.serving).toBe(true);
  });

  test("is refused beside a Calico that Weft cannot adopt", () => {
    const cluster = bare({ daemonSets: [daemonSet("calico-system", "calico-node")] });
    expect(check(calico(), cluster).refusal).toContain("Weft cannot adopt DaemonSet calico-system/calico-node");
  });

  test("on etcd gives each node its own certificate, and no right to Calico's kinds", () => {
    const files = { caCert: "/pki/ca.pem", clientCert: "/pki/{node}.pem", clientKey: "/pki/{node}.key" };
    const planned = plan({ ...calicoOnEtcd(), etcd: { endpoints: "192.0.2.1", ...files } }, bare());
    expect(variablesOf(planned)).toMatchObject({
      DATASTORE_TYPE: "etcdv3",
      ETCD_ENDPOINTS: "https://192.0.2.1:2379",
      ETCD_KEY_FILE: "/pki/$(NODE_NAME).key",
    });
    // The kubelet expands only variables that come earlier.
    const names = calicoNodeOf(planned).env!.map(({ name }) => name);
    expect(names.slice(0, names.indexOf("ETCD_CERT_FILE"))).toContain("NODE_NAME");
    expect(cniConfigOf(planned).plugins[0].etcd_key_file).toBe("/pki/__KUBERNETES_NODE_NAME__.key");
    expect(JSON.stringify(planned.plugin.agent.objects)).not.toContain("crd.projectcalico.org");
  });
});

test("a setting of Felix goes node by node, and nothing else changes", () => {
  expect(steps(calico({ felix: { logSeverityScreen: "Debug" } }), afterRun(calico()))).toEqual(["waves"]);
});

test.each([
  [calicoOnEtcd(), "datastore unset → etcd"],
  [calico({ felix: { vxlanPort: 8472 } }), "vxlanPort unset → 8472"],
  [calico({ felix: { vxlanVNI: 7 } }), "vxlanVni unset → 7"],
])("%j would split a running network", (args, words) => {
  expect(check(args, afterRun(calico())).refusal).toContain(`${words}. Made node by node it would split`);
});

describe("Typha", () => {
  const at = (version: string, replicas = 2, rollout = {}) => calico({ version, typha: { replicas } }, { rollout });
  const nodeSteps = (args: object, cluster: Cluster) => steps(args, cluster).filter((step) => step !== "crds");

  test.each<[string, object, object, string[]]>([
    ["comes before the nodes that use it", at("3.31.0", 0), at("3.31.0"), ["Typha", "waves"]],
    ["goes after them", at("3.31.0"), at("3.31.0", 0), ["waves", "Typha"]],
    ["is upgraded after them", at("3.31.9"), at("3.31.10"), ["waves", "Typha", "controllers"]],
    ["is downgraded before them", at("3.32.0"), at("3.31.0"), ["Typha", "waves", "controllers"]],
    ["is scaled without them", at("3.31.0"), at("3.31.0", 3), ["Typha"]],
    ["waits for the last wave", at("3.31.0"), at("3.32.0", 2, { stopAfterWave: 1 }), ["waves"]],
    ["waits for an excluded node", at("3.31.0"), at("3.32.0", 2, { exclude: "w1" }), ["waves", "controllers"]],
  ])("%s", (_, from, to, due) => {
    expect(nodeSteps(to, afterRun(from))).toEqual(due);
  });

  test("stays for a node that is down", () => {
    expect(nodeSteps(at("3.31.0", 0), down(afterRun(at("3.31.0"))))).toEqual(["waves"]);
  });

  test("is deleted only if it is Weft's", () => {
    const deployments = (cluster: Cluster) => Object.keys(specs(afterRun(at("3.31.0", 0), cluster), "deployments"));
    const foreign = { collection: paths.deployments("kube-system"), name: "calico-typha", object: { spec: {} } };
    expect(deployments(afterRun(at("3.31.0")))).toEqual(["calico-kube-controllers"]);
    expect(deployments(bare({ objects: [foreign] }))).toContain("calico-typha");
  });
});

test("an unfinished cluster-wide change is rolled back, though the stack is as it was before", () => {
  const cluster = afterRun(calico());
  const record = { ...globalRecordAmong(cluster.configMaps, "calico"), undo: [] };
  cluster.configMaps.at(-1)!.data = { "shared.json": JSON.stringify(record) };
  const { plan: planned, notices } = check(calico(), cluster);
  expect(notices).toContain("an unfinished cluster-wide change is first rolled back");
  expect(planned.plugin.globals.before).toBeDefined();
});

test("on OpenShift every pod's account may use the privileged constraint, and elsewhere nothing is granted", () => {
  const args = calico({ typha: { replicas: 1 } });
  const namespace = { collection: paths.namespaces(), name: "kube-system", object: {} };
  const planned = plan(args, bare({ isOpenShift: true, objects: [namespace] }));
  const { objects, daemonSet: nodes }: any = planned.plugin.agent;
  const accounts = [nodes, objects.controllers, objects.typha].map(({ spec }) => spec.template.spec.serviceAccountName);
  expect(objects["scc-role"].rules).toEqual([
    {
      apiGroups: ["security.openshift.io"],
      resources: ["securitycontextconstraints"],
      resourceNames: ["privileged"],
      verbs: ["use"],
    },
  ]);
  expect(objects["scc-binding"]).toMatchObject({
    kind: "RoleBinding",
    roleRef: { name: objects["scc-role"].metadata.name },
    subjects: accounts.map((name) => ({ name, namespace: "kube-system" })),
  });
  expect(stepsOf(planned)).toEqual(["crds", "pools", "namespace", "Typha", "install", "controllers"]);
  expect(JSON.stringify(plan(args, bare()).plugin)).not.toContain("openshift");
});
