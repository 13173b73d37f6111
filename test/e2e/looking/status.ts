import { beforeAll, expect, test } from "vitest";
import { waitUntil } from "../../lab/process";
import { kubeconfigFor } from "../../unit/support/api-server";
import { examplePath } from "../../unit/support/examples";
import { kubectl, readOnlyCredentials, scratchFile, startFrom, succeeded, up } from "../harness";
import { interrupt, printed } from "../interrupt";
import { byNode, nodes } from "../rollout/agents";
import { weft } from "./weft";

const verbose = { kubeProxy: { extraArgs: { v: 2 } } };

export function statusScenarios() {
  beforeAll(() => startFrom());

  test("status needs only get and list, and says what it may not read", async () => {
    const env = await readOnlyCredentials();
    expect(await weft("incomplete", "status", { env })).toContain("may not read Weft's lock");
    await kubectl(`apply --filename ${examplePath("pipelines/read-only-role.yaml")}`);
    await kubectl("create clusterrolebinding whole --clusterrole weft-reader --serviceaccount default:reader");
    await weft("healthy", "status --json", { env });
    expect(await weft("incomplete", "check", { env })).toContain("the check's pods are refused");
  });

  test("neither command takes silence for health", async () => {
    const nowhere = scratchFile(kubeconfigFor("https://10.99.0.11:1"));
    expect(await weft("unreachable", `status --kubeconfig ${nowhere}`)).toContain("cannot be reached");
    expect(JSON.parse(await weft("unreachable", `check --json --kubeconfig ${nowhere}`)).verdict).toBe("unreachable");
  });

  test("status shows a rollout that stopped after its canary", async () => {
    succeeded(await up({ ...verbose, rollout: { stopAfterWave: 1 } }));
    const output = await weft("incomplete", "status");
    expect(output).toMatch(/adopted \(behind\) +Ready +\w+ +cp1, w2/);
    expect(output).toContain("a rollout has stopped, as stopAfterWave asks, with 1 of 3 nodes changed");
  });

  test("status shows a rollout that was killed, until the next run finishes it", async () => {
    await interrupt(verbose, "SIGKILL", printed("w2: restarting kube-proxy"));
    // `kubectl wait` would wait for the pod that is being deleted, too.
    await waitUntil("kube-proxy to be Ready", async () => {
      const ready = await byNode(
        "kube-proxy",
        (pod) => !pod.metadata.deletionTimestamp && pod.status.containerStatuses?.[0].ready,
      );
      return nodes.every(({ name }) => ready[name]);
    });
    expect(await weft("incomplete", "status")).toMatch(/was interrupted.* Not passed: w2\./);
    succeeded(await up(verbose));
    await weft("healthy", "status");
  });

  test("status shows the lock of a step that died", async () => {
    await kubectl("create --filename -", {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { namespace: "kube-system", name: "weft" },
      spec: { holderIdentity: "runner-7 (process 412, 3fa9c1)", renewTime: "2020-01-01T00:00:00.000000Z" },
    });
    expect(await weft("incomplete", "status")).toContain("The lock is stale: a run on runner-7");
    await kubectl("delete lease weft --namespace kube-system");
  });
}
