// Slips in a real Calico's settings, judged by the clients of the gate's catalogue.
import { beforeAll, expect, onTestFinished, test } from "vitest";
import { versions } from "../../lab/versions";
import { expectBroken, expectWorking, type Path, startWorkload } from "../gate/paths";
import { failed, get, leftovers, succeeded, up } from "../harness";
import { allAtOnce } from "../rollout/agents";
import { lossesDuring, startClients, stopClients } from "../rollout/clients";
import { inSystem } from "./cluster";

const stackWith = (settings: object, rollout?: object) => ({
  network: { plugin: "calico", version: versions.calico, ...settings },
  rollout,
});

async function agentPods() {
  const { items } = await get(`pods ${inSystem} --selector k8s-app=calico-node`);
  return Object.fromEntries(items.map(({ spec, metadata }: any) => [spec.nodeName, metadata.uid]));
}

async function expectStopped(settings: object, path: Path, reason: RegExp, rollout?: object) {
  await expectWorking(path);
  const before = await agentPods();
  const output = failed(await up(stackWith(settings, rollout)));
  expect(output).toMatch(reason);
  expect(output).toMatch(/Restored the earlier calico.* on w1: traffic flows/);
  expect(await agentPods()).toEqual({ ...before, w1: expect.not.stringContaining(before.w1) });
  expect(await leftovers()).toEqual([]);
  await expectWorking(path);
}

const slips: [name: string, settings: object, breaks: Path, reason: RegExp][] = [
  [
    "dropping what pods send to their node",
    { felix: { defaultEndpointToHostAction: "Drop" } },
    "pod to its own node",
    /w1:[^]*cannot reach its own node/,
  ],
  ["an MTU that the tunnel cannot take", { mtu: 1500 }, "full-size datagram from a new pod", /w1:[^]*has MTU 1500/],
];

export function gate() {
  beforeAll(async () => {
    succeeded(await up(stackWith({})));
    await startWorkload();
  });

  for (const [name, settings, breaks, reason] of slips) {
    test(`${name} is stopped`, () => expectStopped(settings, breaks, reason));

    test(`${name} does harm: ${breaks}`, async () => {
      onTestFinished(async () => void succeeded(await up(stackWith({}, { ...allAtOnce, gate: "readiness" }))));
      succeeded(await up(stackWith(settings, { gate: "readiness", stopAfterWave: 1 })));
      await expectBroken(breaks);
    });
  }

  // This Felix fails before it has changed a rule. The catalogue has an agent that takes the pods' network with it.
  test("a Felix that is never Ready gets its time while its node's pods have their network", async () => {
    await startClients();
    onTestFinished(async () => {
      await stopClients();
    });
    const stop = () =>
      expectStopped({ felix: { interfacePrefix: "calico" } }, "pod to an older pod", /not Ready after 60 s/, {
        nodeTimeout: "60s",
      });
    expect(await lossesDuring("a Felix that is never Ready", stop)).toBe(0);
  });

  test("a harmless setting passes, with every path checked", async () => {
    const output = succeeded(await up(stackWith({ felix: { logSeverityScreen: "Warning" } })));
    expect(output).toMatch(/traffic flows \(3 of 3\)/);
    expect(output).not.toContain("not checked");
  });
}
