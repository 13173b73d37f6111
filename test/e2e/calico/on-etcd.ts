// What differs when a real Calico keeps its data in etcd.
import { expect, test } from "vitest";
import { on } from "../../lab/machine";
import { devSettings, expectNoChanges, impatient, succeeded, up } from "../harness";
import { etcdctl, w1, w2 } from "./cluster";

const stored = async (path: string) =>
  JSON.parse(await etcdctl(`get --print-value-only /calico/resources/v3/projectcalico.org/${path}`));

export function onEtcd(installed: Record<string, any>) {
  const stack = {
    ...installed,
    network: { ...installed.network, encapsulation: "none", bgp: { routeReflectors: ["cp1"] } },
    rollout: { ...impatient, waves: "100%", maxUnavailable: 3 },
  };

  test("its pool and its BGP settings are changed there", async () => {
    expect(succeeded(await up(stack))).toContain("traffic is no worse on cp1, w1, w2");
    expect((await stored("ippools/default-ipv4-ippool")).spec.vxlanMode).toBe("Never");
    expect((await stored("nodes/cp1")).spec.bgp.routeReflectorClusterID).toBe("244.0.0.1");
    expect(await on(w1, "ip route show proto bird")).toContain(`via ${w2.address}`);
    await expectNoChanges(stack);
  });

  test("a worker that is removed keeps nothing of it", async () => {
    const listArtifacts = `ls -d /var/lib/calico /etc/cni/net.d/* /opt/cni/bin/calico* 2>/dev/null
      { iptables-save; ipset list -name; ip -brief link; } | grep cali; ip route show root 10.244.0.0/16`;
    expect(await on(w2, listArtifacts)).toMatch(/10-calico.conflist[^]*cali-FORWARD/);
    succeeded(await up({ ...stack, hosts: { ...devSettings.hosts, w2: { address: w2.address, state: "removed" } } }));
    expect(await on(w2, listArtifacts)).toBe("");
  });
}
