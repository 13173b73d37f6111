import { describe, expect, test } from "vitest";
import { draw } from "../../../cli/status/drawing";
import { reportOn } from "../../../cli/status/report";
import { readSnapshot } from "../../../cli/status/snapshot";
import { plain } from "../../../cli/terminal";
import { listOf, serveApi } from "../support/api-server";
import { daemonSet } from "../support/facts";
import { agentPod } from "../support/probed-cluster";

function proxyAt(revision: string, isAdopted = false) {
  const proxy = daemonSet("kube-system", "kube-proxy");
  const settings = JSON.stringify({ mode: revision === "old" ? "ipvs" : "nftables" });
  proxy.spec.template.spec.containers[0].image = `example.com:5000/kube-proxy:v1.${revision === "old" ? 33 : 34}.0`;
  const marks = { "weft/revision": revision, "weft/settings": settings, "weft/generation": "1" };
  Object.assign(proxy.metadata, { generation: 1, labels: { "weft/agent": "kube-proxy" }, annotations: marks });
  if (!isAdopted) proxy.spec.template.metadata.annotations = { "weft/revision": revision };
  return proxy;
}

const record = (name: string, data: Record<string, object>, labels = {}): any => ({
  metadata: { namespace: "kube-system", name, labels },
  data: Object.fromEntries(Object.entries(data).map(([key, value]) => [key, JSON.stringify(value)])),
});

/** Nodes `n0`… that run kube-proxy at revision `old`, and have passed with it. */
function healthyCluster(size: number) {
  const nodes = Array.from({ length: size }, (_, number): any => ({
    metadata: { name: `n${number}`, annotations: { "weft/probed-kube-proxy": "old/uid-kube-proxy" } },
    status: { conditions: [{ type: "Ready", status: "True" }] },
  }));
  return {
    nodes,
    daemonsets: [proxyAt("old")],
    pods: nodes.map(({ metadata }) => agentPod(proxyAt("old"), metadata.name)),
    configmaps: [record("weft-owners", { kubeProxy: { id: "1", stack: "weft/prod" } })],
    lease: undefined as unknown,
  };
}

type Cluster = ReturnType<typeof healthyCluster>;

async function status(change: (cluster: Cluster) => unknown = () => undefined, size = 3) {
  const cluster = healthyCluster(size);
  change(cluster);
  const { api, requests } = await serveApi(({ path }) =>
    path.includes("/leases/") ? cluster.lease : listOf(cluster[path.split("/").at(-1) as "pods"]),
  );
  const report = reportOn(await readSnapshot(api));
  const text = (all: boolean) => draw(report, plain, all).flat().join("\n");
  return {
    ...report,
    requests,
    kinds: report.findings.map(({ kind }) => kind),
    text: text(false),
    everything: text(true),
  };
}

const lockedAt = (time: number) => ({ spec: { holderIdentity: "runner-7", renewTime: new Date(time).toISOString() } });
const liveLock = () => lockedAt(Date.now() + 10_000);

/** A rollout to `new` that has reached n0. */
function rolling(
  cluster: Cluster,
  { inFlight = [] as string[], soaking = [] as string[], isReady = true, ending = "" } = {},
) {
  const behind = cluster.nodes.slice(inFlight.length > 0 ? 0 : 1).map(({ metadata }) => ({ node: metadata.name }));
  const rollout = {
    origin: cluster.daemonsets[0],
    target: "new",
    moved: [{ node: "n0" }],
    inFlight,
    soaking,
    ending: ending || undefined,
  };
  const labels = { "weft/journal": "kube-proxy" };
  cluster.configmaps.push(record("weft-rollout-kube-proxy", { "journal.json": { behind, rollout } }, labels));
  cluster.daemonsets = [proxyAt("new")];
  cluster.pods[0] = agentPod(proxyAt("new"), "n0", isReady);
  if (inFlight.length === 0) cluster.nodes[0].metadata.annotations["weft/probed-kube-proxy"] = "new/uid-kube-proxy";
}

test("500 nodes take the same few reads as three, and one line", async () => {
  const [small, large] = [await status(), await status(undefined, 500)];
  expect([large.verdict, large.requests.length]).toEqual(["healthy", small.requests.length]);
  expect(large.requests.filter(({ method, query }) => method !== "GET" || query.watch)).toEqual([]);
  expect(large.text).toMatch(/old +Ready +yes +n0, n1, n2, n3, n4, n5, n6, n7 and 492 more/);
  expect(large.everything.match(/^ +v1.33.0 +ipvs +old +Ready +yes +n\d+$/gm)).toHaveLength(500);
});

