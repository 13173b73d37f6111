import { describe, expect, test, vi } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { nodesOf } from "../../../../cluster/state/journal";
import type { Policy } from "../../../../cluster/rollout/policy";
import { recheck, rollForward } from "../../../../cluster/rollout/roll-forward";
import { defaultPolicy, Killed, SimulatedCluster } from "../../support/simulated-cluster";

/** Probe settings that do not wait for an agent that is down. */
const noTimeout = { ...defaultPolicy.probe, timeoutSeconds: 0 };

test("a node that went down in the middle of its change is passed by once it is excluded", async () => {
  const cluster = new SimulatedCluster(3, ["w1"], { inFlight: ["w1"] });
  expect([...(await rollForward(cluster.run(), 2))]).toEqual([["w1", expect.stringContaining("weft:rollout.exclude")]]);
  expect([(await rollForward(cluster.run({ exclude: ["w1"] }), 2)).size, cluster.restarts]).toEqual([0, ["w2", "cp1"]]);
});

test.each<[Partial<Policy>, number, string[]]>([
  [{}, 1, ["w1"]],
  [{}, 0, []],
  [{ canary: ["w10", "cp1"] }, 1, ["w10", "cp1"]],
  [{ waves: [1, "25%", "100%"] }, 2, ["w1", "w2", "w3"]],
  [{ exclude: ["w1", "w3", "w4", "w5", "w6", "w7", "w8"] }, 2, ["w2", "w9", "w10", "w11", "cp1"]],
])("%j up to wave %i restarts %j", async (policy, lastWave, order) => {
  const cluster = new SimulatedCluster(12);
  await rollForward(cluster.run(policy), lastWave);
  expect(cluster.restarts).toEqual(order);
});

test("a crash during the soak stops the next wave, even if the run that began the soak was killed", async () => {
  const cluster = new SimulatedCluster(3);
  const first = cluster.run({ soakMs: 1 });
  first.gate.watch = (_, durationMs) => (durationMs > 0 ? Promise.reject(new Killed()) : Promise.resolve(new Map()));
  await expect(rollForward(first, 2)).rejects.toThrow(Killed);
  cluster.crashesInSoak = "w1";
  expect([...(await rollForward(cluster.run({ soakMs: 1 }), 2))]).toEqual([["w1", "crashed"]]);
  expect(cluster.on("new")).toEqual(["w1"]);
});

test("a fault that shows during the soak stops the next wave", async () => {
  const cluster = new SimulatedCluster(3);
  cluster.works = () => cluster.judged.length === 1;
  expect([...(await rollForward(cluster.run({ soakMs: 1 }), 2))]).toEqual([["w1", "no traffic"]]);
  expect(cluster.judged.join(" ")).toBe("canary,w1 recheck,w1");
});

test("a node that cannot be checked again loses its pass, and is left to the last probe", async () => {
  const run = new SimulatedCluster(3).run();
  await rollForward(run, 2);
  const judge = run.gate.judge.bind(run.gate);
  run.gate.judge = (nodes, ...rest) => judge(nodes.slice(1), ...rest);
  const record = (run.updater.record = vi.fn());
  expect([(await recheck(run)).size, record.mock.calls]).toEqual([0, [["cp1", "readiness"]]]);
});

describe("agents that are down", () => {
  test("halt the rollout where they leave no room, and the message names them", async () => {
    const cluster = new SimulatedCluster(4);
    cluster.agentsDown.add("w2");
    cluster.full = ["w2"];
    await expect(rollForward(cluster.run(), 2)).rejects.toThrow(/not Ready on w2.*maxUnavailable/s);
    expect(cluster.restarts).toEqual([]);
    await rollForward(cluster.run({ exclude: ["w2"] }), 2);
    expect(cluster.restarts).toEqual(["w1", "w3", "cp1"]);
  });

  test("count against the change if they have it", async () => {
    const cluster = new SimulatedCluster(4);
    await rollForward(cluster.run(), 1);
    cluster.agentsDown.add("w1");
    const failures = await rollForward(cluster.run({ probe: noTimeout }), 2);
    expect([[...failures.keys()], cluster.restarts]).toEqual([["w1"], ["w1"]]);
  });
});

