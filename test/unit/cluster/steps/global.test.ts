import { describe, expect, test, vi } from "vitest";
import { paths } from "../../../../cluster/api/paths";
import * as trafficCheck from "../../../../cluster/global/traffic-check";
import type { Policy } from "../../../../cluster/rollout/policy";
import type { DesiredObject } from "../../../../cluster/state/global-objects";
import { globalRecordAmong, globalRecords } from "../../../../cluster/state/global-objects";
import { changeShared, type GlobalUpdate } from "../../../../cluster/steps/global";
import type { Seen } from "../../support/api-server";
import { useSubclass } from "../../support/fakes";
import { keptCluster } from "../../support/kept-cluster";
import { defaultPolicy } from "../../support/simulated-cluster";

const collection = "/apis/example.com/v1/pools";
const recordPath = paths.configMaps("kube-system", "weft-shared-calico");
const found = { mode: "old", theirs: 1 };

const pool = (mode: string, more: Partial<DesiredObject> = {}): DesiredObject => ({
  collection,
  name: "a",
  title: "Pool a",
  fields: { spec: { mode } },
  onDrop: "restore",
  ...more,
});

/** One pool, under which traffic fails while its mode is `bad`. */
async function cluster(more: Record<string, object> = {}, intercept?: (request: Seen) => unknown) {
  const kept = await keptCluster({ [`${collection}/a`]: { metadata: { name: "a" }, spec: found }, ...more }, intercept);
  const spec = () => kept.objects.get(`${collection}/a`).spec;
  const probes: string[] = [];
  const judge = vi.fn(() => {
    probes.push(`judge ${spec().mode}`);
    return Promise.resolve(new Map(spec().mode === "bad" ? [["w1", "no answer"]] : []));
  });
  class ScriptedCheck extends trafficCheck.TrafficCheck {
    override get nodes() {
      return ["w1"];
    }
    override takeBaselines() {
      probes.push(`baseline ${spec().mode}`);
      return Promise.resolve();
    }
    override judge() {
      return judge();
    }
  }
  useSubclass(trafficCheck, "TrafficCheck", ScriptedCheck);
  const change = (entries: DesiredObject[], policy: Partial<Policy> = {}, own: Partial<GlobalUpdate> = {}) =>
    changeShared(kept.context, {
      agent: "calico",
      globals: [{ name: "pools", entries, carriesTraffic: true }],
      policy: { ...defaultPolicy, ...policy },
      serving: true,
      etcd: undefined,
      ...own,
    });
  return {
    ...kept,
    spec,
    probes,
    judge,
    change,
    record: async () => (await globalRecords.read(kept.api, "calico")) ?? { held: {} },
  };
}

describe("a change that does no harm", () => {
  test("is probed before and after, and not again", async () => {
    const { change, spec, probes } = await cluster();
    await change([pool("good")]);
    await change([pool("good")]);
    expect([spec(), probes]).toEqual([{ ...found, mode: "good" }, ["baseline old", "judge good"]]);
  });

  test("is recorded beside the other global changes, in the format that clusters hold", async () => {
    const { change, api, objects } = await cluster();
    await globalRecords.save(api, { held: { Typha: [] } }, "calico");
    await change([pool("good")]);
    const held = {
      Typha: [],
      pools: [{ entry: pool("good"), name: "a", prior: { spec: { mode: "old" } }, created: false }],
    };
    const { data, metadata } = objects.get(recordPath);
    expect(JSON.parse(data["shared.json"])).toEqual({ held });
    const listed = [{ data, metadata: { ...metadata, namespace: "kube-system" } }];
    expect([globalRecordAmong(listed, "calico"), globalRecordAmong(listed, "canal")]).toEqual([{ held }, { held: {} }]);
  });

  test("is undone by dropping it", async () => {
    const { change, spec } = await cluster();
    await change([pool("good")]);
    await change([]);
    expect(spec()).toEqual(found);
  });
});

test.each<[string, Partial<Policy>, Partial<GlobalUpdate>]>([
  ["before the network serves", {}, { serving: false }],
  ["with the gate readiness", { gate: "readiness" }, {}],
  ["if it carries no traffic", {}, { globals: [{ name: "other", entries: [pool("bad")], carriesTraffic: false }] }],
])("a change is not probed %s", async (_, policy, own) => {
  const { change, spec, probes } = await cluster();
  await change([pool("bad")], policy, own);
  expect([spec().mode, probes]).toEqual(["bad", []]);
});

