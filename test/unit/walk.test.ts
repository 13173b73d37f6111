import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { describeRetreat, isWhole } from "../../cluster/rollout/messages";
import { type Amount, batchSize, type Policy } from "../../cluster/rollout/policy";
import { walk } from "../../cluster/rollout/walk";
import { walkBack } from "../../cluster/rollout/walk-back";
import { Killed, rolloutOf, SimulatedCluster } from "./support/simulated-site";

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
        const failures = await despite(deaths, cluster, () => walk(cluster.site(policy), policy.waves.length));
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
        const retreat = await despite(deaths, cluster, async () => {
          const site = cluster.site(policy);
          return walkBack(site, [...(await walk(site, policy.waves.length)).keys()]);
        });
        expect([isWhole(retreat), cluster.on("new"), cluster.site().journal.rollout.moved]).toEqual([true, [], []]);
        expect(cluster.mostUnproven).toBeLessThanOrEqual(batchSize(policy, candidates.length));
      }),
    );
  });

  test("a reverted stack takes back whatever was touched", async () => {
    await fc.assert(
      fc.asyncProperty(scenario, fc.nat(60), async ({ total, down, policy, deaths }, life) => {
        const cluster = new SimulatedCluster(total, down);
        cluster.life = life;
        await walk(cluster.site(policy), policy.waves.length).catch(() => undefined);
        await despite(deaths, cluster, () => walkBack(cluster.site(policy), []));
        expect([cluster.on("new"), cluster.unproven.size]).toEqual([[], 0]);
      }),
    );
  });
});

test.each<[Partial<Policy>, number, string[]]>([
  [{}, 1, ["w1"]],
  [{}, 0, []],
  [{ canary: ["w10", "cp1"] }, 1, ["w10", "cp1"]],
  [{ waves: [1, "25%", "100%"] }, 2, ["w1", "w2", "w3"]],
  [{ exclude: ["w1", "w3", "w4", "w5", "w6", "w7", "w8"] }, 2, ["w2", "w9", "w10", "w11", "cp1"]],
])("%j up to wave %i restarts %j", async (policy, lastWave, order) => {
  const cluster = new SimulatedCluster(12);
  await walk(cluster.site(policy), lastWave);
  expect(cluster.restarts).toEqual(order);
});

test("a crash during the soak stops the next wave, even if the run that began the soak was killed", async () => {
  const cluster = new SimulatedCluster(3);
  cluster.crashesInSoak = "w1";
  const first = cluster.site({ soakMs: 1 });
  first.gate.watch = () => Promise.reject(new Killed());
  await expect(walk(first, 2)).rejects.toThrow(Killed);
  expect([...(await walk(cluster.site({ soakMs: 1 }), 2))]).toEqual([["w1", "crashed"]]);
  expect(cluster.on("new")).toEqual(["w1"]);
});

test("a rollback that fails stops before it takes more nodes down, and says where each node is", async () => {
  const cluster = new SimulatedCluster(7);
  cluster.works = (node, template) => !["w6 new", "w6 old", "w3 old"].includes(`${node} ${template}`);
  const site = cluster.site();
  const failed = [...(await walk(site, 2)).keys()];
  Object.assign(cluster.nodes[5]!, { health: "down" });
  expect(describeRetreat("agent", await walkBack(site, failed), rolloutOf())).toMatchInlineSnapshot(`
    "The rollback did not succeed.
    Restored the earlier agent on w4: traffic flows.
    Restored the earlier agent, but it fails:
      w3, w6:
        no traffic
    Not restored:
      w5:
        it is down
    Still on the change, 2 nodes: w1, w2.
    No other node was touched. Mend the cause, then run \`pulumi up\` with the earlier settings to finish going back."
  `);
  expect(cluster.on("new")).toEqual(["w1", "w2", "w5"]);
});
