import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { describeRollback, isFullyRolledBack } from "../../../../cluster/rollout/messages";
import { nodesOf } from "../../../../cluster/state/journal";
import { type Amount, batchSize, type Policy } from "../../../../cluster/rollout/policy";
import { Halted, recheck, rollForward } from "../../../../cluster/rollout/roll-forward";
import { rollBack } from "../../../../cluster/rollout/roll-back";
import { SimulatedHandover } from "../../support/simulated-handover";
import { defaultPolicy, type Fault, Killed, rolloutOf, SimulatedCluster } from "../../support/simulated-cluster";

const amount = fc.oneof(
  fc.integer({ min: 1, max: 6 }),
  fc.integer({ min: 1, max: 100 }).map((share): Amount => `${share}%`),
);
const someWorkers = fc.subarray(["w1", "w2", "w3", "w4"], { maxLength: 2 });
const scenario = fc.record({
  total: fc.integer({ min: 1, max: 14 }),
  down: someWorkers,
  policy: fc.record({
    waves: fc.array(amount, { maxLength: 3 }).map((waves): Amount[] => [...waves, "100%"]),
    maxUnavailable: amount,
    canary: someWorkers,
    exclude: someWorkers,
    soakMs: fc.constantFrom(0, 1),
  }),
  deaths: fc.array(fc.nat(40), { maxLength: 4 }),
});

/** Does not wait for an agent that is down. */
const impatient = { ...defaultPolicy.probe, timeoutSeconds: 0 };

/** Runs until a run survives, each dying after so many actions. */
async function despite<T>(deaths: number[], cluster: SimulatedCluster, run: () => Promise<T>): Promise<T> {
  for (const life of deaths) {
    cluster.life = life;
    try {
      return await run();
    } catch (error) {
      if (!(error instanceof Killed)) throw error;
    }
  }
  cluster.life = Infinity;
  return run();
}

const reachable = (cluster: SimulatedCluster, skipped: string[]) =>
  [...cluster.runs.keys()].filter((node) => !skipped.includes(node));

describe("however often it is killed", () => {
  test("a good change reaches every node that it may, once each and within maxUnavailable", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, async ({ total, down, policy, deaths }) => {
        const cluster = new SimulatedCluster(total, down);
        const failures = await despite(deaths, cluster, () => rollForward(cluster.run(policy), policy.waves.length));
        const expected = reachable(cluster, [...down, ...policy.exclude]);
        expect([failures.size, cluster.on("new"), cluster.restarts.length, cluster.unproven.size]).toEqual([
          0,
          expected,
          expected.length,
          0,
        ]);
        expect(cluster.mostUnproven).toBeLessThanOrEqual(batchSize(policy, expected.length));
      }),
    );
  });

  test("a change that fails on any one node ends with all nodes as they were, within maxUnavailable", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, fc.nat(), async ({ total, down, policy, deaths }, pick) => {
        const cluster = new SimulatedCluster(total, down);
        const candidates = reachable(cluster, [...down, ...policy.exclude]);
        const bad = candidates[pick % candidates.length];
        cluster.works = (node, template) => node !== bad || template === "old";
        const rollback = await despite(deaths, cluster, async () => {
          const run = cluster.run(policy);
          return rollBack(run, [...(await rollForward(run, policy.waves.length)).keys()]);
        });
        expect([isFullyRolledBack(rollback), cluster.on("new"), cluster.run().journal.rollout.moved]).toEqual([
          true,
          [],
          [],
        ]);
        expect(cluster.mostUnproven).toBeLessThanOrEqual(batchSize(policy, candidates.length));
      }),
    );
  });

  test("a reverted stack rolls back whatever was touched", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, fc.nat(60), async ({ total, down, policy, deaths }, life) => {
        const cluster = new SimulatedCluster(total, down);
        cluster.life = life;
        await rollForward(cluster.run(policy), policy.waves.length).catch(() => undefined);
        await despite(deaths, cluster, () => rollBack(cluster.run(policy), []));
        expect([cluster.on("new"), cluster.unproven.size]).toEqual([[], 0]);
      }),
    );
  });
});

/** As a step does: any failure on the way forward rolls the rollout back. Returns whether the run succeeded. */
async function runTowards(goal: "new" | "old", cluster: SimulatedCluster, policy: Pick<Policy, "waves">) {
  const run = cluster.run(policy);
  if (goal === "old") return isFullyRolledBack(await rollBack(run, []));
  const failed = await rollForward(run, policy.waves.length).then(
    (failures) => failures.size > 0 && [...failures.keys()],
    (error: unknown) => (error instanceof Failure ? [] : Promise.reject(error as Error)),
  );
  if (failed) await rollBack(run, failed);
  return !failed;
}

