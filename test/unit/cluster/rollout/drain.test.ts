import { expect, test } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import { labels } from "../../../../cluster/names";
import { listOf } from "../../support/api-server";
import { rolledCluster } from "../../support/rolled-cluster";

const names = ["w1", "w2", "w3"];

function podOn(nodeName: string, name: string, kind?: string, more: any = {}) {
  const ownerReferences = kind ? [{ kind, controller: true }] : [];
  return { ...more, metadata: { namespace: "shop", name, ownerReferences, ...more.metadata }, spec: { nodeName } };
}

/** Each node has a Deployment's pod. `log` has each eviction and each verdict, with the nodes that are cordoned then. */
async function withWorkloads(...more: any[]) {
  const pods = new Set([...names.map((node) => podOn(node, `web-${node}`, "ReplicaSet")), ...more]);
  const guarded = new Set<string>();
  const log: string[] = [];
  const cordoned = () => names.filter((node) => cluster.objects.get(paths.nodes(node)).spec?.unschedulable);
  const cluster = await rolledCluster(({ path, query }) => {
    const node = /^spec.nodeName=(.*)/.exec(query.fieldSelector ?? "")?.[1];
    if (node) return listOf([...pods].filter(({ spec }) => spec.nodeName === node));
    const evicted = [...pods].find(({ metadata }) => path === `${paths.pods("shop", metadata.name)}/eviction`);
    if (!evicted) return undefined;
    if (guarded.has(evicted.metadata.name)) return 429;
    log.push(`evict ${evicted.metadata.name} [${cordoned().join()}]`);
    return pods.delete(evicted) && {};
  });
  const wave = () => cluster.wave({}, { maxUnavailable: 1, drainTimeoutMs: guarded.size > 0 ? 1500 : 20_000 });
  return { cluster, wave, log, guarded, cordoned };
}

test("each node is drained before its change, and uncordoned once it has passed", async () => {
  const staying = [
    podOn("w1", "agent", "DaemonSet"),
    podOn("w1", "done", undefined, { status: { phase: "Succeeded" } }),
    podOn("w1", "probe", undefined, { metadata: { labels: { [labels.probe]: "pod" } } }),
  ];
  const { cluster, wave, log, cordoned } = await withWorkloads(...staying);
  cluster.passes = (node, phase) => phase === "recheck" || log.push(`judge ${node} [${cordoned().join()}]`) > 0;
  await wave();
  expect(log).toEqual(names.flatMap((node) => [`evict web-${node} [${node}]`, `judge ${node} [${node}]`]));
  expect([cluster.state(), cordoned()]).toEqual(["new: new new new", []]);
});

test("someone else's cordon stays", async () => {
  const { cluster, wave, log, cordoned } = await withWorkloads();
  cluster.objects.get(paths.nodes("w2")).spec = { unschedulable: true };
  await wave();
  expect([log.length, cordoned()]).toEqual([3, ["w2"]]);
});

test("a budget stops the rollout before that node, rolls nothing back, and leaves no cordon", async () => {
  const { cluster, wave, guarded, cordoned } = await withWorkloads();
  guarded.add("web-w2");
  await expect(wave()).rejects.toThrow(/could not be drained.*shop\/web-w2.*next `pulumi up` resumes/s);
  expect([cluster.state(), cordoned()]).toEqual(["new: new old old", []]);
  guarded.clear();
  await wave();
  expect([cluster.state(), cordoned()]).toEqual(["new: new new new", []]);
});

test("a pod that no controller would make again stops the run before anything is evicted", async () => {
  const { cluster, wave, log, cordoned } = await withWorkloads(podOn("w3", "debug"));
  await expect(wave()).rejects.toThrow(/w3:\s+a drain would delete shop\/debug/);
  expect([cluster.state(), log, cordoned()]).toEqual(["old: old old old", [], []]);
});

test.each([
  ["mends", true, []],
  ["does not mend", false, ["w1"]],
])("a node that the rollback %s is left cordoned: %j", async (_, isMended, left) => {
  const { cluster, wave, cordoned } = await withWorkloads();
  cluster.passes = (_node, phase) => isMended && phase === "rollback";
  await expect(wave()).rejects.toThrow("no traffic");
  expect(cordoned()).toEqual(left);
});

test.each(["resumes", "is reverted"])(
  "the cordon of an interrupted rollout ends when that %s, drain or not",
  async (how) => {
    const { cluster, wave, cordoned } = await withWorkloads();
    cluster.passes = (node) => node !== "w2" || cluster.interrupt();
    await expect(wave()).rejects.toThrow();
    expect(cordoned()).toEqual(["w2"]);
    cluster.passes = () => true;
    await (how === "resumes" ? cluster.wave() : cluster.undo());
    expect(cordoned()).toEqual([]);
  },
);
