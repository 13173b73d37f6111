// Properties that hold however often a run is killed, refused or reverted.
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { isFullyRolledBack } from "../../../../cluster/rollout/messages";
import { type Amount, batchSize, type Policy } from "../../../../cluster/rollout/policy";
import { Halted, rollForward } from "../../../../cluster/rollout/roll-forward";
import { rollBack } from "../../../../cluster/rollout/roll-back";
import { SimulatedHandover } from "../../support/simulated-handover";
import { defaultPolicy, type Fault, Killed, SimulatedCluster } from "../../support/simulated-cluster";

const amount = fc.oneof(
  fc.integer({ min: 1, max: 6 }),
  fc.integer({ min: 1, max: 100 }).map((percent): Amount => `${percent}%`),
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

/** Probe settings that do not wait for an agent that is down. */
const noTimeout = { ...defaultPolicy.probe, timeoutSeconds: 0 };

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

/** A run that, like a step, rolls back after any failure on the way forward. Returns whether the run succeeded. */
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
])("%s, however its runs fail and however often the stack is reverted", (_, Cluster) => {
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

test("agents that are down count against maxUnavailable, whether or not their nodes can be changed", async () => {
  await fc.assert(
    fc.asyncProperty(scenario, someWorkers, someWorkers, async ({ total, policy, deaths }, sick, full) => {
      const cluster = new SimulatedCluster(total);
      const nodes = reachable(cluster, policy.exclude);
      for (const node of nodes) if (sick.includes(node)) cluster.agentsDown.add(node);
      cluster.full = full;
      const run = () => rollForward(cluster.run({ ...policy, probe: noTimeout }), policy.waves.length);
      const halt = await despite(deaths, cluster, run).catch((error: unknown) => error);
      expect(cluster.mostOutOfService).toBeLessThanOrEqual(batchSize(policy, nodes.length));
      if (halt instanceof Halted) expect(full.filter((node) => cluster.agentsDown.has(node))).not.toEqual([]);
      else expect([halt, cluster.on("new")]).toEqual([new Map(), nodes.filter((node) => !full.includes(node))]);
    }),
    { numRuns: 300 },
  );
});

test("the user's checks miss no wave, wherever a run is killed", async () => {
  const checks = [{ kind: "command", name: "shop", command: "true", timeoutSeconds: 1 }] as const;
  const policy = { checks, waves: [1, 3, "100%"] } as const;
  await fc.assert(
    fc.asyncProperty(fc.array(fc.nat(50), { maxLength: 4 }), async (deaths) => {
      const cluster = new SimulatedCluster(6);
      await despite(deaths, cluster, () => rollForward(cluster.run(policy), 3));
      expect(cluster.checkedAt).toEqual(expect.arrayContaining([1, 3, 6]));
    }),
  );
});
