import { expect, test } from "vitest";
import { startControlPlane, stopControlPlane } from "../lab/control-plane";
import { on } from "../lab/machine";
import { controlPlane } from "../lab/topology";
import { expectNoChanges, leftovers, names, preview, succeeded, thorough, up, useLab } from "./harness";
import { printed, startUp } from "./interrupt";

useLab("--workers", "1");

const alone = { hosts: undefined };

test("a cluster of one node is adopted and changed in one run, and soaked", thorough, async () => {
  succeeded(await up({ ...alone, kubeProxy: undefined }));
  const output = succeeded(await up({ ...alone, kubeProxy: { mode: "nftables" }, rollout: { soak: "3s" } }));
  expect(output).toMatch(/cp1: traffic flows \(1 of 1\)[^]*watching cp1 for 3 s/);
  expect([await on(controlPlane, "curl --silent http://127.0.0.1:10249/proxyMode"), await leftovers()]).toEqual([
    "nftables",
    [],
  ]);
});

test("a kube-proxy that comes back after mode none shows in preview, and is removed again", thorough, async () => {
  const none = { ...alone, kubeProxy: { mode: "none", pluginReachesApi: true }, rollout: { gate: "readiness" } };
  succeeded(await up(none));
  expect(await on(controlPlane, "nft list tables")).not.toContain("kube-proxy");
  await expectNoChanges(none);

  await on(controlPlane, "kubeadm init phase addon kube-proxy --config /etc/kubeadm.yaml");
  expect(succeeded(await preview(none))).toContain("kube-proxy: it still runs, and the stack wants none");
  succeeded(await up(none));
  expect([await names("daemonsets --namespace kube-system"), await leftovers()]).toEqual([[], []]);
});

test("a mode brings back the adopted kube-proxy", thorough, async () => {
  expect(succeeded(await up(alone))).toContain("traffic flows on cp1");
  await expectNoChanges(alone);
});

test("a proxy that is slow to reconnect after the API server's restart rolls no change back", thorough, async () => {
  const proxy = (signal: string) => on(controlPlane, `pkill -${signal} --exact kube-proxy`);
  await stopControlPlane(controlPlane);
  await startControlPlane(controlPlane);
  const run = startUp({ ...alone, network: { plugin: "flannel", mtu: 1400 }, rollout: { probe: { timeout: "10s" } } });
  await run.reach(printed("cp1: restarting flannel"));
  // How long a real one pauses is a matter of chance.
  await proxy("STOP");
  await run.reach(printed("s to reconnect"));
  await proxy("CONT");
  await run.ended;
  expect(run.output).toMatch(/giving the proxy on cp1 \d+ s to reconnect[^]*cp1: traffic flows \(1 of 1\)/);
  expect(run.pulumi.exitCode, run.output).toBe(0);
});
