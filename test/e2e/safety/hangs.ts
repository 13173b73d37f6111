import { expect, onTestFinished, test } from "vitest";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { controlPlane } from "../../lab/topology";
import { failed, kubectl, names, preview, scratchFile, succeeded, thorough, up } from "../harness";
import { uids } from "../rollout/agents";
import { w3 } from "../workers/machines";
import { expectAtRest, inSystem, proxyWith, stack } from "./stack";

export function hangs() {
  test("a Lease that was renewed in the future is taken over", thorough, async () => {
    const renewTime = new Date(Date.now() + 3_600_000).toISOString().replace("Z", "000Z");
    await kubectl(`create ${inSystem} --filename -`, {
      apiVersion: "coordination.k8s.io/v1",
      kind: "Lease",
      metadata: { name: "weft" },
      spec: { holderIdentity: "gone", leaseDurationSeconds: 15, renewTime },
    });
    expect(succeeded(await up(stack()))).toContain("waiting for another run, on gone");
    await expectAtRest();
  });

  test("someone's token that looks like Weft's is left alone", thorough, async () => {
    await on(controlPlane, "kubeadm token create weft01.0123456789abcdef");
    await kubectl("wait configmap/cluster-info --namespace kube-public --for jsonpath={.data.jws-kubeconfig-weft01}");
    await expectAtRest();
    await on(controlPlane, "kubeadm token delete weft01");
  });

  test("one host's unknown key holds up no revert, and is refused once that is done", thorough, async () => {
    const before = await uids("kube-proxy");
    succeeded(await up(stack({ kubeProxy: proxyWith("38s"), rollout: { stopAfterWave: 1 } })));
    const unknown = stack({ hosts: { w3: { ssh: { knownHosts: scratchFile("") } } } });
    expect(succeeded(await up(unknown))).toMatch(
      /Restored the earlier kube-proxy.*not joined or removed in this run.*has no key for/s,
    );
    expect(await uids("kube-proxy")).toMatchObject({ cp1: before.cp1, w2: before.w2 });
    expect(failed(await preview(unknown))).toContain("has no key for");
  });

  test("an SSH server that accepts and says nothing fails the run, with a remedy", thorough, async () => {
    await on(
      w3,
      "kill -STOP $(cat /run/sshd.pid); systemd-run --on-active 100 --timer-property AccuracySec=1 kill -CONT $(cat /run/sshd.pid)",
    );
    onTestFinished(() =>
      waitUntil(
        "sshd to go on",
        () =>
          on(w3, "true").then(
            () => true,
            () => false,
          ),
        120,
      ),
    );
    expect(failed(await up(stack({ hosts: { w3: {} } })))).toMatch(
      /SSH to 10.99.0.23, port 22 has not got as far as a command.*state: dead/s,
    );
    expect(await names("nodes")).not.toContain("w3");
  });
}
