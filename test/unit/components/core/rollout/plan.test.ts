import { describe, expect, test, vi } from "vitest";
import { agentOf } from "../../../../../cluster/state/agents";
import type { Facts } from "../../../../../cluster/state/facts";
import type { NodeFacts } from "../../../../../cluster/state/nodes";
import { isPlacedOn } from "../../../../../cluster/state/placement";
import { journalAmong } from "../../../../../cluster/state/journal";
import { rolloutStatus } from "../../../../../cluster/rollout/status";
import { isDue } from "../../../../../components/core/rollout/plan";
import { afterInstall, check, facts, node, nodesUpTo, plan, withJournal } from "../../../support/facts";
import { rolloutOf } from "../../../support/simulated-cluster";

function running(total: number, kubeProxy: object = {}) {
  const cluster = facts({ nodes: nodesUpTo(total) });
  return afterInstall(plan({ kubeProxy }, cluster), cluster);
}

function altered(cluster: Facts, name: string, traits: Partial<NodeFacts>): Facts {
  return { ...cluster, nodes: cluster.nodes.map((each) => (each.name === name ? { ...each, ...traits } : each)) };
}

const older = { version: "v1.34.1" };
const dueWaves = (args: object, cluster: Facts) =>
  plan(args, cluster).kubeProxy!.waves.map((wave) => wave && `${wave.number}${wave.opens ? " opens" : ""}`);

/** Three nodes, of which w1 has gone from the default to `older`. */
function midway(more: object = {}) {
  const [before, after] = [running(3), running(3, older)];
  const entries = (...names: string[]) => names.map((name) => ({ node: name, mode: "iptables" }));
  const rollout = rolloutOf({
    origin: before.daemonSets[1],
    target: agentOf(after.daemonSets[1])!.revision,
    moved: entries("w1"),
    ...more,
  });
  return withJournal(after, "kube-proxy", { behind: entries("cp1", "w2"), rollout });
}

