import { expect, test } from "vitest";
import { blockersAmong, podsIn, readNetworkedPods } from "../../../../cluster/migration/pods";
import { listOf, serveApi } from "../../support/api-server";

const owned = { ownerReferences: [{ kind: "DaemonSet", controller: true }] };
const pod = (name: string, metadata: object = owned, spec: object = {}, phase = "Running") => ({
  metadata: { namespace: "a", name, ...metadata },
  spec: { nodeName: "w1", ...spec },
  status: { phase, podIPs: [{ ip: "10.244.1.2" }] },
});

test("only a running pod on the pod network counts, and blocks its node only for what would be lost", async () => {
  const scratch = { volumes: [{ emptyDir: {} }] };
  const items = [
    pod("plain"),
    pod("bare", {}),
    pod("cache", owned, scratch),
    pod("static", { annotations: { "kubernetes.io/config.mirror": "" } }),
    pod("ending", { deletionTimestamp: "2026-01-01T00:00:00Z" }, scratch),
    pod("on-the-host", {}, { hostNetwork: true }),
    pod("done", {}, scratch, "Succeeded"),
    pod("unscheduled", {}, { nodeName: undefined }),
  ];
  const pods = await readNetworkedPods((await serveApi(() => listOf(items))).api);
  const blockers = (accepts: boolean) =>
    blockersAmong(pods, { deleteBarePods: accepts, deleteEmptyDirData: accepts }).map((words) => words.split(" ")[0]);
  expect(podsIn({ ranges: ["10.244.0.0/16"] }, pods)).toEqual(["a/plain", "a/bare", "a/cache", "a/static", "a/ending"]);
  expect([blockers(false), blockers(true)]).toEqual([["a/bare", "a/cache", "a/static"], ["a/static"]]);
});
