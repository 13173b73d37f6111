import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { withStoppedKubelets } from "../../../../cluster/state/drained-nodes";
import type { Facts } from "../../../../cluster/state/facts";
import type { NodeFacts } from "../../../../cluster/state/nodes";
import { drain } from "../../../../cluster/steps/removal";
import { serveApi } from "../../support/api-server";
import { skipWaits } from "../../support/clock";
import { afterInstall, check, node, plan } from "../../support/facts";
import { due, stack, withRecords } from "../../support/hosts";
import { keptCluster } from "../../support/kept-cluster";

const unverified = { taints: [{ key: "weft/unverified", effect: "NoSchedule" }] };
const joinedByWeft = { labels: { "kubernetes.io/os": "linux", "weft/joined": "true" } };

function running(workers: Record<string, Partial<NodeFacts>>): Facts {
  const cluster = afterInstall(plan({}));
  const [cp1] = cluster.nodes as [NodeFacts];
  const others = Object.entries(workers).map(([name, more], index) =>
    node(name, index + 2, { health: "ready", ...more, annotations: { ...cp1.annotations, ...more.annotations } }),
  );
  return { ...cluster, nodes: [cp1, ...others] };
}

const order = ({ hosts }: ReturnType<typeof plan>) =>
  hosts.batches.map(({ leaving, joinPhase }) =>
    [...leaving.map((name) => `-${name}`), ...joinPhase.joining.map((name) => `+${name}`)].join(" "),
  );

const removed = { state: "removed" };

describe("an admitted node", () => {
  test("leaves only after a strict probe of its replacement, which the drain checks again", () => {
    const { hosts, probe } = plan(stack({ old: removed, fresh: {} }), running({ old: {} }));
    expect(probe.first).toMatchObject({ expected: ["fresh"], lenient: false });
    expect(hosts.batches[0]!.removal.drain!.awaited).toEqual(["fresh"]);
  });

  test("waits in a later run too, for a probe or a join that has failed", () => {
    const args = stack({ old: removed, fresh: {} });
    expect(plan(args, running({ old: {}, fresh: unverified })).probe.first!.lenient).toBe(false);
    const retried = plan(args, withRecords(running({ old: {} }), { fresh: { stage: "retried" } }));
    expect([order(retried), retried.probe.batches[0]!.lenient]).toEqual([["+fresh", "-old"], false]);
  });

  test("waits even if it is dead, unless its address is needed", () => {
    const cluster = withRecords(running({ old: { health: "down" } }), { fresh: { stage: "retried" } });
    const withAddress = (address: string) =>
      order(plan(stack({ old: { state: "dead" }, fresh: { address } }), cluster));
    expect([withAddress("192.0.2.9"), withAddress("192.0.2.2")]).toEqual([["+fresh", "-old"], ["-old +fresh"]]);
  });

  test("does not wait if it is to leave regardless, and one that is not admitted never does", () => {
    const hosts = { a: removed, b: { ...removed, leaveRegardless: true }, c: removed, fresh: {} };
    const planned = plan(stack(hosts), running({ a: {}, b: {}, c: unverified, fresh: unverified }));
    expect(order(planned)).toEqual(["-c -b", "-a"]);
    expect([planned.probe.first!.lenient, planned.probe.batches[0]!.lenient]).toEqual([true, false]);
    expect(planned.hosts.batches.map(({ removal }) => removal.drain!.awaited)).toEqual([[], ["fresh"]]);
  });

  test.each([
    [{ spec: unverified }, true],
    [undefined, true],
    [{}, false],
  ])("is not even cordoned while the awaited Node is %j", async (fresh, isRefused) => {
    const nodeAt = (name: string, more: object) => ({ [`/api/v1/nodes/${name}`]: { metadata: { name }, ...more } });
    const { context, objects } = await keptCluster({ ...nodeAt("old", {}), ...(fresh && nodeAt("fresh", fresh)) });
    const outcome = await drain(context, { nodes: [{ node: "old", timeoutMs: 0 }], awaited: ["fresh"] }).catch(String);
    expect([
      /not admitted: fresh/.test(outcome ?? ""),
      objects.get("/api/v1/nodes/old").spec?.unschedulable ?? false,
    ]).toEqual([isRefused, !isRefused]);
  });
});

