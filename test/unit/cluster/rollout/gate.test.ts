import { setImmediate, setTimeout as sleep } from "node:timers/promises";
import { afterEach, describe, expect, test, vi } from "vitest";
import { AgentPods } from "../../../../cluster/nodes/agent-pods";
import { LiveList } from "../../../../cluster/api/live-list";
import { LiveGate } from "../../../../cluster/rollout/gate";
import type { GatePhase } from "../../../../cluster/rollout/run";
import { Traffic } from "../../../../cluster/rollout/traffic";
import { listOf, serveApi } from "../../support/api-server";
import { skipWaits } from "../../support/clock";
import { daemonSet } from "../../support/facts";

const withCauses = (failures: unknown) => failures;

afterEach(() => void vi.restoreAllMocks());

const running = (restartCount: number) => ({ restartCount, state: { running: {} } });
const exited = (restartCount: number, exitCode = 1) => ({ restartCount, state: { terminated: { exitCode } } });

function serviceCheck(node: string, outcome: string | undefined) {
  const ends = { node, from: node, sender: "its pod", target: "a Service", address: "10.96.0.9" };
  return { ...ends, path: "service", family: 4, key: "service/4", always: true, outcome };
}

interface Traits {
  gate?: string;
  provenByTraffic?: boolean;
  readinessProbe?: object;
}

/** The verdict on a node where traffic flows at once, and whose container takes the next state every two seconds. */
async function verdictOn(states: object[], { gate = "traffic", provenByTraffic, readinessProbe }: Traits = {}) {
  const owner = daemonSet("kube-system", "agent");
  skipWaits();
  const start = Date.now();
  const list = {
    get items() {
      const status: any = states[Math.min(Math.floor((Date.now() - start) / 2000), states.length - 1)];
      return [
        {
          metadata: { name: "agent-1", ownerReferences: [{ uid: owner.metadata.uid }] },
          spec: { nodeName: "w1", containers: [{ name: "agent", readinessProbe }] },
          status: {
            conditions: [{ type: "Ready", status: status.state.running ? "True" : "False" }],
            containerStatuses: [{ name: "agent", ...status }],
          },
        },
      ];
    },
  };
  vi.spyOn(LiveList, "follow").mockResolvedValue(list as any);
  const { signal } = new AbortController();
  const api = { getText: () => Promise.resolve("no such interface") };
  const pods = await AgentPods.follow({ api, signal } as any, { name: "agent", daemonSet: owner } as any);
  const traffic = { withCauses, probe: () => Promise.resolve(new Map([["w1", []]])), release: () => undefined };
  const rollout = { baselines: [], templates: {}, move: { provenByTraffic } };
  const live = new LiveGate(signal, { gate, nodeTimeoutMs: 60_000 } as any, rollout as any, pods, traffic as any);
  const { passes, failures } = await live.judge(["w1"], ["w1"], "canary");
  return passes.get("w1")?.words ?? failures.get("w1");
}

const crashLoop = [running(0), exited(0), running(1), exited(1)];

test.each(["traffic", "readiness"])("gate %s fails an agent that is Ready only until it crashes", async (gate) => {
  expect(await verdictOn(crashLoop, { gate })).toMatch(/exits with status 1[^]*no such interface/);
});

test("one crash at the start is forgiven", async () => {
  expect(await verdictOn(crashLoop.slice(0, 3))).toBe("traffic flows");
});

test("an agent that keeps ending without an error fails too", async () => {
  const states = [0, 1, 2, 3].flatMap((restarts) => [running(restarts), exited(restarts, 0)]);
  expect(await verdictOn(states)).toBe("agent does not stay Ready for 5 s");
});

test.each([{ provenByTraffic: true }, { readinessProbe: {} }])("with %j the gate does not wait", async (traits) => {
  expect(await verdictOn(crashLoop, traits)).toBe("traffic flows");
});

