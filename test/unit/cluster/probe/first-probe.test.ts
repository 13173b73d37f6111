// The probe for nodes that join. The admitted nodes stand in for a baseline.
import { expect, test } from "vitest";
import { LiveNodes } from "../../../../cluster/nodes/live-nodes";
import { unverifiedTaint } from "../../../../cluster/names";
import { type Path, pathNames } from "../../../../cluster/probe/checks";
import { probeFirstTime } from "../../../../cluster/rollout/first-probe";
import { listOf } from "../../support/api-server";
import { skipWaits } from "../../support/clock";
import { closing, cutOff } from "../../support/network";
import { probedCluster, refusing, type World } from "../../support/probed-cluster";
import { probeSettings } from "../../support/traffic";

/** Of five nodes, n3 and n4 are probed. They are joining, unless they only have new agents. */
async function join(world: World, { accepted = [] as Path[], areNew = true, names = ["n3", "n4"] } = {}) {
  skipWaits();
  const { context, objects, started } = await probedCluster({
    size: 5,
    node: (node) => areNew && names.includes(node.metadata.name) && (node.spec = { taints: [unverifiedTaint] }),
    ...world,
  });
  const nodes = await LiveNodes.follow(context);
  const unproven = nodes.all.filter(({ name }) => names.includes(name));
  const proven = nodes.all.filter((node) => !unproven.includes(node));
  const input = { probe: probeSettings, transport: undefined, accepted: { "join-n3": accepted } };
  const { faults, unchecked } = await probeFirstTime(context, input, nodes, { proven, unproven });
  expect([...objects.keys()], "left behind").toEqual([]);
  return { faults: Object.fromEntries(faults), unchecked: Object.fromEntries(unchecked), pods: started.length };
}

const required: Path[] = ["pod", "fullSize", "service", "serviceChange", "dns", "api"];
// A new node has no connection from before.
const checked = pathNames.filter((path) => path !== "connection");
const optional = checked.filter((path) => !required.includes(path));

test("healthy nodes pass, with two pods on each node", async () => {
  expect(await join({})).toEqual({ faults: {}, unchecked: {}, pods: 10 });
});

test.each(checked)("a node that lacks %s is refused, and no other is", async (path) => {
  const { faults } = await join({ closed: closing(path, "n3") });
  expect(Object.keys(faults), JSON.stringify(faults)).toEqual(["n3"]);
  expect(/acceptLoss\["join-n3"\]' (.*)/.exec(faults.n3!)?.[1]).toBe(optional.includes(path) ? path : undefined);
});

test.each(optional)("%s may be missing if no node has it, or if the join accepts that", async (path) => {
  expect((await join({ closed: closing(path) })).faults).toEqual({});
  expect(
    Object.keys(
      (await join({ closed: (leg) => ["n3", "n4"].some((node) => closing(path, node)(leg)) }, { accepted: [path] }))
        .faults,
    ),
  ).toEqual(["n4"]);
});

test.each(required)("%s must work, even if no node has it and the join accepts that", async (path) => {
  expect(Object.keys((await join({ closed: closing(path) }, { accepted: [path] })).faults)).toEqual(["n3", "n4"]);
});

test("the first nodes of all need no DNS, since its pods can run only once a node is admitted", async () => {
  const names = ["n0", "n1", "n2", "n3", "n4"];
  expect((await join({ closed: closing("dns") }, { names })).faults).toEqual({});
  expect(Object.keys((await join({ closed: closing("dns") }, { names: names.slice(1) })).faults)).toHaveLength(4);
});

test.each([[["n3"]], [["n2", "n3", "n4"]]])(
  "of %j, the one with a smaller MTU is refused, with both MTUs",
  async (names) => {
    const { faults } = await join({ mtu: (node) => (node === "n3" ? 1350 : 1450) }, { names });
    expect(faults).toEqual({ n3: expect.stringMatching(/has MTU 1450, .* on n3 .*which has MTU 1350/) });
  },
);

test.each(["n0", "n1", "n2"])("an admitted node that is cut off, %s, keeps no new one out", async (node) => {
  expect((await join({ closed: cutOff(node) })).faults).toEqual({});
});

test.each([
  [10, []],
  [140, ["n3"]],
])(
  "%i s after an API server's restart, peers that take 90 s to hear of a new node leave out %j",
  async (age, refused) => {
    const ago = (seconds: number) => new Date(new Date().getTime() - seconds * 1000).toISOString();
    const server = { status: { containerStatuses: [{ state: { running: { startedAt: ago(age) } } }] } };
    let heard: number | undefined;
    const { faults } = await join({
      closed: (leg) => cutOff("n3")(leg) && Date.now() < (heard ??= Date.now() + 90_000),
      intercept: ({ path, query }) =>
        query.labelSelector === "component=kube-apiserver"
          ? listOf([server])
          : path.endsWith("/kube-system") && { metadata: { creationTimestamp: ago(3600) } },
    });
    expect(Object.keys(faults)).toEqual(refused);
  },
);

test("a new node that is cut off keeps no other out", async () => {
  expect(Object.keys((await join({ closed: cutOff("n3") })).faults)).toEqual(["n3"]);
});

test.each([
  ["faults", true],
  ["unchecked", false],
])("a full node is among the %s if it is new: %s", async (where, areNew) => {
  const podStatus: World["podStatus"] = (node) => node === "n3" && { phase: "Failed", message: "OutOfpods" };
  const { faults, unchecked } = await join({ podStatus }, { areNew });
  expect({ faults, unchecked }).toEqual({
    faults: {},
    unchecked: {},
    [where]: { n3: "a new pod does not run: OutOfpods" },
  });
});

test.each(["hostPort", "NodePort", "hostNetwork"])("a cluster that refuses every %s can be joined", async (words) => {
  expect((await join({ intercept: refusing(words) })).faults).toEqual({});
});

test.each<[string, World]>([
  ["masquerades its pods", { closed: closing("sourceAddress", "n4") }],
  [
    "has no room for the host's pod",
    { podStatus: (node, role) => node === "n4" && role === "host" && { phase: "Failed", message: "OutOfpods" } },
  ],
])("a new node that %s keeps no other out", async (_, world) => {
  expect(Object.keys((await join(world)).faults)).toEqual(["n4"]);
});

test.each([[["n3"]], [["n0", "n1", "n2"]]])("the hosts %j may send from another address of theirs", async (hosts) => {
  const sendsFrom = (node: string) => hosts.includes(node) && `10.2.0.${node.slice(1)}`;
  expect((await join({ sendsFrom })).faults).toEqual({});
});

test("a new node may not send from an address that it does not have", async () => {
  const { faults } = await join({ sendsFrom: (node) => node === "n3" && "10.3.0.3" });
  expect(faults.n3).toContain("as 10.3.0.3, and no longer with its node's address");
});
