import { describe, expect, onTestFinished, test } from "vitest";
import { failed, leftovers, succeeded, up } from "../harness";
import { byNode, uids } from "../rollout/agents";
import { type Harm, harmful } from "./catalogue";
import { expectBroken, expectWorking } from "./paths";
import { ifChosen } from "./share";
import { revert, stackWith } from "./stack";

const agentPods = async () => ({ "kube-proxy": await uids("kube-proxy"), flannel: await uids("flannel") });

/** What each node's agent runs: its images, its flags, and its ConfigMap, whose name changes with its content. */
const whatRuns = ({ agent }: Harm) =>
  byNode(agent, ({ spec }) => [
    spec.containers.map(({ image, command, args }: any) => [image, command, args]),
    spec.volumes.flatMap(({ configMap }: any) => configMap?.name ?? []),
  ]);

async function expectStopped(harm: Harm) {
  await expectWorking(harm.breaks);
  const [pods, ran] = await Promise.all([agentPods(), whatRuns(harm)]);
  // A change that was rolled back leaves nothing to revert.
  let isRolledBack = false;
  onTestFinished(() => (isRolledBack ? undefined : revert()));

  expect(failed(await up(stackWith(harm)))).toMatch(/Restored the earlier/);
  const [podsNow, runs, left] = await Promise.all([agentPods(), whatRuns(harm), leftovers()]);
  const spared = harm.late ? { cp1: expect.any(String), w2: expect.any(String) } : pods[harm.agent];
  const replaced = expect.not.stringContaining(pods[harm.agent].w1!);
  expect(podsNow).toEqual({ ...pods, [harm.agent]: { ...spared, w1: replaced } });
  expect([runs, left]).toEqual([ran, []]);
  await expectWorking(harm.breaks);
  isRolledBack = true;
}

async function expectHarm(harm: Harm) {
  await expectWorking(harm.breaks);
  const rollout = { gate: "readiness", waves: [1, 2], stopAfterWave: harm.nodesNeeded ?? 1 };
  try {
    succeeded(await up(stackWith(harm, rollout)));
    await expectBroken(harm.breaks);
  } finally {
    await revert();
  }
  await expectWorking(harm.breaks);
}

export function harmfulChanges() {
  describe("by default", () => {
    for (const harm of harmful) test(`${harm.name} is stopped`, ifChosen(harm), () => expectStopped(harm));
  });

  describe("gated on readiness", () => {
    for (const harm of harmful) test(`${harm.name} does harm: ${harm.breaks}`, ifChosen(harm), () => expectHarm(harm));
  });
}
