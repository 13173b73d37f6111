import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { isPlacedOn } from "../../cluster/placement";
import { isStuck, TroubleWatch } from "../../cluster/pod-trouble";
import { type CheckResult, readResults } from "../../cluster/probe/checks";
import { explainFaults, faultsOf } from "../../cluster/probe/verdict";
import { chooseWitnesses } from "../../cluster/probe/witnesses";
import { node } from "./support/facts";

const result = (kind: CheckResult["kind"], outcome: CheckResult["outcome"], peer?: string): CheckResult => ({
  kind,
  outcome,
  peer,
  target: "",
  subject: peer ?? kind,
});

test("a check that the report does not mention has not passed", () => {
  const checks = Array.from({ length: 3 }, () => result("api", "ok"));
  expect(readResults(checks, "10 ok\n1 ok\n2 o").map(({ outcome }) => outcome)).toEqual([
    "no-result",
    "ok",
    "no-result",
  ]);
});

describe("the verdict", () => {
  const witnesses = ["a", "b", "c"];
  const nodes = [...witnesses, "d", "e"];

  function blamed(isOpen: (from: string, to: string) => boolean, probed = nodes) {
    const from = (name: string) =>
      witnesses
        .filter((peer) => peer !== name)
        .map((peer) => result("pod", isOpen(name, peer) ? "ok" : "unreachable", peer));
    const results = new Map(probed.map((name) => [name, from(name)]));
    return probed.filter((name) => faultsOf(name, results).length > 0);
  }

  test.each(nodes)("blames only %s when it is cut off", (bad) => {
    expect(blamed((from, to) => from !== bad && to !== bad)).toEqual([bad]);
  });

  test("blames both ends of one closed path", () => {
    expect(blamed((from, to) => [from, to].sort().join() !== "b,c")).toEqual(["b", "c"]);
  });

  test("never excuses a witness that was not itself probed", () => {
    expect(blamed((_, to) => to !== "b", ["d"])).toEqual(["d"]);
  });

  test("fails the run if any check failed, and passes no node that reached nobody", () => {
    const path = fc.tuple(fc.constantFrom(...nodes), fc.constantFrom(...witnesses)).filter(([from, to]) => from !== to);
    fc.assert(
      fc.property(fc.array(path, { maxLength: 25, size: "max" }), (closed) => {
        const isOpen = (from: string, to: string) => !closed.some(([a, b]) => a === from && b === to);
        const alone = nodes.filter((from) => witnesses.every((to) => to === from || !isOpen(from, to)));
        expect(blamed(isOpen).length > 0).toBe(closed.length > 0);
        expect(blamed(isOpen)).toEqual(expect.arrayContaining(alone));
      }),
    );
  });

  test.each([
    [
      [result("service", "unreachable"), result("pod", "unreachable", "a")],
      "firewall or a wrong interface stops traffic between the nodes; open a port",
    ],
    [[result("pod", "large-packets-lost", "a")], "MTU"],
    [[result("dns", "unreachable"), result("service", "one-endpoint")], "kube-proxy"],
    [[result("api", "unreachable")], "API servers"],
    [[result("dns", "unreachable")], "DNS pods"],
  ])("names the lowest layer that failed: %#", (faults, cause) => {
    expect(explainFaults(faults, "open a port").split("\n").at(-1)).toContain(cause);
  });
});

test("witnesses are proven nodes first, with a control plane and a worker among them", () => {
  const chosen = (proven: string[], unproven: string[]) =>
    chooseWitnesses(
      proven.map((name) => node(name, 1)),
      unproven.map((name) => node(name, 1)),
    ).map(({ name }) => name);
  expect(chosen(["a", "cp1", "cp2", "cp3"], ["new"])).toEqual(["cp1", "a", "cp2"]);
  expect(chosen(["cp1"], ["a", "b", "c"])).toEqual(["cp1", "a", "b"]);
});

test.each<[object, object, boolean]>([
  [{}, {}, true],
  [{ nodeSelector: { zone: "a" } }, {}, false],
  [{}, { taints: [{ key: "gpu", effect: "NoSchedule" }] }, false],
  [
    {},
    {
      taints: [
        { key: "node.kubernetes.io/not-ready", effect: "NoExecute" },
        { key: "x", effect: "PreferNoSchedule" },
      ],
    },
    true,
  ],
  [{ tolerations: [{ key: "gpu", value: "a" }] }, { taints: [{ key: "gpu", value: "a", effect: "NoSchedule" }] }, true],
  [
    { tolerations: [{ operator: "Exists", effect: "NoSchedule" }] },
    { taints: [{ key: "gpu", effect: "NoExecute" }] },
    false,
  ],
  ...(["In", "NotIn"] as const).map((operator): [object, object, boolean] => {
    const nodeSelectorTerms = [{ matchExpressions: [{ key: "kubernetes.io/os", operator, values: ["linux"] }] }];
    return [
      { affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } } } },
      {},
      operator === "In",
    ];
  }),
])("a DaemonSet with %j on a node with %j: %s", (pod, traits, placed) => {
  expect(isPlacedOn({ containers: [], ...pod }, node("w1", 1, traits))).toBe(placed);
});

describe("a pod's trouble", () => {
  const pod = (status: object): any => ({
    status: { containerStatuses: [{ name: "agent", image: "x:1", restartCount: 0, ...status }] },
  });
  const troubleOf = (status: object) => new TroubleWatch().troubleOf(pod(status));

  test("is not a slow start or one crash, but is a second crash", () => {
    expect(troubleOf({ state: { waiting: { reason: "ContainerCreating" } } })).toBeUndefined();
    expect(troubleOf({ state: { terminated: { exitCode: 1 } } })).toBeUndefined();
    const looping = {
      restartCount: 1,
      state: { waiting: { reason: "CrashLoopBackOff" } },
      lastState: { terminated: { exitCode: 2 } },
    };
    expect(troubleOf(looping)).toEqual({ description: "container agent exits with status 2", crashed: "agent" });
    expect([isStuck(pod(looping)), isStuck(pod({ state: { running: {} } }))]).toEqual([true, false]);
  });

  test("earns a fresh start while another attempt runs, but not once that is Ready", () => {
    const retrying = pod({ restartCount: 1, state: { running: {} } });
    const recovered = { status: { ...retrying.status, conditions: [{ type: "Ready", status: "True" }] } };
    expect([isStuck(retrying), isStuck(recovered)]).toEqual([true, false]);
  });

  test("is a container's own refusal, at once", () => {
    expect(troubleOf({ state: { terminated: { exitCode: 1, message: "lacks bridge\n" } } })).toEqual({
      description: "lacks bridge",
    });
  });

  test("is a pull that keeps failing", () => {
    const [watch, failing] = [
      new TroubleWatch(),
      pod({ state: { waiting: { reason: "ErrImagePull", message: "not found" } } }),
    ];
    vi.useFakeTimers();
    expect(watch.troubleOf(failing)).toBeUndefined();
    vi.advanceTimersByTime(21_000);
    expect(watch.troubleOf(failing)).toEqual({ description: "image x:1 cannot be pulled: not found" });
    vi.useRealTimers();
  });
});
