import { expect, test } from "vitest";
import { diagnosisOptionsOf } from "../../../../cli/check/options";
import { withCauses } from "../../../../cluster/diagnosis/failed-gate";
import { newTemporaryObjects } from "../../../../cluster/nodes/temporary-objects";
import { faultsAmong } from "../../../../cluster/probe/checks";
import { Prober } from "../../../../cluster/probe/prober";
import { readNodes } from "../../../../cluster/state/nodes";
import { scoped } from "../../../../cluster/waiting";
import { defaults } from "../../support/check";
import { skipWaits } from "../../support/clock";
import { cutOff } from "../../support/network";
import { probedCluster, type World } from "../../support/probed-cluster";

/** What a gate says of n0, whose pods are cut off. */
async function failureOfN0(world: World, spoil = (gate: any) => gate) {
  skipWaits();
  const cluster = await probedCluster({ closed: cutOff("n0"), ...world });
  const failures = await scoped([cluster.context.signal], async (signal) => {
    const context = { ...cluster.context, signal };
    const nodes = await readNodes(context.api);
    const run = { ...diagnosisOptionsOf(defaults).probe, ...newTemporaryObjects("kube-system") };
    const prober = await Prober.open(context, run, run, (name) => nodes.find((node) => node.name === name));
    for (const { name } of nodes) await prober.nodes.startProbePods(name, { timeoutMs: 60_000, signal });
    const results = await prober.probe(prober.nodes.names, { signal });
    const gate = spoil({ prober, results, faults: faultsAmong(results, {}) });
    return withCauses(context, new Map([["n0", "it is cut off"]]), gate).finally(() => prober.close());
  });
  expect([...cluster.objects.keys()], "left behind").toEqual([]);
  return failures.get("n0");
}

test("a failure gains its cause, with what was seen", async () => {
  const host: World["host"] = (node, report) => (node === "n0" ? `drop nft 7 -A FORWARD -j REJECT\n${report}` : report);
  expect(await failureOfN0({ host })).toMatch(/^it is cut off\nCause: .*\n.*-A FORWARD -j REJECT/);
});

test("a diagnosis that hangs is given up, and leaves no pod", async () => {
  const podStatus: World["podStatus"] = (_, role) => role === "job" && { phase: "Pending" };
  expect(await failureOfN0({ podStatus })).toMatch(/^it is cut off\nThe cause was not found.*took over 20 s/);
});

test("a bug in the diagnosis does not keep a node from its rollback", async () => {
  const failure = await failureOfN0({}, (gate) => ({ ...gate, results: undefined }));
  expect(failure).toMatch(/^it is cut off\nThe cause was not found.*undefined/);
});
