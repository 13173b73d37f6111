import { beforeAll, expect, test } from "vitest";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { controlPlane } from "../../lab/topology";
import {
  expectNoChanges,
  failed,
  get,
  inLab,
  kubectl,
  names,
  podIdentities,
  preview,
  startFrom,
  succeeded,
  taintsOf,
  thorough,
  up,
} from "../harness";
import { interrupt } from "../interrupt";
import { loginsOn, w3, w4, workers } from "./machines";

const certificate = "sha256sum /var/lib/kubelet/pki/kubelet-client-current.pem";

export function recoveries() {
  beforeAll(() => startFrom(workers()));

  test("a join that is killed halfway, along with Pulumi, is finished by the next run", thorough, async () => {
    // The kubelet starts late, so kubeadm has written its files and waits.
    const slow = "/etc/systemd/system/kubelet.service.d/slow.conf";
    await on(
      w3,
      `mkdir -p $(dirname ${slow}) && printf '[Service]\\nExecStartPre=/bin/sleep 60\\n' >${slow} && systemctl daemon-reload`,
    );
    await interrupt(
      workers({ w3: {} }),
      "SIGKILL",
      async () => (await on(w3, "systemctl is-active kubelet; true")) === "activating\n",
    );
    await on(
      w3,
      `kill -KILL -- -$(ps -o pgid= -p $(pgrep -x kubeadm) | tr -d ' ') && rm ${slow} && systemctl daemon-reload && systemctl stop kubelet`,
    );
    expect(await on(w3, "ls /etc/kubernetes /etc/kubernetes/pki")).toMatch(/bootstrap-kubelet.conf.*ca.crt/s);

    expect(succeeded(await up(workers({ w3: {} })))).toContain("traffic flows on w3");
    expect(await on(w3, "ls /etc/kubernetes")).not.toContain("bootstrap");
  });

  test("a deleted Node comes back without a reset, in its new block", thorough, async () => {
    await kubectl(
      'run old --image docker.io/library/busybox:1.37.0 --overrides {"spec":{"nodeName":"w3"}} -- sleep 9999',
    );
    await kubectl("wait pod/old --for condition=Ready --timeout 90s");
    const [block, before] = [(await get("node w3")).spec.podCIDR, await on(w3, certificate)];
    await kubectl("delete node w3");
    expect(succeeded(await up(workers({ w3: {} })))).toContain("traffic flows on w3");
    expect(await on(w3, certificate)).toBe(before);
    expect((await get("node w3")).spec.podCIDR).not.toBe(block);
    await expectNoChanges(workers({ w3: {} }));
  });

  test("a host is reset only for a new rejoin value", thorough, async () => {
    const before = await on(w3, certificate);
    const stack = workers({ w3: { rejoin: "new-disk-1" } });
    expect(succeeded(await up(stack))).toMatch(/deleted Node w3.*traffic flows on w3/s);
    expect(await on(w3, certificate)).not.toBe(before);
    await expectNoChanges(stack);
  });

  test("deleting a host's line does nothing to it, and preview says so", thorough, async () => {
    const before = [await podIdentities(), await loginsOn(w3)];
    expect(succeeded(await preview(workers()))).toContain("no longer listed, and left in the cluster untouched: w3");
    succeeded(await up(workers()));
    expect([await podIdentities(), await loginsOn(w3)]).toEqual(before);
  });

  test(
    "a rebuilt host is left alone until it has a rejoin value; a dead one is removed with no connection",
    thorough,
    async () => {
      await on(w3, "kubeadm reset --force; rm /etc/kubernetes/weft-node-name");
      await waitUntil("w3 to be down", async () => (await taintsOf("w3")).includes("node.kubernetes.io/unreachable"));
      expect(succeeded(await preview(workers({ w3: {} })))).not.toContain("join: w3");
      expect(succeeded(await up(workers({ w3: { rejoin: 2 } })))).toContain("traffic flows on w3");

      const dead = workers({ w3: { state: "dead" } });
      expect(failed(await preview(dead))).toContain("The kubelet of w3 is alive");
      const logins = await loginsOn(w3);
      await on(w3, "systemctl stop kubelet");
      await waitUntil("w3 to be down", async () => (await taintsOf("w3")).includes("node.kubernetes.io/unreachable"));
      succeeded(await up(dead));
      expect([await names("nodes"), await loginsOn(w3)]).toEqual([["cp1", "w1", "w2"], logins]);
      await expectNoChanges(dead);
    },
  );

  test(
    "a failed preflight check gives kubeadm's reason, and is passed by name or by the explicit retry",
    thorough,
    async () => {
      await on(w4, "sysctl -qw net.ipv4.ip_forward=0");
      expect(failed(await up(workers({ w4: {} })))).toContain("the sysctl net.ipv4.ip_forward=1");
      await on(w4, "sysctl -qw net.ipv4.ip_forward=1 && mv /usr/sbin/losetup /root");
      expect(failed(await up(workers({ w4: {} })))).toMatch(/w4: kubeadm join failed:.*ERROR FileExisting-losetup/s);
      const readiness = { rollout: { gate: "readiness" } };
      succeeded(
        await up({
          ...workers({ w4: { join: { ignorePreflightErrors: "FileExisting-losetup" } } }),
          ...readiness,
        }),
      );
      succeeded(await up({ ...workers({ w4: { state: "removed" } }), ...readiness }));

      const retried = await up({ ...workers({ w4: { join: { retryWithoutPreflight: true } } }), ...readiness });
      expect(succeeded(retried)).toContain("trying again with every preflight check off");
      succeeded(await up({ ...workers({ w4: { state: "removed" } }), ...readiness }));
      await on(w4, "mv /root/losetup /usr/sbin");
    },
  );

  test("listing a worker that joined by other means opens no connection and declares nothing", thorough, async () => {
    await on(w4, await on(controlPlane, "kubeadm token create --print-join-command"));
    await waitUntil("w4 to register", async () => (await names("nodes")).includes("w4"));
    await kubectl("wait node/w4 --for condition=Ready --timeout 90s");
    const logins = await loginsOn(w4);
    succeeded(await up(workers({ w4: undefined })));
    await expectNoChanges(workers({ w4: {} }));
    expect(await loginsOn(w4)).toEqual(logins);
    expect(succeeded(await inLab(["pulumi", "stack", "--stack", "dev"]))).not.toContain("join-w4");
  });
}
