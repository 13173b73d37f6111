// What a fault between two calls of a step leaves for the next.
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { AgentPods } from "../../../../cluster/nodes/agent-pods";
import { withLock } from "../../../../cluster/nodes/lock";
import { lastLines } from "../../../../cluster/nodes/pod-errors";
import { isLockHeld } from "../../../../cluster/state/lease";
import { undo } from "../../../../cluster/steps/rollout";
import { skipWaits } from "../../support/clock";
import { facts, withJournal } from "../../support/facts";
import { keptCluster } from "../../support/kept-cluster";
import { agentPod, flannel, probedCluster } from "../../support/probed-cluster";
import { defaultPolicy, rolloutOf } from "../../support/simulated-cluster";
import { trafficIn } from "../../support/traffic";

describe("a step that fails", () => {
  const lease = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/weft";
  const service = "/api/v1/namespaces/probe/services/weft-service";
  const temporary = { metadata: { namespace: "probe", name: "weft-service" } };

  async function failing(refusesDeletion: boolean) {
    const cluster = await keptCluster({ [service]: temporary }, ({ method, path }) => {
      if (path === "/api/v1/services") return { items: [temporary], metadata: {} };
      return refusesDeletion && method === "DELETE" && path === service && 403;
    });
    await expect(withLock(cluster.context, () => Promise.reject(new Error("failed")))).rejects.toThrow("failed");
    return cluster;
  }

  test("deletes its temporary objects and etcd keys before it releases the lock", async () => {
    const { objects, requests, api } = await failing(false);
    expect([[...objects.keys()], await isLockHeld(api)]).toEqual([[], false]);
    expect(requests).toContainEqual(expect.objectContaining({ query: { labelSelector: "weft/etcd-key" } }));
  });

  test("leaves its Lease for the next run to find, if it cannot", async () => {
    const { objects, api } = await failing(true);
    expect([[...objects.keys()], await isLockHeld(api)]).toEqual([[service, lease], true]);
  });
});

test("a lock that was renewed in the future is taken once it has stood still, and not while it is renewed", async () => {
  skipWaits();
  const path = "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/weft";
  const outcome = async (stepMs: number) => {
    let time = Date.now() + 86_400_000;
    const lease = () => ({
      metadata: {},
      spec: { holderIdentity: "other", renewTime: new Date((time += stepMs)).toISOString() },
    });
    const { context } = await keptCluster(
      { [path]: lease() },
      (request) => stepMs > 0 && request.path === path && lease(),
    );
    return withLock(context, () => Promise.resolve("taken")).catch(String);
  };
  expect([await outcome(0), await outcome(1)]).toEqual([
    "taken",
    expect.stringContaining("Wait for it or end that process"),
  ]);
});

test("a pod is still known once its DaemonSet has been made anew, and another DaemonSet's is not", async () => {
  const ownedBy = (node: string, name: string) => {
    const pod = agentPod(flannel, node);
    return { ...pod, metadata: { ...pod.metadata, ownerReferences: [{ kind: "DaemonSet", name, uid: "new" }] } };
  };
  const { context } = await probedCluster({ pods: [ownedBy("n1", flannel.metadata.name), ownedBy("n2", "other")] });
  expect((await AgentPods.follow(context, { daemonSet: flannel } as any)).nodes).toEqual(["n1"]);
});

test("a pod whose deletion failed is still known, so that a rollback does not wait for its successor", async () => {
  const pod = agentPod(flannel, "n1");
  const { context } = await probedCluster({ pods: [pod], intercept: ({ method }) => method === "DELETE" && 403 });
  const pods = await AgentPods.follow(context, { daemonSet: flannel } as any);
  await expect(pods.deleteOn("n1")).rejects.toThrow("403");
  expect(pods.nodes).toEqual(["n1"]);
});

test("a rollback does not wait for the log of a node that is gone", async () => {
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => void vi.useRealTimers());
  const lines = lastLines({ getText: () => new Promise(() => undefined) } as any, {}, "agent");
  vi.runAllTimers();
  expect(await lines).toContain("the node does not send them");
});

test("a baseline records what keeps failing, and not what failed for a moment", async () => {
  // Each probe makes a new Service.
  let probes = 0;
  const { baselines } = await (
    await trafficIn({
      closed: ({ path, from }) => path === "service" && (probes < 2 || from === "n2"),
      intercept: ({ body }) => {
        if (body.kind === "Service" && body.metadata.name.startsWith("weft-new")) probes++;
      },
    })
  ).baseline();
  expect(baselines.map(({ failed }) => failed[0])).toEqual([undefined, undefined, "service/4"]);
});

test("a peer whose pods die with its reboot fails no other node, and serves again once it has passed", async () => {
  const run = await trafficIn();
  await run.baseline();
  let hasRebooted = false;
  const closed = () => {
    if (!hasRebooted) run.removePodsOn("n2");
    return !(hasRebooted = true);
  };
  expect(await run.change("n1", { closed })).toBe("traffic: traffic flows");
  expect(await run.change("n2")).toBe("traffic: traffic flows");
  const outcome = (await run.traffic.probe(["n1"], [], run)).get("n1");
  expect(outcome).toContainEqual(expect.objectContaining({ path: "pod", to: "n2", outcome: "ok" }));
});

test("a host pod whose port is taken starts again with another, and the host's paths are checked", async () => {
  const exit = { name: "probe", restartCount: 0, state: { terminated: { exitCode: 1 } } };
  let starts = 0;
  const run = await trafficIn({
    podStatus: (node, role) => node === "n1" && role === "host" && starts++ === 0 && { containerStatuses: [exit] },
  });
  await run.baseline();
  expect(await run.change("n1", { closed: ({ path }) => path === "hostToService" })).toMatch(
    /^failed: the host cannot reach a Service/,
  );
});

test("an API server that restarts during a probe fails no node", async () => {
  const run = await trafficIn();
  await run.baseline();
  const back = Date.now() + 30_000;
  expect(await run.change("n1", { execStatus: () => Date.now() < back && 503 })).toBe("traffic: traffic flows");
});

describe("rolling back", () => {
  const input = { agent: "agent", origin: "earlier", policy: defaultPolicy };

  test("a handover that was killed before it had a DaemonSet deletes its ConfigMap", async () => {
    const [journal] = withJournal(facts(), "agent", { behind: [], rollout: rolloutOf() }).configMaps;
    const config = { metadata: { namespace: "kube-system", name: "agent-1234" }, immutable: true };
    const collection = "/api/v1/namespaces/kube-system/configmaps";
    const { context, objects } = await keptCluster(
      { [`${collection}/weft-rollout-agent`]: journal!, [`${collection}/agent-1234`]: config },
      ({ path }) => path === "/api/v1/configmaps" && { items: [config], metadata: {} },
    );
    await undo(context, input);
    expect([...objects.keys()]).toEqual([]);
  });

  test("a rollout that the step of a killed run has ended meanwhile is no success", async () => {
    await expect(undo((await keptCluster({})).context, input)).rejects.toThrow("Run `pulumi up` again");
  });
});