describe.each([
  ["a rollout", SimulatedCluster],
  ["a handover", SimulatedHandover],
])("%s, whatever befalls its runs and however often the stack is reverted", (_, Cluster) => {
  const goal = fc.constantFrom("new" as const, "old" as const);
  const fault = fc.record<Fault>({
    kind: fc.constantFrom("killed", "refused", "unanswered", "away", "rebooting"),
    after: fc.nat(40),
    lasts: fc.integer({ min: 1, max: 8 }),
    node: fc.constantFrom("cp1", "w1", "w2", "w3"),
  });
  const runs = fc.array(fc.record({ fault, goal: fc.oneof(fc.constant("new" as const), goal), isFixed: fc.boolean() }));

  test("ends where the last run wants it, and has kept within maxUnavailable", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, runs, goal, async ({ total, policy }, earlier, last) => {
        const cluster = new Cluster(total);
        for (const run of earlier) {
          cluster.schedule(run.fault);
          await runTowards(run.goal, cluster, policy).catch((error: unknown) => expect(error).toBeInstanceOf(Killed));
          if (run.isFixed) cluster.fix();
        }
        cluster.fix();
        const succeeded = await runTowards(last, cluster, policy);
        const expected = reachable(cluster, last === "new" ? policy.exclude : []);
        const { inFlight, moved } = cluster.run().journal.rollout;
        expect([succeeded, cluster.on(last), inFlight]).toEqual([true, expected, []]);
        if (last === "old") expect(moved).toEqual([]);
        if (cluster instanceof SimulatedHandover) expect([...cluster.ranBoth]).toEqual([]);
        expect(cluster.mostUnproven).toBeLessThanOrEqual(batchSize(policy, reachable(cluster, policy.exclude).length));
      }),
    );
  });
});

test("a change that cuts its nodes off takes no more than maxUnavailable down, however often it is run", async () => {
  await fc.assert(
    fc.asyncProperty(scenario, async ({ total, policy, deaths }) => {
      const cluster = new SimulatedCluster(total);
      cluster.isFatal = true;
      for (let run = 0; run < 3; run++) {
        expect(await despite(deaths, cluster, () => runTowards("new", cluster, policy))).toBe(false);
      }
      expect(cluster.on("new").length).toBeLessThanOrEqual(batchSize(policy, total));
    }),
  );
});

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
  test("count against maxUnavailable, whether or not their nodes can be changed", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, someWorkers, someWorkers, async ({ total, policy, deaths }, sick, full) => {
        const cluster = new SimulatedCluster(total);
        const nodes = reachable(cluster, policy.exclude);
        for (const node of nodes) if (sick.includes(node)) cluster.agentsDown.add(node);
        cluster.full = full;
        const run = () => rollForward(cluster.run({ ...policy, probe: impatient }), policy.waves.length);
        const halt = await despite(deaths, cluster, run).catch((error: unknown) => error);
        expect(cluster.mostOutOfService).toBeLessThanOrEqual(batchSize(policy, nodes.length));
        if (halt instanceof Halted) expect(full.filter((node) => cluster.agentsDown.has(node))).not.toEqual([]);
        else expect([halt, cluster.on("new")]).toEqual([new Map(), nodes.filter((node) => !full.includes(node))]);
      }),
      { numRuns: 300 },
    );
  });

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
    const failures = await rollForward(cluster.run({ probe: impatient }), 2);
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

  test("miss no wave, wherever a run is killed", async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(fc.nat(50), { maxLength: 4 }), async (deaths) => {
        const cluster = new SimulatedCluster(6);
        await despite(deaths, cluster, () => rollForward(cluster.run(policy), 3));
        expect(cluster.checkedAt).toEqual(expect.arrayContaining([1, 3, 6]));
      }),
    );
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

test("a rollback that fails stops before it takes more nodes down, and says where each node is", async () => {
  const cluster = new SimulatedCluster(7);
  cluster.works = (node, template) => !["w6 new", "w6 old", "w3 old"].includes(`${node} ${template}`);
  const run = cluster.run();
  const failed = [...(await rollForward(run, 2)).keys()];
  Object.assign(cluster.nodes[5]!, { health: "down" });
  expect(describeRollback("agent", await rollBack(run, failed), rolloutOf())).toMatchInlineSnapshot(`
    "The rollback did not succeed.
    Restored the earlier agent on w4: traffic flows.
    Restored the earlier agent, but it fails:
      w3, w6:
        no traffic
    Not restored:
      w5:
        it is down
    Still on the change, 2 nodes: w1, w2.
    agent was not changed on any other node.
    Fix the cause, then run \`pulumi up\` with the earlier settings to finish the rollback."
  `);
  expect(cluster.on("new")).toEqual(["w1", "w2", "w5"]);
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
