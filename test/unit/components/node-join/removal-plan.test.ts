import { describe, expect, test } from "vitest";
import { drainNode } from "../../../../cluster/nodes/drain";
import type { Facts } from "../../../../cluster/state/facts";
import { hasLostLabelsOrTaints, patchFor } from "../../../../cluster/state/labels-and-taints";
import type { NodeFacts } from "../../../../cluster/state/nodes";
import { listOf, serveApi } from "../../support/api-server";
import { afterInstall, check, facts, node, plan } from "../../support/facts";
import { due, stack, withRecords } from "../../support/hosts";

function running(w1?: Partial<NodeFacts>) {
  const cluster = afterInstall(plan({}));
  const [cp1] = cluster.nodes;
  const worker = node("w1", 2, {
    health: "ready",
    annotations: cp1!.annotations,
    labels: { "kubernetes.io/os": "linux", "weft/joined": "true" },
    ...w1,
  });
  return { ...cluster, nodes: w1 ? [cp1!, worker] : [cp1!] };
}

describe("plan", () => {
  test("removes a host once, and keeps its resource so that the next run changes nothing", () => {
    const args = stack({ w1: { state: "removed" } });
    const { plan: first, notices } = check(args, running({}));
    const { drain, resets, nodeRemoval } = first.hosts.batches[0]!.removal;
    expect([drain, due(resets)]).toEqual([{ nodes: [{ node: "w1", timeoutMs: 300_000 }], awaited: [] }, ["w1"]]);
    expect(notices).toMatch(/remove: w1; drained.*cannot be undone/);
    expect(first.summary.capacity!.nodes).toBe(1);

    const next = check(args, withRecords(running(), nodeRemoval!.records));
    expect(next.plan.hosts.batches[0]!.removal).toEqual({
      drain: undefined,
      resets: [{ name: "w1", work: undefined }],
      nodeRemoval: undefined,
    });
    expect(next.notices).toBe("");
    const back = withRecords(running({ labels: {} }), nodeRemoval!.records);
    expect(plan({ hosts: { w1: {} } }, back).hosts).toMatchObject({
      first: { joins: [] },
      batches: [{ removal: { resets: [] } }],
    });
  });

  test("resets a host of Weft's whose Node someone has deleted, but not one that the cluster never knew", () => {
    const args = stack({ w1: { state: "removed" } });
    const { drain, resets } = plan(args, withRecords(running(), { w1: { stage: "joined" } })).hosts.batches[0]!.removal;
    expect([drain, due(resets)]).toEqual([undefined, ["w1"]]);
    expect(check(args, running())).toMatchObject({
      plan: { hosts: { batches: [{ removal: { resets: [{ work: undefined }], nodeRemoval: undefined } }] } },
      notices: expect.stringContaining("does not know w1"),
    });
  });

  test("does not connect to a dead host, and lets a new one have its address afterwards", () => {
    const hosts = { w1: { address: "192.0.2.2", state: "dead" }, w2: { address: "192.0.2.2" } };
    expect(plan(stack(hosts), running({ health: "down" })).hosts).toMatchObject({
      joiningNodes: { first: [], late: ["w2"] },
      batches: [{ removal: { drain: undefined, resets: [], nodeRemoval: { records: { w1: {} } } } }],
    });
  });

  test("does nothing to a host whose line is deleted, and says so", () => {
    const { plan: result, notices } = check({}, running({}));
    expect(result.hosts.batches[0]!.removal).toEqual({ drain: undefined, resets: [], nodeRemoval: undefined });
    expect(notices).toContain("no longer listed, and left in the cluster untouched: w1");
  });

  test("does nothing to a host whose kubelet is down, and says what would", () => {
    const { plan: result, notices } = check({ hosts: { w1: {} } }, running({ health: "down" }));
    expect([result.hosts.joiningNodes, result.hosts.batches[0]!.removal.nodeRemoval]).toEqual([
      { first: [], late: [] },
      undefined,
    ]);
    expect(notices).toContain("the kubelet is down on w1. A machine that was rebuilt needs a new `rejoin` value");
  });

  test("rejoins once for each new value, and not for an old one or for none", () => {
    let cluster: Facts = withRecords(running({}), { w1: { stage: "joined" } });
    const rejoins = (rejoin: unknown) => {
      const { removal, joinPhase: late } = plan(stack({ w1: { rejoin } }), cluster).hosts.batches[0]!;
      cluster = withRecords(cluster, removal.nodeRemoval?.records, late.opening?.records, late.closing?.records);
      expect(due(removal.resets)).toEqual(due(late.joins));
      return due(late.joins).length > 0;
    };
    expect([1, "1", 2, 1, undefined, 2, "2027-01-04"].map(rejoins)).toEqual([
      true,
      false,
      true,
      false,
      false,
      false,
      true,
    ]);
  });

  test("does not reset again when only the join of a rejoin has failed", () => {
    const args = stack({ w1: { rejoin: 1 } });
    const { removal, joinPhase: late } = plan(args, running({ labels: {} })).hosts.batches[0]!;
    const next = plan(args, withRecords(running(), removal.nodeRemoval!.records, late.opening!.records)).hosts
      .batches[0]!;
    expect([due(next.removal.resets), due(next.joinPhase.joins)]).toEqual([[], ["w1"]]);
  });

  test("keeps a leaving node out of rollouts and probes", () => {
    const { plugin, probe } = plan(
      { ...stack({ w1: { state: "removed" } }), network: { plugin: "flannel", mtu: 1400 } },
      running({}),
    );
    expect([plugin.exclude, probe.first!.postponed]).toEqual([["w1"], ["w1"]]);
  });

  test.each([
    ["a dead host that is alive", { w1: { state: "dead" } }, "is alive"],
    ["removing a control plane that is listed as a worker", { cp1: { state: "removed" } }, "only workers"],
    ["rejoining a control plane", { cp1: { roles: "control-plane", rejoin: 1 } }, "only workers"],
  ])("refuses %s", (_, hosts, words) => {
    expect(check(stack(hosts), running({})).refusal).toContain(words);
  });

  test("ends its own cordon when a removal is reverted", () => {
    const cordoned = running({ cordoned: true, annotations: { "weft/cordoned": "true" } });
    expect(Object.keys(plan({ hosts: { w1: {} } }, cordoned).hosts.first.labelling!)).toEqual(["w1"]);
    expect(patchFor(cordoned.nodes[1]!, { labels: {}, taints: [] })!.spec.unschedulable).toBeNull();
    expect(plan({ hosts: { w1: {} } }, running({ cordoned: true })).hosts.first.labelling).toBeUndefined();
  });
});

