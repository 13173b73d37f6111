// The two ways by which a probe's results arrive.
import { expect, test } from "vitest";
import type { Check } from "../../cluster/probe/checks";
import { ProbePods } from "../../cluster/probe/pods";
import { probedCluster } from "./support/probed-cluster";
import { defaultPolicy } from "./support/simulated-site";

const checks = (["pod", "service"] as const).map((kind): Check => ({ kind, target: "", subject: "" }));

/** The pod is Running until its log is asked for. With `message` it has then ended. */
async function outcomes(log: string | number, message?: string) {
  const cluster = await probedCluster({
    podStatus: () => ({ phase: "Running" }),
    intercept: ({ path }, response) => {
      if (!path.endsWith("/log")) return undefined;
      const status = { phase: "Succeeded", containerStatuses: [{ state: { terminated: { exitCode: 0, message } } }] };
      if (message) setTimeout(() => cluster.setStatus(path.slice(0, -"/log".length), status), 200);
      return typeof log === "number" ? log : (response.write(log), response);
    },
  });
  const settings = { ...defaultPolicy.probe, namespace: "probe", startSeconds: 30, dnsSeconds: 30 };
  const pods = await ProbePods.open(cluster.context, settings);
  const results: any = await pods.sendFrom("n1", checks, cluster.context.signal);
  expect([...cluster.objects.keys()]).toEqual([]);
  return results.map(({ outcome }: any) => outcome);
}

test("a whole log is enough", async () => {
  expect(await outcomes("1 one-endpoint\nTerminated\n0 ok\n")).toEqual(["ok", "one-endpoint"]);
});

test.each([
  ["cannot be read", 500],
  ["lacks a result", "0 ok\n"],
])("the pod's status tells if its log %s", async (_, log) => {
  expect(await outcomes(log, "0 ok\n1 unreachable\n")).toEqual(["ok", "unreachable"]);
});
