import { describe, expect, test } from "vitest";
import type { Policy } from "../../../../../cluster/rollout/policy";
import type { DesiredObject } from "../../../../../cluster/state/global-objects";
import type { GlobalRecord } from "../../../../../cluster/state/global-objects";
import { createPlanContext } from "../../../../../components/core/plan/context";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import type { Agent, AgentGlobalChange } from "../../../../../components/core/plan/agent";
import { type Outlook, planGlobals } from "../../../../../components/core/rollout/global";
import { afterRun, bare, calico, calicoOnEtcd, type Cluster, stored } from "../../../support/calico";
import { check, facts } from "../../../support/facts";
import { defaultPolicy } from "../../../support/simulated-cluster";

const address = { collection: "/things", name: "a" };
const entry = (x: number, more: Partial<DesiredObject> = {}): DesiredObject => ({
  ...address,
  title: "Thing a",
  fields: { spec: { x } },
  onDrop: "restore",
  ...more,
});
const recordOf = (own: DesiredObject) => ({ held: { things: [{ entry: own, name: "a", prior: {}, created: false }] } });

type Options = Partial<{ record: GlobalRecord; outlook: Partial<Outlook>; gate: Policy["gate"]; isMissing: boolean }>;

/** The API has the object with x at 1, and the change sets it to 2. */
function planned(
  change: Partial<AgentGlobalChange>,
  { record = recordOf(entry(1)), outlook = {}, gate = "traffic", isMissing }: Options = {},
) {
  const metadata = { namespace: "kube-system", name: "weft-shared-net" };
  const cluster = facts({ configMaps: [{ metadata, data: { "shared.json": JSON.stringify(record) } }] });
  const liveObjects = isMissing || change.entries?.[0]?.inEtcd ? [] : [{ ...address, object: { spec: { x: 1 } } }];
  const context = createPlanContext(stackSchema.parse({ network: { plugin: "flannel" } }), cluster);
  const own = { name: "things", path: "weft:things", stage: "before", carriesTraffic: true, entries: [entry(2)] };
  const agent = { name: "net", liveObjects, globals: [{ ...own, ...change }] } as unknown as Agent;
  const all = { serving: true, stopped: false, skipped: [], ...outlook };
  const { before, after, postponed } = planGlobals(agent, all, { ...defaultPolicy, gate }, context);
  const { notices, problems } = context.diagnostics;
  const when = [before && "before", after && "after", postponed.length > 0 && "later"].filter(Boolean).join();
  return { when, postponed, problems, notices: notices.map(({ text }) => text).join("\n") };
}

test.each<[AgentGlobalChange["stage"], Partial<Outlook>, string]>([
  ["before", { stopped: true, skipped: ["w1"] }, "before"],
  ["after", { skipped: ["w1"] }, "after"],
  ["after", { stopped: true }, "later"],
  ["afterAll", {}, "after"],
  ["afterAll", { stopped: true }, "later"],
  ["afterAll", { skipped: ["w1"] }, "later"],
])("a change of the stage %s with %j comes %s", (stage, outlook, when) => {
  expect(planned({ stage }, { outlook }).when).toBe(when);
});

test("a change that is postponed says why, and gives what was last applied", () => {
  expect(planned({ stage: "afterAll" }, { outlook: { skipped: ["w1"] } })).toMatchObject({
    notices: expect.stringContaining("postponed until w1 is done: Thing a: x 1 → 2"),
    postponed: [{ wanted: entry(2), applied: { spec: { x: 1 } } }],
  });
});

test("preview promises the probe only where there will be one", () => {
  expect(planned({ effect: "it stalls" }).notices).toContain(
    "net, on the whole cluster at once: Thing a: x 1 → 2; it stalls; then every node is probed",
  );
  const unprobed = [
    planned({}, { gate: "readiness" }),
    planned({}, { outlook: { serving: false } }),
    planned({ carriesTraffic: false }),
  ];
  for (const { notices } of unprobed) expect(notices).toContain("Thing a: x 1 → 2.");
  expect(unprobed[0]!.notices).toContain("Not checked: traffic after a cluster-wide change");
});

test("a field that is so already takes one run, to be recorded as the stack's", () => {
  const change = { entries: [entry(1)] };
  expect(planned(change, { record: { held: {} } })).toMatchObject({
    when: "before",
    notices: expect.stringContaining("notes which fields of its things the stack sets"),
  });
  expect(planned(change).when).toBe("");
});

test("an unfinished change is rolled back first, though the next one must wait", () => {
  const record = { ...recordOf(entry(1)), undo: [] };
  expect(planned({ stage: "after" }, { record, outlook: { stopped: true } }).when).toBe("before,later");
});

test("etcd is taken to be as Weft left it, and preview says so", () => {
  const inEtcd = (x: number) => entry(x, { inEtcd: true });
  const record = recordOf(inEtcd(5));
  expect(planned({ entries: [inEtcd(5)] }, { record }).when).toBe("");
  expect(planned({ entries: [inEtcd(6)] }, { record }).notices).toMatch(/x 5 → 6.*Not checked: what etcd holds/s);
});

test("a missing object that must exist is refused, unless only the step can look for it", () => {
  const lacking = (inEtcd: boolean) => planned({ entries: [entry(1, { name: "b", required: "Migrate.", inEtcd })] });
  expect(lacking(false).problems).toMatchObject([{ path: "weft:things", remedy: "Migrate." }]);
  expect(lacking(true)).toMatchObject({ problems: [], notices: expect.stringContaining("is looked for") });
});

describe("an object that someone has deleted", () => {
  const without = (name: string, cluster: Cluster) => ({
    ...cluster,
    objects: cluster.objects!.filter((each) => each.name !== name),
  });
  const entries = [entry(1, { blank: {} })];
  const pools = calico({ pools: { blue: { cidr: "10.244.0.0/16" } } });

  test.each([
    ["IPPool", "blue"],
    ["Deployment", "calico-kube-controllers"],
  ])("is named as drift, and made again: %s %s", (kind, name) => {
    const cluster = without(name, afterRun(pools));
    expect(check(pools, cluster).notices.match(/.*has been deleted.*/g)).toEqual([
      `calico: ${kind} ${name} has been deleted; it is recreated.`,
    ]);
    expect(check(pools, afterRun(pools, cluster)).notices).not.toContain(name);
  });

  test("goes by the name that it had in the cluster", () => {
    const cluster = afterRun(pools, bare({ objects: [stored("IPPool", "old", { cidr: "10.244.0.0/16" })] }));
    expect(check(pools, without("old", cluster)).notices).toContain(
      "calico: IPPool old has been deleted; it is recreated as blue.",
    );
  });

  test("says what its postponed change waits for", () => {
    const { notices } = planned({ entries, stage: "afterAll" }, { isMissing: true, outlook: { skipped: ["w1"] } });
    expect(notices).toContain("net: Thing a has been deleted; it is recreated once w1 is done.");
  });

  test.each<[string, GlobalRecord]>([
    ["Weft has never applied", { held: {} }],
    ["an unfinished change may have deleted", { ...recordOf(entry(1)), undo: [] }],
  ])("is not one that %s", (_, record) => {
    const { notices } = planned({ entries }, { isMissing: true, record });
    expect(notices).toContain("new Thing a");
    expect(notices).not.toContain("deleted");
  });

  test("is not one in etcd, which a preview cannot read", () => {
    expect(check(calicoOnEtcd(), afterRun(calicoOnEtcd())).notices).not.toContain("deleted");
  });
});
