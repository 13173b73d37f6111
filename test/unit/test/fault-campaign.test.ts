import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { breaches, mostUnavailable } from "../../faults/availability";
import { chosenCases, drawCase, replayCommand, titleOf } from "../../faults/draw";
import { momentOf, operationOf } from "../../faults/operations";

describe("the drawing", () => {
  test("deals each operation with each fault once in 40 cases, and each usage with each recovery", () => {
    for (const [seed, cases] of [
      ["1", "1-40"],
      ["1", "41-80"],
      ["77", "1-40"],
    ]) {
      const drawn = chosenCases({ WEFT_TEST_SEED: seed, WEFT_FAULT_CASES: cases });
      expect(new Set(drawn.map(({ operation, fault }) => `${operation} ${fault}`)).size).toBe(40);
      expect(new Set(drawn.map(({ usage, recovery }) => `${usage} ${recovery}`)).size).toBe(16);
    }
  });

  test("gives a case that its replay command gives again, at a moment within a stage", () => {
    fc.assert(
      fc.property(fc.nat(1e6), fc.integer({ min: 1, max: 9999 }), (seed, number) => {
        const drawn = drawCase(seed, number);
        const variables = replayCommand(drawn).match(/\w+=\S+/g)!;
        expect(chosenCases(Object.fromEntries(variables.map((each) => each.split("="))))).toEqual([drawn]);
        const { cue, delayMs } = momentOf(drawn);
        expect(delayMs).toBeLessThan(operationOf(drawn).stages.find(([own]) => own === cue)![1]);
      }),
      { numRuns: 50 },
    );
  });

  test("keeps the cases that CI runs, and has others for another seed", () => {
    expect([7, 8].map((number) => titleOf(drawCase(1, number)))).toEqual([
      "case 7: replacement, kill Pulumi at 90%, rerun with --parallel 1",
      "case 8: Flannel rollout, lose the records at 50%, rerun with pulumi stack rename",
    ]);
    const moves = chosenCases({}, "moves");
    const kinds = (["fault", "usage", "recovery"] as const).map((part) => new Set(moves.map((it) => it[part])).size);
    expect(kinds).toEqual([8, 8, 2]);
    expect(titleOf(drawCase(2, 7))).not.toBe(titleOf(drawCase(1, 7)));
  });

  test("takes a list of ranges", () => {
    expect(chosenCases({ WEFT_FAULT_CASES: "9,2-4,3" }).map(({ number }) => number)).toEqual([9, 2, 3, 4]);
  });

  test.each(["", "0", "5-3", "1-", "a", "1,,2"])("refuses the cases %j", (WEFT_FAULT_CASES) => {
    expect(() => chosenCases({ WEFT_FAULT_CASES })).toThrow("WEFT_FAULT_CASES takes");
  });

  test("refuses a seed that is no number", () => {
    expect(() => chosenCases({ WEFT_TEST_SEED: "x" })).toThrow("WEFT_TEST_SEED takes");
  });
});

describe("the availability check", () => {
  const nodes = ["a", "b", "c"];
  /** A word for each moment, with the nodes on which the agent runs. */
  const seen = (film: string) => film.split(" ").map((word, at) => ({ at, running: word.split("") }));
  const rebooted = { node: "a", from: 2, to: 3, endsPrograms: true };
  const tooMany = ["it was down on a, b at once, and the limit is 1"];

  test.each([
    ["one node after another", "abc bc abc ac abc", undefined, []],
    ["two at once", "abc bc c ac abc", undefined, tooMany],
    ["one beside a node that a reboot took down", "abc abc bc c c abc", rebooted, []],
    ["one beside a node that Weft took down before its reboot", "abc bc bc c abc", rebooted, tooMany],
    ["one beside a node that went down after its reboot", "abc abc bc abc bc c", rebooted, tooMany],
    ["one beside a restart on a node that is cut off", "abc abc bc c", { ...rebooted, endsPrograms: false }, tooMany],
    ["the old service beside the new", "abc abbc abc", undefined, ["it ran twice on b"]],
    ["a watch that sees nothing", "- -", undefined, ["it was not seen on every node at the start"]],
  ])("judges %s", (_, film, outage, expected) => {
    expect(breaches(nodes, 1, seen(film), outage)).toEqual(expected);
  });

  test("still counts the fault's node in the whole", () => {
    const cutOff = { ...rebooted, endsPrograms: false };
    expect(mostUnavailable(nodes, seen("abc abc ac abc"), cutOff)).toEqual({ byWeft: ["b"], inAll: ["a", "b"] });
  });
});