describe("preview", () => {
  test("says what changes, where, how fast and at what cost", () => {
    expect(check({ kubeProxy: { mode: "nftables" } }, running(48)).notices).toContain(
      "kube-proxy: mode iptables → nftables; restarts on 48 nodes, 1 first, then 5 at a time; new connections fail for about a second on each",
    );
  });

  test.each([
    [{ waves: ["100%"], maxUnavailable: "50%" }, "restarts on 10 nodes, 5 at a time."],
    [{ waves: [4], maxUnavailable: 2 }, "restarts on 10 nodes, 4 first, 2 at a time."],
    [{ stopAfterWave: 1 }, "restarts on 1 node; stops after wave 1, with 9 nodes to go."],
    [{ stopAfterWave: 0 }, "restarts on no node; stops after wave 0, with 10 nodes to go."],
    [{ exclude: "node-role.kubernetes.io/control-plane" }, "skipped on cp1 (weft:rollout.exclude names it)"],
    [{ canary: { selector: "pool in (a, b)" } }, "weft:rollout.canary selects no node"],
    [{ gate: "readiness" }, "Not checked: traffic after kube-proxy changes"],
  ])("with %j", (rollout, words) => {
    expect(check({ kubeProxy: older, rollout }, running(10)).notices).toContain(words);
  });

  test("refuses a misspelt node, but only when something is to restart", () => {
    const rollout = { exclude: ["w-1"] };
    expect(check({ kubeProxy: older, rollout }, running(3)).refusal).toContain("Did you mean w1?");
    expect(check({ kubeProxy: {}, rollout }, running(3)).problems).toEqual([]);
  });

  test("refuses tolerations with which the probe would be evicted", () => {
    const cluster = altered(running(3), "w2", { taints: [{ key: "gpu", effect: "NoExecute" }] });
    const tolerating = (key: string) =>
      check({ kubeProxy: older, rollout: { probe: { tolerations: [{ key, operator: "exists" }] } } }, cluster);
    expect(tolerating("other").refusal).toMatch(/probe\.tolerations\s+The probe's pods cannot run on w2 \(taint gpu\)/);
    expect(tolerating("gpu").problems).toEqual([]);
  });
});

describe("the waves that are due", () => {
  test.each<[number, object, (string | undefined)[]]>([
    [3, {}, ["1 opens", "2"]],
    [1, {}, [undefined, "2 opens"]],
    [3, { stopAfterWave: 1 }, ["1 opens", undefined]],
    [3, { stopAfterWave: 0 }, ["0 opens", undefined]],
    [3, { waves: [1, "10%", 2] }, ["1 opens", undefined, "3", "4"]],
  ])("on %i nodes with %j", (total, rollout, due) => {
    expect(dueWaves({ kubeProxy: older, rollout }, running(total))).toEqual(due);
  });

  test("end with the one that closes the run", () => {
    const closing = (rollout: object) =>
      plan({ kubeProxy: older, rollout }, running(3)).kubeProxy!.waves.map((wave) => wave?.closes);
    expect(closing({})).toEqual([false, true]);
    expect(closing({ stopAfterWave: 1 })).toEqual([true, undefined]);
  });

  test("are none where a rollout has stopped as asked, unless the environment says otherwise", () => {
    const args = { kubeProxy: older, rollout: { stopAfterWave: 1 } };
    expect(plan(args, midway()).probe.first).toBeUndefined();
    expect(dueWaves(args, midway())).toEqual([undefined, undefined]);
    vi.stubEnv("WEFT_STOP_AFTER_WAVE", "2");
    expect(dueWaves(args, midway())).toEqual([undefined, "2 opens"]);
  });

  test.each([{ inFlight: ["w2"] }, { soaking: ["w1"] }])("include one for what a killed run left: %j", (left) => {
    expect(dueWaves({ kubeProxy: older, rollout: { stopAfterWave: 1 } }, midway(left))).toEqual(["1 opens", undefined]);
  });

  test("do not skip a node that went down in the middle of its change, and preview says so", () => {
    const lost = altered(midway({ inFlight: ["w2"] }), "w2", { health: "down" });
    const { notices } = check({ kubeProxy: older }, lost);
    expect(notices).toContain("w2 went down in the middle of the change or since, so the rollout cannot go on");
    expect(notices).not.toContain("skipped");
    expect(check({ kubeProxy: older, rollout: { exclude: "w2" } }, lost).notices).not.toContain("cannot go on");
  });

  test("are none for a node that is down, and one when it returns or is deleted", () => {
    const lagging = (name: string) => withJournal(running(3), "kube-proxy", { behind: [{ node: name, mode: "" }] });
    const down = altered(lagging("w1"), "w1", { health: "down" });
    expect(dueWaves({ kubeProxy: {} }, down)).toEqual([undefined, undefined]);
    expect(rolloutStatus(down, { name: "kube-proxy" }, [])).toEqual({
      complete: false,
      updated: ["cp1", "w2"],
      pending: [],
      skipped: ["w1"],
    });
    for (const name of ["w1", "gone"]) {
      expect(dueWaves({ kubeProxy: {} }, lagging(name))).toEqual([undefined, "2 opens"]);
    }
  });
});

test("with stopAfterWave 0 the DaemonSet is declared as it runs, and a second run has nothing to do", () => {
  const [cluster, args] = [running(3), { kubeProxy: older, rollout: { stopAfterWave: 0 } }];
  const { heldBack, agent } = plan(args, cluster).kubeProxy!;
  expect(heldBack?.spec).toEqual(cluster.daemonSets[1]!.spec);
  const rollout = rolloutOf({ origin: cluster.daemonSets[1], target: agentOf(agent.daemonSet)!.revision });
  const checked = withJournal(cluster, "kube-proxy", { behind: [{ node: "w1", mode: "iptables" }], rollout });
  const again = plan(args, checked).kubeProxy!;
  expect([isDue(again), again.heldBack]).toEqual([false, heldBack]);
  expect(plan({ kubeProxy: older }, checked).kubeProxy).toMatchObject({ waves: [{ opens: true }, {}] });
  expect(plan({ kubeProxy: older }, checked).kubeProxy!.heldBack).toBeUndefined();
});

test("a finished rollout is ended by a later run's last probe, or rolled back by a reverted stack", () => {
  const { rollout } = journalAmong(midway({ isDone: true }).configMaps, "kube-proxy");
  const finished = withJournal(running(3, older), "kube-proxy", { behind: [], rollout });
  expect(plan({ kubeProxy: older }, finished).probe.first?.completes).toContain("kube-proxy");
  expect(plan({ kubeProxy: {} }, finished).kubeProxy!.undo).toBeDefined();
});

describe("a change to kube-proxy", () => {
  const args = { kubeProxy: older, rollout: { checks: [{ command: "./smoke" }] } };
  const cluster = (health: NodeFacts["health"], hasPlugin: boolean): Facts => {
    const { daemonSets, nodes, ...rest } = running(3);
    return {
      ...rest,
      daemonSets: daemonSets.slice(hasPlugin ? 0 : 1),
      nodes: nodes.map((each) => ({ ...each, health })),
    };
  };

  test("goes by readiness on a cluster with no pod network yet, and the last probe sends traffic", () => {
    const { plan: planned, notices } = check(args, cluster("notReady", false));
    expect(planned.kubeProxy!.waves[0]!.policy).toMatchObject({ gate: "readiness", checks: [] });
    expect(planned.probe.first).toMatchObject({ gate: "traffic", completes: expect.arrayContaining(["kube-proxy"]) });
    expect(notices).toMatch(/traffic after kube-proxy changes.*no pod network yet/);
  });

  test.each([
    ["a network that is broken", "notReady", true],
    ["a network that Weft does not know", "ready", false],
  ] as const)("keeps its gate on %s", (_, health, hasPlugin) => {
    const { policy } = check(args, cluster(health, hasPlugin)).plan.kubeProxy!.waves[0]!;
    expect(policy).toMatchObject({ gate: "traffic", checks: [{ command: "./smoke" }] });
  });
});

describe("a rollout under way is rolled back", () => {
  test("by deleting the line that started it, or the whole section", () => {
    expect(plan({ kubeProxy: {} }, midway()).kubeProxy).toMatchObject({
      undo: { agent: "kube-proxy" },
      waves: [undefined, undefined],
    });
    expect(plan({}, midway()).kubeProxyUndo).toMatchObject({ agent: "kube-proxy" });
    expect(plan({}, running(3)).kubeProxyUndo).toBeUndefined();
  });

  test("but not by a third setting, or while nothing may restart", () => {
    expect(plan({ kubeProxy: { version: "v1.34.2" } }, midway()).kubeProxy).toMatchObject({
      undo: undefined,
      waves: [{}, {}],
    });
    expect(isDue(plan({ kubeProxy: {}, rollout: { stopAfterWave: 0 } }, midway()).kubeProxy!)).toBe(false);
  });
});

describe("drift", () => {
  test("is an edit of the DaemonSet, or a lost ConfigMap", () => {
    const edited = running(3);
    Object.assign(edited.daemonSets[1]!.metadata!, {
      generation: 9,
      managedFields: [{ manager: "kubectl-edit", fieldsV1: { "f:spec": {} } }],
    });
    expect(check({ kubeProxy: {} }, edited).notices).toContain(
      "kube-proxy has been edited by kubectl-edit; it is put back",
    );
    expect(dueWaves({ kubeProxy: {} }, edited)).toEqual([undefined, "2 opens"]);
    expect(check({ kubeProxy: {} }, { ...running(3), configMaps: [] }).notices).toMatch(
      /ConfigMap kube-system\/kube-proxy-\w+ has been deleted/,
    );
  });

  test("is not repaired where that would take the agent off a node at once", () => {
    const cluster = altered(running(3), "w1", { labels: {} });
    Object.assign(cluster.daemonSets[1]!.spec!.template.spec!, { nodeSelector: {} });
    expect(check({ kubeProxy: {} }, cluster).refusal).toContain(
      "kube-proxy runs on w1, where the stack's template does not place it",
    );
  });
});

test("a pass by readiness does not stand once traffic is the gate again", () => {
  const cluster = running(1);
  const annotations = Object.fromEntries(
    Object.entries(cluster.nodes[0]!.annotations).map(([key, value]) => [key, `${value}/ready`]),
  );
  const ready = altered(cluster, "cp1", { annotations });
  expect(plan({ kubeProxy: {}, rollout: { gate: "readiness" } }, ready).probe.first).toBeUndefined();
  expect(plan({ kubeProxy: {} }, ready).probe.first).toMatchObject({ gate: "traffic" });
});

test("a lock that is left behind makes a step due that sweeps up, even if all work is done", () => {
  expect(plan({ kubeProxy: {} }, running(3)).probe.first).toBeUndefined();
  const { plan: sweeping, notices } = check({ kubeProxy: {} }, { ...running(3), isLocked: true });
  expect([sweeping.probe.first?.expected, notices]).toEqual([
    [],
    expect.stringContaining("what that leaves is removed"),
  ]);
});

describe("a handover", () => {
  const handover = { unit: "kube-proxy", label: "kismatic/kube-proxy" };
  const withLabel = (value?: string) => ({
    labels: { "kubernetes.io/os": "linux", ...(value && { [handover.label]: value }) },
  });

  test("keeps the DaemonSet off only a node that is labelled false", () => {
    const { agent, install } = plan({ kubeProxy: { handover } }).kubeProxy!;
    const placed = ["false", "true", undefined].map((value) =>
      isPlacedOn(agent.daemonSet.spec!.template.spec!, node("w1", 1, withLabel(value))),
    );
    expect([install, placed]).toEqual([undefined, [false, true, true]]);
    expect(check({ kubeProxy: { handover } }).notices).toContain("takes over from kube-proxy.service on 1 node");
  });

  test("may leave the stack once it is done, and not before", () => {
    const done = altered(running(2, { handover }), "w1", withLabel("true"));
    expect(check({ kubeProxy: {} }, done)).toMatchObject({ problems: [], notices: "" });
    expect(check({ kubeProxy: {} }, altered(done, "w1", withLabel("false"))).refusal).toContain("is unfinished on w1");
  });
});