describe("for a proxy", () => {
  /** What the gate asks for, in order, and its verdict. The probe gives one of `outcomes` each time. */
  async function judged({
    grace = 30,
    phase = "canary",
    failsFirstBatchEarly = true,
    provenByTraffic = true,
    startMs = 1000,
    outcomes = ["ok"],
  }) {
    let now = 0;
    vi.spyOn(Date, "now").mockImplementation(() => now);
    const asked: string[] = [];
    const pods = {
      agent: { daemonSet: {} },
      hashOn: () => "new",
      hasErrorOn: () => false,
      reportsReadinessOn: () => true,
      async awaitReady() {
        await setImmediate();
        now += startMs;
        asked.push("ready");
      },
    };
    const traffic = {
      firstSyncSeconds: () => 12,
      release: () => undefined,
      withCauses,
      probe: (_nodes: unknown, _renewed: unknown, { seconds }: any) => {
        asked.push(`probe ${seconds ?? "in full"}`);
        return new Map([["w1", [serviceCheck("w1", outcomes.shift())]]]);
      },
    };
    const templates = { old: { spec: { terminationGracePeriodSeconds: grace } } };
    const rollout: any = { baselines: [], templates, move: { provenByTraffic } };
    const policy: any = { gate: "traffic", failsFirstBatchEarly };
    const gate = new LiveGate(new AbortController().signal, policy, rollout, pods as any, traffic as any);
    const { passes } = await gate.judge(["w1"], ["w1"], phase as GatePhase);
    return `${asked.slice(0, -1).join(", ")}: ${passes.has("w1") ? "passes" : "fails"}`;
  }

  test.each([
    ["the first node is probed while it starts, and for less time", {}, "probe 12, ready: passes"],
    ["a later one gets all the time", { phase: "later" }, "probe in full, ready: passes"],
    ["so does one that is rolled back", { phase: "rollback" }, "probe in full, ready: passes"],
    ["and any, if the stack sets the timeout", { failsFirstBatchEarly: false }, "probe in full, ready: passes"],
    ["one that was Ready in time has had its chance", { outcomes: ["failed"] }, "probe 12, ready: fails"],
    [
      "one that was slow to start gets another",
      { startMs: 20_000, outcomes: ["failed", "ok"] },
      "probe 12, ready, probe 12: passes",
    ],
    ["which it does not need if it passed", { startMs: 20_000 }, "probe 12, ready: passes"],
    ["an old pod with no grace period could still serve an early probe", { grace: 0 }, "ready, probe 12: passes"],
    ["a plugin is probed once it is Ready, in full", { provenByTraffic: false }, "ready, probe in full: passes"],
  ])("%s", async (_, traits, expected) => expect(await judged(traits)).toBe(expected));

  test.each([
    [2, 10],
    [250, 20],
    [5000, 30],
  ])("with %i Services the first node has %i s", async (services, seconds) => {
    const { context } = await serveApi(() => listOf([{}], { remainingItemCount: services - 1 }));
    const traffic = new Traffic(context, { probe: { timeoutSeconds: 30 } } as any, {} as any, {} as any, {} as any);
    expect(await traffic.firstSyncSeconds()).toBe(seconds);
  });
});

describe("an agent that is not Ready yet", () => {
  /** The agent is Ready after five probes of its node's pods, which fail from probe number `lostAt` on. */
  async function judged({ lostAt = Infinity, phase = "canary", gate = "traffic" }) {
    skipWaits();
    const start = Date.now();
    let probes = 0;
    const isReadyOn = (node: string) => node === "w2" || probes >= 5 || Date.now() - start > 60_000;
    const pods = {
      agent: { name: "agent", daemonSet: {} },
      hashOn: () => "new",
      hasErrorOn: () => false,
      reportsReadinessOn: () => true,
      isReadyOn,
      awaitSteady: () => undefined,
      async awaitReady(node: string, _: number, signal: AbortSignal) {
        while (!isReadyOn(node)) await sleep(100, undefined, { signal });
      },
    };
    const traffic = {
      release: () => undefined,
      probeExistingPods: (nodes: string[]) =>
        ++probes >= lostAt ? nodes.map((node) => serviceCheck(node, "failed")) : [],
      withCauses,
      probe: (nodes: string[]) => new Map(nodes.map((node) => [node, [serviceCheck(node, "ok")]])),
    };
    const rollout: any = { baselines: [], templates: {}, move: {} };
    const live = new LiveGate(new AbortController().signal, { gate } as any, rollout, pods as any, traffic as any);
    const { passes, failures } = await live.judge(["w1", "w2"], [], phase as GatePhase);
    return { probes, passed: [...passes.keys()], reason: failures.get("w1") };
  }

  test("fails once the pods on its node lose their network, and its batch gets no pass", async () => {
    const reason = expect.stringMatching(/agent is not Ready.*lost their network.*cannot reach a Service/s);
    expect(await judged({ lostAt: 3 })).toEqual({ probes: 3, passed: [], reason });
  });

  test.each([
    ["while they have it", {}, 5],
    ["if it is Ready by the time that the loss is known", { lostAt: 5 }, 5],
    ["in a rollback", { lostAt: 1, phase: "rollback" }, 0],
    ["with the gate readiness", { lostAt: 1, gate: "readiness" }, 0],
  ])("gets its time %s", async (_, traits, probes) => {
    expect(await judged(traits)).toEqual({ probes, passed: ["w1", "w2"], reason: undefined });
  });
});
