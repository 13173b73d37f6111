import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { failuresByNode } from "../../../../cluster/probe/attempts";
import type { CheckResult, Path } from "../../../../cluster/probe/checks";
import { choosePeerNodes } from "../../../../cluster/probe/peers";
import { describeFaults } from "../../../../cluster/probe/verdict";
import { node } from "../../support/facts";

const result = (path: Path, outcome: CheckResult["outcome"], from = "a", to?: string): CheckResult => ({
  ...{ path, outcome, from, to, node: from, key: `${path}/4`, family: 4, always: true },
  ...{ address: "192.0.2.1", sender: "a pod", target: to ?? path },
});

describe("the verdict", () => {
  const peers = ["a", "b", "c"];
  const nodes = [...peers, "d", "e"];

  function blamed(isOpen: (from: string, to: string) => boolean) {
    const from = (name: string) =>
      peers
        .filter((peer) => peer !== name)
        .map((peer) => result("pod", isOpen(name, peer) ? "ok" : "failed", name, peer));
    const failures = failuresByNode(nodes.flatMap(from));
    return nodes.filter((name) => failures.has(name));
  }

  test.each(nodes)("blames only %s when it is cut off", (bad) => {
    expect(blamed((from, to) => from !== bad && to !== bad)).toEqual([bad]);
  });

  test("blames both ends of one closed path", () => {
    expect(blamed((from, to) => [from, to].sort().join() !== "b,c")).toEqual(["b", "c"]);
  });

  test("blames a node that misses a peer which the others reach", () => {
    expect(blamed((from, to) => from !== "d" || to !== "b")).toContain("d");
  });

  test("fails the run if any check failed, and passes no node that reached nobody unless nobody reaches its peers", () => {
    const path = fc.tuple(fc.constantFrom(...nodes), fc.constantFrom(...peers)).filter(([from, to]) => from !== to);
    fc.assert(
      fc.property(fc.array(path, { maxLength: 25, size: "max" }), (closed) => {
        const isOpen = (from: string, to: string) => !closed.some(([a, b]) => a === from && b === to);
        const isReached = (to: string) => nodes.some((from) => from !== to && isOpen(from, to));
        const alone = nodes.filter((from) => {
          const own = peers.filter((to) => to !== from);
          return own.every((to) => !isOpen(from, to)) && own.some(isReached);
        });
        expect(blamed(isOpen).length > 0).toBe(closed.length > 0);
        expect(blamed(isOpen)).toEqual(expect.arrayContaining(alone));
      }),
    );
  });

  test("names the lowest layer first, and no cause", () => {
    const faults = (["dns", "service", "pod"] as const).map((path) => ({
      ...result(path, "failed"),
      sender: "it",
      target: path,
    }));
    expect(describeFaults(faults)).toBe("it cannot reach pod\nit cannot reach service\nit cannot reach dns");
  });
});

test("a control plane and a worker are among the first peers", () => {
  const chosen = choosePeerNodes(["a", "cp1", "cp2", "b"].map((name) => node(name, 1)));
  expect(chosen.map(({ name }) => name)).toEqual(["cp1", "a", "b", "cp2"]);
});