test.each([
  [[], [3, 3, 2]],
  [["w1"], [2, 2, 2, 1]],
  [
    ["w1", "w2", "w3", "w4"],
    [1, 1, 1, 1],
  ],
])("with %j down, a maxUnavailable of 3 gives batches of %j", async (down, sizes) => {
  const cluster = new SimulatedCluster(8, down);
  await rollForward(cluster.run({ waves: ["100%"], maxUnavailable: 3 }), 1);
  expect(cluster.judged.map((batch) => batch.length - 1)).toEqual(sizes);
});

test("a node that cannot be checked keeps its pod, is named and stays due, and another is the canary", async () => {
  const cluster = new SimulatedCluster(3);
  cluster.full = ["w1"];
  const report = vi.fn();
  expect((await rollForward({ ...cluster.run(), report }, 2)).size).toBe(0);
  expect([cluster.judged.join(" "), cluster.on("old")]).toEqual(["canary,w2 later,cp1", ["w1"]]);
  expect(nodesOf(cluster.run().journal.behind)).toEqual(["w1"]);
  expect(report).toHaveBeenCalledWith(expect.stringMatching(/^w1: skipped.*it is full/));
});

test.each<[string, Record<string, object>, Partial<Policy>, string]>([
  ["works", { w1: { failed: ["service/4"] } }, {}, "w2 cp1 w1"],
  ["may lack DNS", { w1: { failed: ["dns"] } }, {}, "w1 w2 cp1"],
  ["runs no webhook that fails closed", { w1: { hasWebhook: true } }, {}, "w2 cp1 w1"],
  ["runs one sooner than it is broken", { w1: { failed: ["start"] }, w2: { hasWebhook: true } }, {}, "cp1 w2 w1"],
  ["is the stack's choice all the same", { w2: { hasWebhook: true } }, { canary: ["w2"] }, "w2 w1 cp1"],
])("the canary %s", async (_, traits, policy, order) => {
  const baselines = ["cp1", "w1", "w2"].map((node) => ({ node, failed: [], ...traits[node] }));
  const cluster = new SimulatedCluster(3, [], { baselines });
  await rollForward(cluster.run(policy), 2);
  expect(cluster.restarts.join(" ")).toBe(order);
});

describe("the stack's own checks", () => {
  const checks = [{ kind: "command", name: "shop", command: "true", timeoutSeconds: 1 }] as const;
  const policy = { checks, waves: [1, 3, "100%"] } as const;

  test("run after each wave", async () => {
    const cluster = new SimulatedCluster(6);
    await rollForward(cluster.run(policy), 3);
    expect(cluster.checkedAt).toEqual([1, 3, 6]);
  });

  test.each([new Killed(), new Failure("the shop is down")])(
    "come first in the run after one that ends in them: %#",
    async (error) => {
      const cluster = new SimulatedCluster(6);
      const first = cluster.run(policy);
      first.gate.requireUserChecks = () => Promise.reject(error);
      await expect(rollForward(first, 3)).rejects.toBe(error);
      expect(cluster.on("new")).toEqual(["w1"]);
      await rollForward(cluster.run(policy), 3);
      expect(cluster.checkedAt).toEqual([1, 3, 6]);
    },
  );
});

test("a change that takes its nodes down after they have passed stops at the first", async () => {
  const cluster = new SimulatedCluster(5);
  await rollForward(cluster.run(), 1);
  Object.assign(cluster.nodes[1]!, { health: "down" });
  expect([...(await rollForward(cluster.run(), 2))]).toEqual([
    ["w1", expect.stringContaining("gone down since its change")],
  ]);
  expect(cluster.on("new")).toEqual(["w1"]);
});
