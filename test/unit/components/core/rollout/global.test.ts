import { expect, test } from "vitest";
import type { Policy } from "../../../../../cluster/rollout/policy";
import type { DesiredObject } from "../../../../../cluster/state/global-objects";
import type { GlobalRecord } from "../../../../../cluster/state/global-record";
import { createPlanContext } from "../../../../../components/core/plan/context";
import { stackSchema } from "../../../../../components/cluster-network/settings";
import type { Agent, AgentGlobalChange } from "../../../../../components/core/plan/agent";
import { type Outlook, planGlobals } from "../../../../../components/core/rollout/global";
import { facts } from "../../../support/facts";
import { defaultPolicy } from "../../../support/simulated-cluster";

const address = { collection: "/things", name: "a" };
const entry = (x: number, more: Partial<DesiredObject> = {}): DesiredObject => ({
  ...address,
  title: "Thing a",
  fields: { spec: { x } },
  onDrop: "restore",
  ...more,
});
const holding = (own: DesiredObject) => ({ held: { things: [{ entry: own, name: "a", prior: {}, created: false }] } });

type Terms = Partial<{ record: GlobalRecord; outlook: Partial<Outlook>; gate: Policy["gate"] }>;

/** The API has the object with x at 1, and the share sets it to 2. */
function planned(
  share: Partial<AgentGlobalChange>,
  { record = holding(entry(1)), outlook = {}, gate = "traffic" }: Terms = {},
) {
  const metadata = { namespace: "kube-system", name: "weft-shared-net" };
  const cluster = facts({
    configMaps: [{ metadata, data: { "shared.json": JSON.stringify(record) } }],
    objects: share.entries?.[0]?.inEtcd ? [] : [{ ...address, object: { spec: { x: 1 } } }],
  });
  const context = createPlanContext(stackSchema.parse({ network: { plugin: "flannel" } }), cluster);
  const own = { name: "things", path: "weft:things", stage: "before", carriesTraffic: true, entries: [entry(2)] };
  const agent = { name: "net", globals: [{ ...own, ...share }] } as unknown as Agent;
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
  const share = { entries: [entry(1)] };
  expect(planned(share, { record: { held: {} } })).toMatchObject({
    when: "before",
    notices: expect.stringContaining("notes which fields of its things the stack sets"),
  });
  expect(planned(share).when).toBe("");
});

test("an unfinished change is rolled back first, though its share must wait", () => {
  const record = { ...holding(entry(1)), undo: [] };
  expect(planned({ stage: "after" }, { record, outlook: { stopped: true } }).when).toBe("before,later");
});

test("etcd is taken to be as Weft left it, and preview says so", () => {
  const inEtcd = (x: number) => entry(x, { inEtcd: true });
  const record = holding(inEtcd(5));
  expect(planned({ entries: [inEtcd(5)] }, { record }).when).toBe("");
  expect(planned({ entries: [inEtcd(6)] }, { record }).notices).toMatch(/x 5 → 6.*Not checked: what etcd holds/s);
});

test("a missing object that must exist is refused, unless only the step can look for it", () => {
  const lacking = (inEtcd: boolean) => planned({ entries: [entry(1, { name: "b", required: "Migrate.", inEtcd })] });
  expect(lacking(false).problems).toMatchObject([{ path: "weft:things", remedy: "Migrate." }]);
  expect(lacking(true)).toMatchObject({ problems: [], notices: expect.stringContaining("is looked for") });
});
