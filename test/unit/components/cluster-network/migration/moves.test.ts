import { describe, expect, test } from "vitest";
import { isMigrationDue } from "../../../../../components/cluster-network/migration/phase";
import { node } from "../../../support/facts";
import { after, check, pod, running, toCilium, withNode } from "../../../support/migration";

const at = (nodes: unknown) => after(toCilium(nodes), running());

test.each([
  [0, [[], []]],
  ["0%", [[], []]],
  [1, [["w1"], []]],
  [" 3 ", [["w1"], ["w2", "w3"]]],
  ["50%", [["w1"], ["w2", "w3"]]],
  [99, [["w1"], ["w2", "w3", "w4", "cp1"]]],
  ["100 %", [["w1"], ["w2", "w3", "w4", "cp1"]]],
  ["w4, w2", [["w2"], ["w4"]]],
  [{ selector: "node-role.kubernetes.io/control-plane" }, [["cp1"], []]],
])("nodes %j moves %j, and the next run has nothing to do", (nodes, waves) => {
  expect(check(toCilium(nodes), running()).waves).toEqual(waves);
  expect(isMigrationDue(check(toCilium(nodes), at(nodes)).plan.migration)).toBe(false);
});

test.each([undefined, "", -1, 1.5, "1,5", "101%"])("nodes %j is refused", (nodes) => {
  expect(() => check(toCilium(nodes), running())).toThrow(/weft:migration.nodes.*a share such as 25%/s);
});

test("a misspelt name is refused", () => {
  expect(check(toCilium(["w11"]), running()).refusal).toContain("Did you mean w1?");
});

test("raising moves only further nodes, and lowering takes the last ones back", () => {
  expect(check(toCilium(2), at(["w4"])).waves).toEqual([["w1"], []]);
  expect(check(toCilium(1), at(3)).waves).toEqual([["-w2"], ["-w3"]]);
  expect(check(toCilium(["w2"]), at(1)).waves).toEqual([["-w1"], ["w2"]]);
});

test("a canary goes first", () => {
  expect(check(toCilium(2, {}, { rollout: { canary: "w3" } }), running()).waves).toEqual([["w3"], ["w1"]]);
});

test("a run that stops after the canary moves no further node when it is repeated", () => {
  const stopping = toCilium(4, {}, { rollout: { stopAfterWave: 1 } });
  const cluster = after(stopping, running());
  expect(check(stopping, cluster)).toMatchObject({ waves: [[], []], notices: expect.stringContaining("w2, w3, w4") });
  expect(check(toCilium(4), cluster).waves).toEqual([[], ["w2", "w3", "w4"]]);
});

describe.each([2, "40%", ["w1", "w2"]].map((nodes) => [nodes]))("with nodes %j no other node moves", (nodes) => {
  test("when a worker has joined", () => {
    const cluster = at(nodes);
    const grown = { ...cluster, nodes: [...cluster.nodes, node("w5", 9, { health: "ready" })] };
    const { waves, plan } = check(toCilium(nodes), grown);
    expect([waves, plan.migration?.mixed?.preparation]).toEqual([[[], []], expect.anything()]);
  });

  test("when a worker that had moved has left", () => {
    const cluster = at(nodes);
    const shrunk = { ...cluster, nodes: cluster.nodes.filter(({ name }) => name !== "w1") };
    expect(check(toCilium(nodes), after(toCilium(nodes), shrunk))).toMatchObject({ waves: [[], []], problems: [] });
  });
});

test("at 100% a worker that has joined moves", () => {
  const cluster = at("100%");
  const grown = { ...cluster, nodes: [...cluster.nodes, node("w5", 9, { health: "ready" })] };
  expect(check(toCilium("100%"), grown).waves.flat()).toEqual(["w5"]);
});

describe("a node stays, and the preview says why,", () => {
  const pods = [pod("w1", ["deleteBarePods"]), pod("w2", ["deleteEmptyDirData"]), pod("w3", ["static"])];
  const cluster = { ...running(), pods };

  test("while a pod on it would be lost", () => {
    const { waves, notices } = check(toCilium("100%"), cluster);
    expect(waves).toEqual([["w4"], ["cp1"]]);
    expect(notices).toMatch(
      /keep their nodes from moving.\n {2}w1: shop\/on-w1 has no controller.*on-w2 would lose.*on-w3 is a static/s,
    );
  });

  test.each([
    [{ deleteBarePods: true }, "w1"],
    [{ deleteEmptyDirData: "shop" }, "w2"],
    [{ deleteBarePods: ["other"], deleteEmptyDirData: "false" }, "w4"],
  ])("until the stack accepts that, as with %j", (accepted, first) => {
    expect(check(toCilium(1, accepted), cluster).waves.flat()).toEqual([first]);
  });

  test("while it is down or excluded", () => {
    const stack = toCilium("100%", {}, { rollout: { exclude: "w2" } });
    const { waves, notices } = check(stack, withNode(running(), "w1", { health: "down" }));
    expect([waves.flat(), notices]).toEqual([
      ["w3", "w4", "cp1"],
      expect.stringMatching(/it is down.*it is excluded/s),
    ]);
  });
});

test.each([
  [1, { from: [], to: ["w1"] }],
  [0, { from: ["w1"], to: [] }],
])("with nodes %j a node that was left half moved is dealt with first", (nodes, moves) => {
  const cluster = at(0);
  const annotations = { ...cluster.nodes[1]!.annotations, "weft/moving": '{"working":{},"peers":[]}' };
  const { plan, waves } = check(
    toCilium(nodes, {}, { rollout: { onFailure: "pause" } }),
    withNode(cluster, "w1", { annotations }),
  );
  expect(plan.migration?.mixed?.resume).toMatchObject({ moves, policy: { onFailure: "rollback" } });
  expect(waves.flat()).toEqual([]);
});
