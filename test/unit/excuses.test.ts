import { expect, test } from "vitest";
import type { CheckResult } from "../../cluster/probe/checks";
import { baselinesFrom, judgeOutcomes, withoutTrafficExcuses } from "../../cluster/rollout/excuses";

/** Reads `pod:b`, `service`, `service6`, `dns`; with `!` in front, the check failed. */
function results(checks: string): CheckResult[] | string {
  if (checks === "no pod") return checks;
  return checks.split(" ").map((check) => {
    const [, failed, kind, v6, peer] = /^(!?)([a-z]+)(6?):?(\w+)?$/.exec(check)!;
    return {
      kind: kind as CheckResult["kind"],
      target: v6 ? "[fd00::1]:1" : "192.0.2.1:1",
      subject: check,
      peer,
      outcome: failed ? "unreachable" : "ok",
    };
  });
}

const outcomes = (byNode: Record<string, string>) =>
  new Map(Object.entries(byNode).map(([node, checks]) => [node, results(checks)]));
const healthy = "pod:b pod:c service dns";

test.each<[string, Record<string, string>, string, string | undefined]>([
  ["nothing fails", { a: healthy }, healthy, "traffic"],
  ["a check fails anew", { a: healthy }, "pod:b !service", undefined],
  ["it fails as before", { a: "pod:b !service" }, "pod:b !service", "readiness"],
  ["it is mended", { a: "pod:b !service" }, healthy, "traffic"],
  ["another fails besides", { a: "pod:b !service" }, "!pod:b !service", undefined],
  ["the other IP version fails too", { a: "service !service6" }, "!service !service6", undefined],
  ["only DNS fails as before", { a: "pod:b !dns" }, "pod:b !dns", "traffic"],
  ["no pod starts, as before", { a: "no pod" }, "no pod", "readiness"],
  ["no pod starts any more", { a: "!pod:b !service" }, "no pod", undefined],
  ["it misses a witness that was cut off", { a: "!pod:b pod:c", b: "!pod:a !pod:c" }, "!pod:b pod:c", "readiness"],
  ["it now misses a good witness too", { a: "!pod:b pod:c", b: "!pod:a !pod:c" }, "!pod:b !pod:c", undefined],
])("a node on which %s", (_, before, after, passed) => {
  const { passes, failures } = judgeOutcomes(outcomes({ a: after }), baselinesFrom(outcomes(before)), undefined);
  expect([passes.get("a")?.passed, failures.has("a")]).toEqual([passed, passed === undefined]);
});

test("Services that were broken are no excuse for removing their proxy", () => {
  const baselines = baselinesFrom(outcomes({ a: "!service !dns" })).map(withoutTrafficExcuses);
  expect(judgeOutcomes(outcomes({ a: "!service" }), baselines, undefined).failures.has("a")).toBe(true);
});