test("with the gate readiness the stack's own checks still judge a change", async () => {
  const { change, probes } = await cluster();
  await change([pool("good")], { gate: "readiness", checks: [{ name: "shop" } as any] });
  expect(probes).toEqual(["baseline old", "judge good"]);
});

describe("a change that does harm", () => {
  test("is rolled back, and traffic is probed again", async () => {
    const { change, spec, probes, record } = await cluster();
    await expect(change([pool("bad")])).rejects.toThrow(/Traffic fails on 1 node.*w1.*rolled back, and traffic flows/s);
    expect([spec(), probes, await record()]).toEqual([found, ["baseline old", "judge bad", "judge old"], { held: {} }]);
  });

  test("is not said to be fixed while traffic still fails", async () => {
    const { change, judge } = await cluster();
    judge.mockResolvedValue(new Map([["w1", "no answer"]]));
    await expect(change([pool("bad")])).rejects.toThrow("Rolling it back has not fixed that");
  });

  test("stays if the stack asks for that, and goes before the next run's baseline, which would hide the harm", async () => {
    const { change, spec, probes } = await cluster();
    await expect(change([pool("bad")], { onFailure: "pause" })).rejects.toThrow("It stays");
    expect(spec().mode).toBe("bad");
    await change([pool("good")]);
    expect(probes.slice(2)).toEqual(["baseline old", "judge good"]);
  });

  test("is rolled back by the next run if this one dies", async () => {
    const { change, spec, judge, record } = await cluster();
    judge.mockRejectedValueOnce(new Error("killed"));
    await expect(change([pool("bad")])).rejects.toThrow("killed");
    await change([], {}, { globals: [] });
    expect([spec(), await record()]).toEqual([found, { held: {} }]);
  });
});

test("a write that the API refuses rolls back those before it", async () => {
  const { change, spec } = await cluster({}, ({ method, path }) => method === "POST" && path === collection && 422);
  const second = pool("good", { name: "b", blank: { metadata: { name: "b" } } });
  await expect(change([pool("good"), second])).rejects.toThrow(/status 422\nIt was rolled back/);
  expect(spec()).toEqual(found);
});

test.each<[Partial<DesiredObject>, string]>([
  [{ required: "Migrate first." }, "There is no Pool b.\nMigrate first."],
  [{}, "Pool b did not appear"],
  [{ collection: "/calico/pools", inEtcd: true }, "Put weft:etcd back"],
])("nothing is written if another object is missing, with %j", async (more, words) => {
  const { change, spec, objects } = await cluster();
  await expect(change([pool("good"), pool("good", { name: "b", title: "Pool b", ...more })])).rejects.toThrow(words);
  expect([spec(), objects.has(recordPath)]).toEqual([found, false]);
});

describe("a Deployment", () => {
  const deployments = paths.deployments("kube-system");
  const typha = pool("", { collection: deployments, name: "typha", fields: { spec: { replicas: 3 } } });
  const live = (status: object) => ({
    [`${deployments}/typha`]: {
      metadata: { namespace: "kube-system", name: "typha", generation: 2 },
      spec: { replicas: 2, selector: { matchLabels: { app: "typha" } } },
      status: { observedGeneration: 2, replicas: 2, updatedReplicas: 2, availableReplicas: 2, ...status },
    },
  });

  test("need not have more pods than before, since their nodes may still be joining", async () => {
    const { change, objects } = await cluster(live({}));
    await change([typha]);
    expect(objects.get(`${deployments}/typha`).spec.replicas).toBe(3);
  });

  test.each([{ observedGeneration: 1 }, { updatedReplicas: 1 }, { availableReplicas: 0 }])(
    "that stays at %j is rolled back",
    async (status) => {
      const { change, objects } = await cluster(live(status));
      await expect(change([typha])).rejects.toThrow("Deployment typha: not available");
      expect(objects.get(`${deployments}/typha`).spec.replicas).toBe(2);
    },
  );

  test("that does not recover keeps nothing else from being rolled back", async () => {
    const { change, spec } = await cluster(live({ availableReplicas: 0 }));
    await expect(change([pool("bad"), typha])).rejects.toThrow("Deployment typha: not available");
    expect(spec()).toEqual(found);
  });
});
