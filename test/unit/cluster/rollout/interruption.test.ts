// A write that is still in flight when its caller returns could land after the clean-up, and would stay for good.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, test, vi } from "vitest";
import type { Api } from "../../../../cluster/api/client";
import { LiveGate } from "../../../../cluster/rollout/gate";
import { skipWaits } from "../../support/clock";
import { refusing } from "../../support/probed-cluster";
import { trafficIn } from "../../support/traffic";

test.each([
  ["the step is interrupted during a probe", "judge", "interrupt"],
  ["an agent crashes during a probe", "judge", "crash"],
  ["the step is interrupted while an agent starts", "awaitStart", "interrupt"],
  ["an agent becomes Ready while its node's pods are probed", "awaitStart", "ready"],
] as const)("the gate waits for its writes when %s", async (_, method, event) => {
  skipWaits();
  const [step, ready] = [new AbortController(), new AbortController()];
  let [isCrashing, hasWritten] = [false, false];
  async function write(_nodes: unknown, ...rest: any[]) {
    if (event === "interrupt") step.abort();
    isCrashing = event === "crash";
    ready.abort();
    const { signal } = rest.at(-1);
    if (!signal.aborted) await once(signal, "abort");
    await sleep(50);
    hasWritten = true;
    signal.throwIfAborted();
  }
  const pods: any = {
    agent: { daemonSet: {} },
    hashOn: () => "new",
    hasErrorOn: () => isCrashing,
    isReadyOn: () => false,
    reportsReadinessOn: () => true,
    awaitReady: async () => {
      if (method === "awaitStart") await once(ready.signal, "abort");
    },
  };
  const traffic: any = { probe: write, probeExistingPods: write, release: () => undefined };
  const rollout: any = { baselines: [], templates: {}, move: {} };
  const gate = new LiveGate(step.signal, { gate: "traffic" } as any, rollout, pods, traffic);
  await Promise.allSettled([method === "judge" ? gate.judge(["w1"], ["w1"], "canary") : gate.awaitStart(["w1"])]);
  expect(hasWritten).toBe(true);
});

/** Delays the creation of the objects that `isSlow` picks, and fails that of the broken ones. Returns the delayed requests. */
function delayCreation(api: Api, isSlow: (object: any) => boolean, isBroken: (object: any) => boolean) {
  const delayed: Promise<unknown>[] = [];
  const apply = api.apply.bind(api);
  vi.spyOn(api, "apply").mockImplementation((path, object) => {
    if (isBroken(object)) return Promise.reject(new Error("broken"));
    if (!isSlow(object)) return apply(path, object);
    const request = new Promise((resolve) => setTimeout(resolve, 100)).then(() => apply(path, object));
    delayed.push(request);
    return request;
  });
  return delayed;
}

test("a pod that cannot be created does not leave the pod with its host port behind", async () => {
  const { api, traffic, objects, signal } = await trafficIn({ intercept: refusing("hostPort", "probe") });
  const hasRole = (object: any, role: string) => object.metadata.labels["weft/probe"] === role;
  const delayed = delayCreation(
    api,
    (object) => hasRole(object, "port"),
    (object) => hasRole(object, "pod") && !object.spec.containers[0].ports,
  );
  await expect(traffic.pods.startProbePods("n1", signal)).rejects.toThrow("broken");
  await traffic.pods.close();
  expect(await Promise.all(delayed)).toHaveLength(1);
  expect([...objects.keys()]).toEqual([]);
});