describe("adopted pods", () => {
  function adopt(cluster: Cluster) {
    cluster.daemonsets = [proxyAt("old", true)];
    cluster.pods = cluster.nodes.map(({ metadata }) => agentPod(cluster.daemonsets[0], metadata.name));
  }

  test("are healthy with no revision and no probe record", async () => {
    const { verdict, text } = await status((cluster) => {
      adopt(cluster);
      cluster.nodes[1].metadata.annotations = {};
    });
    expect(verdict).toBe("healthy");
    expect(text).toMatch(/adopted +Ready +yes +n0, n2\n.* adopted +Ready +no +n1/);
  });

  test("keep their record while their first change has not reached them", async () => {
    const { text } = await status((cluster) => {
      adopt(cluster);
      rolling(cluster);
    });
    expect(text).toMatch(/new +Ready +yes +n0\n.* adopted \(behind\) +Ready +yes +n1, n2/);
  });
});

test.each<[string, (cluster: Cluster) => unknown, string, string[], RegExp]>([
  [
    "a stopped rollout",
    rolling,
    "incomplete",
    ["rollout"],
    /v1.34.0 +nftables +new.*\n +v1.33.0 +ipvs +old[^]*stopped, with 1 of 3 nodes changed \(mode ipvs → nftables\)[^]*`pulumi up` goes on/,
  ],
  [
    "one that was staged",
    (cluster) => rolling(cluster, { ending: "staged" }),
    "incomplete",
    ["rollout"],
    /as stopAfterWave asks/,
  ],
  [
    "one that is paused",
    (cluster) => rolling(cluster, { inFlight: ["n0"], ending: "paused" }),
    "incomplete",
    ["rollout"],
    /^(?![^]*interrupted)[^]*is paused after a failure/,
  ],
  [
    "a rollout that ended within a batch",
    (cluster) => rolling(cluster, { inFlight: ["n0"], ending: "interrupted" }),
    "incomplete",
    ["rollout"],
    /new +Ready +no +n0[^]*was interrupted, with.*Not passed: n0[^]*pulumi cancel/,
  ],
  [
    "one that ended in its soak",
    (cluster) => rolling(cluster, { soaking: ["n0"] }),
    "incomplete",
    ["rollout"],
    /Not passed: n0/,
  ],
  [
    "one that is paused on a crashing pod",
    (cluster) => rolling(cluster, { inFlight: ["n0"], isReady: false }),
    "faulty",
    ["agent-not-ready", "rollout"],
    /not Ready \(CrashLoopBackOff\)/,
  ],
  [
    "one that is restarting a pod right now",
    (cluster) => (rolling(cluster, { inFlight: ["n0"], isReady: false }), (cluster.lease = liveLock())),
    "incomplete",
    ["rollout", "running"],
    /under way[^]*from runner-7/,
  ],
  [
    "a rollback that did not end",
    (cluster) => (rolling(cluster, { inFlight: ["n0"] }), (cluster.daemonsets = [proxyAt("old")])),
    "incomplete",
    ["rollout"],
    /Not back yet: n0[^]*earlier settings/,
  ],
  [
    "a node that was skipped",
    ({ configmaps }) =>
      configmaps.push(
        record(
          "weft-rollout-kube-proxy",
          { "journal.json": { behind: [{ node: "n2" }] } },
          { "weft/journal": "kube-proxy" },
        ),
      ),
    "incomplete",
    ["behind"],
    /skipped n2/,
  ],
  ["a missing pod", ({ pods }) => pods.pop(), "faulty", ["agent-not-ready"], /- +missing +no +n2/],
  [
    "a node that is down, whose pod cannot be judged",
    ({ nodes, pods }) => ((nodes[2].status = {}), (pods[2] = agentPod(proxyAt("old"), "n2", false))),
    "incomplete",
    ["node-not-ready"],
    /node down +yes +n2/,
  ],
  [
    "a node that was probed with an earlier DaemonSet",
    ({ nodes }) => (nodes[1].metadata.annotations["weft/probed-kube-proxy"] = "old/another"),
    "incomplete",
    ["unprobed"],
    /not probed at this revision on n1/,
  ],
  [
    "a node that passed on readiness alone",
    ({ nodes }) => (nodes[1].metadata.annotations["weft/probed-kube-proxy"] = "old/uid-kube-proxy/ready"),
    "incomplete",
    ["unprobed"],
    /no traffic checked, on n1/,
  ],
  [
    "an edited DaemonSet",
    ({ daemonsets }) => daemonsets[0].metadata.generation++,
    "incomplete",
    ["edited"],
    /has been edited/,
  ],
  [
    "a deleted DaemonSet",
    ({ configmaps }) => configmaps.push({ ...record("config-1a", {}, { "weft/agent": "flannel" }), immutable: true }),
    "faulty",
    ["agent-missing"],
    /flannel: its DaemonSet is gone/,
  ],
  [
    "an unfinished cluster-wide change",
    ({ configmaps }) =>
      configmaps.push(
        record("weft-shared-calico", { "shared.json": { held: {}, undo: [{}] } }),
        record("weft-shared-canal", { "shared.json": { held: {} } }),
      ),
    "incomplete",
    ["shared-change"],
    /calico: a cluster-wide change \(1 write\) was interrupted/,
  ],
  [
    "a stale lock",
    (cluster) => (cluster.lease = lockedAt(0)),
    "incomplete",
    ["stale-lock"],
    /runner-7 .* 1970-01-01T00:00:00Z/,
  ],
  ["a lock that may not be read", (cluster) => (cluster.lease = 403), "incomplete", ["lock-unread"], /allow `get`/],
  [
    "joins that did not finish",
    ({ configmaps }) => {
      const [queued, retried, joined] = [{ stage: "queued" }, { stage: "retried" }, { stage: "joined" }];
      configmaps.push(record("weft-hosts", { n0: joined, n1: queued, w8: queued, w9: retried, w10: {} }));
    },
    "incomplete",
    ["join"],
    /has not finished for w8, w9\./,
  ],
  [
    "an unverified node",
    ({ nodes }) => (nodes[1].spec = { taints: [{ key: "weft/unverified", effect: "NoSchedule" }] }),
    "incomplete",
    ["unverified"],
    /keeps workloads off n1/,
  ],
  [
    "a node that an uninstall has not cleaned",
    ({ nodes }) => (nodes[1].metadata.annotations["weft/uncleaned"] = "flannel"),
    "incomplete",
    ["uninstall"],
    /yet to clean n1/,
  ],
  ["a stack that has no agents", ({ daemonsets }) => daemonsets.pop(), "healthy", [], /stack weft\/prod/],
  ["a stack that was destroyed", ({ configmaps }) => configmaps.pop(), "healthy", [], /no stack/],
  [
    "someone else's cluster",
    ({ daemonsets, configmaps }) => (daemonsets.pop(), configmaps.pop()),
    "incomplete",
    ["unmanaged"],
    /weft import/,
  ],
])("%s", async (_, change, verdict, kinds, words) => {
  const found = await status(change);
  expect([found.verdict, found.kinds], found.text).toEqual([verdict, kinds]);
  expect(found.text).toMatch(words);
});