test("whatever is asked, each host leaves once, few at a time, and never before the others are admitted", () => {
  const worker = fc.record({
    wish: fc.constantFrom(
      {},
      removed,
      { rejoin: 1 },
      { ...removed, leaveRegardless: true },
      { rejoin: 1, leaveRegardless: true },
    ),
    is: fc.constantFrom("admitted", "admitted", "unverified", "new", "failed"),
  });
  fc.assert(
    fc.property(fc.array(worker, { maxLength: 8 }), fc.integer({ min: 1, max: 3 }), (drawn, maxUnavailable) => {
      const workers = drawn.map((each, index) => ({ ...each, wish: each.wish as any, name: `w${index}` }));
      const where = (...kinds: string[]) => workers.filter(({ is }) => kinds.includes(is));
      const cluster = withRecords(
        running(
          Object.fromEntries(
            where("admitted", "unverified").map(({ name, is }) => [name, is === "admitted" ? {} : unverified]),
          ),
        ),
        Object.fromEntries(where("failed").map(({ name }) => [name, { stage: "retried" }])),
      );
      const args = {
        ...stack(Object.fromEntries(workers.map(({ name, wish }) => [name, wish]))),
        rollout: { maxUnavailable },
      };
      const { hosts, probe } = plan(args, cluster);

      const serving = new Set(where("admitted").map(({ name }) => name));
      const unproven = new Set(
        workers.filter(({ is, wish }) => is !== "admitted" && !wish.state).map(({ name }) => name),
      );
      const pass = (step: typeof probe.first) => {
        if (step && !step.lenient) {
          for (const name of unproven) if (!step.postponed.includes(name)) unproven.delete(name);
        }
      };
      pass(probe.first);
      for (const [index, { leaving, joinPhase }] of hosts.batches.entries()) {
        const admitted = workers.filter(({ name }) => leaving.includes(name) && serving.delete(name));
        expect(admitted.length).toBeLessThanOrEqual(maxUnavailable);
        if (admitted.some(({ wish }) => !wish.leaveRegardless)) expect([...unproven]).toEqual([]);
        for (const name of joinPhase.joining) unproven.add(name);
        pass(probe.batches[index]);
      }
      expect([...unproven]).toEqual([]);
      const asked = where("admitted", "unverified", "failed").filter(({ wish }) => wish.state ?? wish.rejoin);
      expect(hosts.batches.flatMap(({ leaving }) => leaving).sort()).toEqual(asked.map(({ name }) => name));
    }),
    { numRuns: 150 },
  );
});

test("a node that has rejoined is not probed again after each later batch", () => {
  const args = { ...stack({ a: { rejoin: 1 }, b: { rejoin: 1 } }), rollout: { maxUnavailable: 1 } };
  expect(plan(args, running({ a: {}, b: {} })).probe.batches.map((step) => step!.expected)).toEqual([["a"], ["b"]]);
});

test("the batches keep their resources, so that the next run changes nothing", () => {
  const args = { ...stack({ a: removed, b: removed, c: removed }), rollout: { maxUnavailable: 1 } };
  const { batches } = plan(args, running({ a: {}, b: {}, c: {} })).hosts;
  const next = plan(args, withRecords(running({}), ...batches.map(({ removal }) => removal.nodeRemoval!.records)));
  expect([batches.length, order(next)]).toEqual([3, ["", "", ""]]);
  expect(next.hosts.batches.flatMap(({ removal }) => removal.resets)).toEqual(
    ["a", "b", "c"].map((name) => ({ name, work: undefined })),
  );
});

