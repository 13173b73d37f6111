// The probe's patience with a proxy that has lost its API server.
import { expect, test } from "vitest";
import { Prober } from "../../cluster/probe/prober";
import { listOf } from "./support/api-server";
import { probedCluster } from "./support/probed-cluster";
import { defaultPolicy } from "./support/simulated-site";

const day = 24 * 3600;
const ago = (seconds: number) => new Date(Date.now() - seconds * 1000).toISOString();
const startedAgo = (seconds: number) => ({
  status: { containerStatuses: [{ state: { running: { startedAt: ago(seconds) } } }] },
});

/** Probes a node where checks of these kinds fail from the first pod alone. Ages are in seconds. */
async function probed({
  server = 10,
  cluster = day,
  node = day,
  ready = day,
  proxies = [startedAgo(day)] as object[],
  failing = ["service"],
}) {
  const timeouts: number[] = [];
  const { context } = await probedCluster({
    outcome: ({ kind }) => timeouts.length === 1 && failing.includes(kind) && "unreachable",
    intercept: ({ path, query, body }) => {
      if (body?.metadata?.name.startsWith("weft-client")) timeouts.push(Number(body.spec.containers[0].command[6]));
      if (query.labelSelector === "component=kube-apiserver") return listOf([startedAgo(day), startedAgo(server)]);
      if (query.fieldSelector === "spec.nodeName=n1") return listOf(proxies);
      if (path.endsWith("/nodes/n1")) {
        const conditions = [{ type: "Ready", status: "True", lastTransitionTime: ago(ready) }];
        return { metadata: { creationTimestamp: ago(node) }, status: { conditions } };
      }
      return path.endsWith("/kube-system") && { metadata: { creationTimestamp: ago(cluster) } };
    },
  });
  const settings = { ...defaultPolicy.probe, namespace: "probe", startSeconds: 30, dnsSeconds: 30 };
  const prober = await Prober.open(context, settings, ["n0"]);
  const results: any = (await prober.probe(["n1"])).get("n1");
  return { passes: results.every(({ outcome }: any) => outcome === "ok"), again: timeouts[1] };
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