test("a second adoption, whose template names an earlier stack's revision, is healthy", async () => {
  const { verdict } = await status((cluster) => {
    cluster.daemonsets[0].metadata.annotations["weft/revision"] = "second";
    for (const { metadata } of cluster.nodes) metadata.annotations["weft/probed-kube-proxy"] = "second/uid-kube-proxy";
  });
  expect(verdict).toBe("healthy");
});

test("a lock that was renewed in the future is stale", async () => {
  expect((await status((cluster) => (cluster.lease = lockedAt(Date.now() + 3_600_000)))).kinds).toEqual(["stale-lock"]);
});

test("a deleted Node of a host that Weft joined shows, until a run has given that host up", async () => {
  const kindsWith = async (w1: object) =>
    (await status(({ configmaps }) => configmaps.push(record("weft-hosts", { w1 })))).kinds;
  expect([await kindsWith({ stage: "joined" }), await kindsWith({ stage: "joined", isUnlisted: true })]).toEqual([
    ["drift"],
    [],
  ]);
});

test("a pool that Weft last applied is named once it has been deleted", async () => {
  const pool = { metadata: { name: "x" }, spec: { cidr: "10.244.0.0/16", natOutgoing: true } };
  const entry = {
    collection: "/apis/crd.projectcalico.org/v1/ippools",
    name: "x",
    title: "IPPool x",
    range: pool.spec.cidr,
    fields: { spec: { natOutgoing: true } },
    blank: pool,
    onDrop: "stay",
  };
  const held = { pools: [{ entry, name: "x", prior: {}, created: true }] };
  const findingsWith = async (ippools: object[]) => {
    const { findings } = await status((cluster) => {
      cluster.configmaps.push(record("weft-shared-calico", { "shared.json": { held } }));
      Object.assign(cluster, { ippools });
    });
    return findings;
  };
  expect(await findingsWith([pool])).toEqual([]);
  expect(await findingsWith([])).toMatchObject([{ kind: "drift", message: "calico: IPPool x has been deleted." }]);
});