describe("a rejoin", () => {
  const outcome = (rejoin: unknown, cluster = running({ w1: {} })) => {
    try {
      const { plan: planned, problems } = check(stack({ w1: { rejoin } }), cluster);
      return problems.length > 0 ? "refused" : order(planned).join();
    } catch {
      return "refused";
    }
  };

  test.each([
    false,
    "no",
    "No",
    "n",
    "off",
    "never",
    "nein",
    "disabled",
    "skip",
    "n/a",
    "-",
    0,
    "00",
    -1,
    true,
    [],
    {},
  ])("is refused for %j", (value) => expect(outcome(value)).toBe("refused"));
  test.each([null, "", " "])("is not asked for by %j", (value) => expect(outcome(value)).toBe(""));
  test.each([1, "2027-01-04", "new-disk-2"])("is asked for by %j", (value) => expect(outcome(value)).toBe("-w1 +w1"));

  test("with a word that it has had already is no error", () => {
    expect(outcome("new-disk", withRecords(running({ w1: {} }), { w1: { rejoins: ["new-disk"] } }))).toBe("");
  });

  test("is noted on the Node, and so is not made again when the record is lost or older", () => {
    const recorded = withRecords(running({ w1: joinedByWeft }), { w1: { stage: "joined", rejoins: ["1"] } });
    expect(plan(stack({ w1: { rejoin: 1 } }), recorded).hosts.first.labelling).toMatchObject({
      w1: { rejoins: ["1"] },
    });
    const noted = running({ w1: { ...joinedByWeft, annotations: { "weft/rejoins": '["1"]' } } });
    expect([outcome(1, noted), outcome(1, withRecords(noted, { w1: { stage: "joined" } })), outcome(2, noted)]).toEqual(
      ["", "", "-w1 +w1"],
    );
  });

  test("is refused where neither says what a host of Weft's has had", () => {
    expect(check(stack({ w1: { rejoin: 1 } }), running({ w1: joinedByWeft })).refusal).toContain("has lost its record");
  });

  test("resets no host that the cluster does not know: that joins, and has had the value", () => {
    const { hosts } = plan(stack({ w1: { rejoin: 1 } }), running({}));
    expect([due(hosts.first.joins), due(hosts.batches[0]!.removal.resets)]).toEqual([["w1"], []]);
    expect(hosts.first.opening!.records.w1!.rejoins).toEqual(["1"]);
  });
});

describe("a removal that is reverted after the drain", () => {
  const drained = { annotations: { "weft/drained": "true", "weft/cordoned": "true" }, cordoned: true };

  test("only ends the cordon while the kubelet runs, and otherwise joins the host anew", () => {
    const alive = plan(stack({ w1: {} }), running({ w1: drained }));
    expect([order(alive), Object.keys(alive.hosts.first.labelling!)]).toEqual([[""], ["w1"]]);
    expect(order(plan(stack({ w1: {} }), running({ w1: { ...drained, health: "down" } })))).toEqual(["-w1 +w1"]);
  });

  test("tells the two by the kubelet's Lease", async () => {
    skipWaits();
    let renewals = 0;
    const { api } = await serveApi(({ path }) => ({ spec: { renewTime: path.endsWith("alive") ? renewals++ : 0 } }));
    const { nodes } = running({ alive: drained, stopped: drained, other: {} });
    expect((await withStoppedKubelets(api, nodes)).map(({ health }) => health)).toEqual([
      "ready",
      "ready",
      "down",
      "ready",
    ]);
  });
});

test("a host that cannot be logged in to is postponed beside a rollout, with the removals, and refused alone", () => {
  const args = stack({ old: removed, fresh: {} }, {}, "old ssh-ed25519 AAAA");
  const cluster = running({ old: {} });
  expect(check(args, cluster).refusal).toContain("has no key for fresh");
  const { plan: planned, problems, notices } = check({ ...args, network: { plugin: "flannel", mtu: 1400 } }, cluster);
  expect([problems, planned.hosts.joiningNodes.first, order(planned), planned.plugin.exclude]).toEqual([
    [],
    [],
    [""],
    [],
  ]);
  expect(notices).toMatch(/not joined or removed in this run.*: fresh, old.*has no key for fresh/s);
});
