// The probe's extra timeout for a proxy that has lost its API server.
import { expect, test } from "vitest";
import { listOf } from "../../support/api-server";
import type { World } from "../../support/probed-cluster";
import { trafficIn } from "../../support/traffic";

const day = 24 * 3600;
/** By the API server's clock, which skips no waits, when it answers. */
const ago = (seconds: number) => ({ toJSON: () => new Date(new Date().getTime() - seconds * 1000).toISOString() });
const startedAgo = (seconds: number) => ({
  status: { containerStatuses: [{ state: { running: { startedAt: ago(seconds) } } }] },
});

/** Probes a node on which these paths fail for a while. Ages are in seconds. */
async function probed({
  server = 10,
  cluster = day,
  node = day,
  ready = day,
  proxies = [startedAgo(day)] as object[],
  failing = ["service"],
  lasts = 100,
}) {
  const world: World = {
    intercept: ({ path, query }) => {
      if (query.labelSelector === "component=kube-apiserver") return listOf([startedAgo(day), startedAgo(server)]);
      if (query.fieldSelector === "spec.nodeName=n1") return listOf(proxies);
      if (path.endsWith("/nodes/n1")) {
        const conditions = [{ type: "Ready", status: "True", lastTransitionTime: ago(ready) }];
        return { metadata: { creationTimestamp: ago(node) }, status: { conditions } };
      }
      return path.endsWith("/kube-system") && { metadata: { creationTimestamp: ago(cluster) } };
    },
  };
  const run = await trafficIn(world);
  await run.baseline();
  const end = Date.now() + lasts * 1000;
  const verdict = await run.change(
    "n1",
    {
      closed: ({ path, from }) => from === "n1" && failing.includes(path) && Date.now() < end,
    },
    { isPlugin: true },
  );
  const again = /giving the proxy on n1 (\d+) s to reconnect/.exec(run.reports.join())?.[1];
  return { passes: verdict.startsWith("traffic"), again: again && Number(again) };
}

test.each([
  ["a proxy that is older than an API server", {}],
  ["one whose node was cut off", { server: day, ready: 10 }],
  ["one that is no pod", { proxies: [] }],
])("%s gets the rest of its time to reconnect", async (_, world) => {
  const { passes, again } = await probed(world);
  expect(passes).toBe(true);
  expect(again).toBeGreaterThan(100);
  expect(again).toBeLessThan(125);
});

test("a proxy that does not reconnect in that time fails", async () => {
  expect(await probed({ lasts: 150 })).toEqual({ passes: false, again: expect.any(Number) });
});

test.each([
  ["the restart is long past", { server: 140 }],
  ["the cluster is new", { server: 20, cluster: 10 }],
  ["the node is new", { server: day, node: 30, ready: 10, proxies: [startedAgo(20)] }],
  ["the proxy has started since", { proxies: [startedAgo(2)] }],
  ["it has yet to start", { proxies: [{}] }],
  ["pods cannot be reached either", { failing: ["service", "pod"] }],
  ["only DNS fails", { failing: ["dns"] }],
])("there is no second chance if %s", async (_, world) => {
  expect(await probed(world)).toEqual({ passes: false, again: undefined });
});
