import fc from "fast-check";
import { expect, test } from "vitest";
import { type Attempt, blameAt, suspectsOf } from "../../../../cluster/probe/attempts";
import { peersOf } from "../../../../cluster/probe/peers";

const nodesUpTo = (size: number) => Array.from({ length: size }, (_, number) => `n${number}`);
const choosePeers = (nodes: string[]) => new Map(nodes.map((node) => [node, peersOf(node, nodes)]));

function attemptsAmong(size: number, fails: (from: string, to: string) => boolean, address = "10.0.0.1"): Attempt[] {
  return [...choosePeers(nodesUpTo(size))].flatMap(([from, peers]) =>
    peers.map((to) => ({ layer: "pod", from, to, address, passed: !fails(from, to) })),
  );
}

function blamed(attempts: Attempt[]) {
  const { senders, receivers } = blameAt(attempts, "pod");
  return { senders: [...senders].sort(), receivers: [...receivers].sort() };
}

test("each node sends to three others and hears from three, or from all in a small cluster", () => {
  for (const size of [...Array(40).keys(), 500]) {
    const peers = choosePeers(nodesUpTo(size));
    const targets = [...peers.values()].flat();
    for (const [node, own] of peers) {
      const wanted = Math.min(3, size - 1);
      expect([new Set(own).size, targets.filter((each) => each === node).length]).toEqual([wanted, wanted]);
      expect(own).not.toContain(node);
    }
  }
});

test("a faulty sender is told from a faulty receiver, also when there is one of each", () => {
  fc.assert(
    fc.property(fc.integer({ min: 3, max: 80 }), fc.nat(), fc.nat(), (size, one, other) => {
      const [mute, deaf] = [`n${one % size}`, `n${other % size}`];
      expect(blamed(attemptsAmong(size, (from) => from === mute))).toEqual({ senders: [mute], receivers: [] });
      expect(blamed(attemptsAmong(size, (_, to) => to === deaf))).toEqual({ senders: [], receivers: [deaf] });
      const both = attemptsAmong(size, (from, to) => from === mute || to === deaf);
      expect(blamed(both)).toEqual({ senders: [mute], receivers: [deaf] });
    }),
  );
});

test("a node whose peers all happen to be unreachable is not blamed", () => {
  const deaf = choosePeers(nodesUpTo(20)).get("n0")!;
  expect(blamed(attemptsAmong(20, (_, to) => deaf.includes(to)))).toEqual({ senders: [], receivers: deaf.sort() });
});

test("a split between two halves is crossed, and suspects both ends", () => {
  const attempts = attemptsAmong(8, (from, to) => from < "n4" !== to < "n4");
  const failure = attempts.find(({ from, passed }) => from === "n2" && !passed)!;
  expect(suspectsOf(failure, blameAt(attempts, "pod"))).toEqual(["n2", failure.to]);
});

test("one IP version does not cover for the other", () => {
  const attempts = [...attemptsAmong(5, () => false), ...attemptsAmong(5, (_, to) => to === "n1", "fd00::1")];
  expect(blamed(attempts)).toEqual({ senders: [], receivers: ["n1"] });
});