test("the stack's labels and taints follow it, and others' stay", () => {
  const theirs = { key: "team", effect: "NoSchedule" };
  const gpu = { key: "gpu", value: "yes", effect: "NoSchedule" };
  const wanted = { labels: { pool: "a" }, taints: [gpu] };
  const { metadata, spec } = patchFor(node("w1", 2, { taints: [theirs] }), wanted)!;
  expect([metadata.labels, spec.taints]).toEqual([{ pool: "a" }, [theirs, gpu]]);

  const withWeftMetadata = node("w1", 2, {
    labels: { pool: "a", zone: "b" },
    taints: spec.taints,
    annotations: { "weft/marks": metadata.annotations["weft/marks"]! },
  });
  expect(patchFor(withWeftMetadata, wanted)).toBeUndefined();
  const changed: object[] = [{}, { labels: { pool: "b" } }, { labels: {} }, { taints: [theirs] }];
  expect(changed.map((change) => hasLostLabelsOrTaints({ ...withWeftMetadata, ...change }))).toEqual([
    false,
    true,
    true,
    true,
  ]);
  expect(patchFor(withWeftMetadata, { labels: {}, taints: [] })).toEqual({
    metadata: {
      labels: { pool: null },
      annotations: { "weft/marks": null, "weft/cordoned": null, "weft/drained": null },
    },
    spec: { taints: [theirs] },
  });
  expect(plan({ hosts: { cp1: { labels: "pool=a" } } }, facts()).hosts.first.labelling).toEqual({
    cp1: { labels: { pool: "a" }, taints: [] },
  });
});

describe("a drain", () => {
  const pod = (name: string, kind: string, more = {}) => ({
    metadata: { namespace: "app", name, ownerReferences: [{ controller: true, kind }], ...more },
  });

  test("leaves agents and static pods, and says which budget is in the way", async () => {
    const pods = [
      pod("agent", "DaemonSet"),
      pod("static", "Node", { annotations: { "kubernetes.io/config.mirror": "x" } }),
      pod("db", "StatefulSet"),
    ];
    const { context, requests } = await serveApi(({ method }, response) => {
      if (method === "GET") return listOf(pods);
      const causes = [{ reason: "DisruptionBudget", message: "The disruption budget db needs 1 healthy pods" }];
      return response.writeHead(429, { "retry-after": "10" }).end(JSON.stringify({ details: { causes } }));
    });
    expect(await drainNode(context, "w1", 0, () => false)).toEqual([
      "app/db: The disruption budget db needs 1 healthy pods",
    ]);
    expect(requests.filter(({ method }) => method !== "GET").map(({ path }) => path)).toEqual([
      "/api/v1/namespaces/app/pods/db/eviction",
    ]);
  });

  test("waits for an evicted pod to end, unless the kubelet is down", async () => {
    const { context } = await serveApi(() =>
      listOf([pod("web", "ReplicaSet", { deletionTimestamp: "2026-01-01T00:00:00Z" })]),
    );
    expect(await drainNode(context, "w1", 0, () => false)).toEqual(["app/web: it is still shutting down"]);
    expect(await drainNode(context, "w1", 0, () => true)).toEqual([]);
  });
});
