// Flannel that kubectl has applied. For Calico and Canal, see real-adoption.test.ts.
import { describe, expect, test } from "vitest";
import { kubesprayFlannel, upstreamFlannel } from "../installs/flannel";
import { on } from "../lab/machine";
import { adopts, applyAll, expectUninstalled, importStack, type Scenario, variablesIn } from "./adoption/scenario";
import { w1 } from "./calico/cluster";
import { expectNoChanges, failed, inLab, kubectl, preview, succeeded, thorough, up, useLab } from "./harness";

function flannel(objects: object[], daemonSet: string): Scenario {
  return {
    daemonSet,
    install: async () => {
      await applyAll(objects);
      await kubectl(`set env ${daemonSet} --containers kube-flannel FLANNELD_IPTABLES_RESYNC=7`);
    },
    variables: "kube_network_plugin: flannel\nflannel_backend_type: host-gw",
    imported: { plugin: "flannel", version: "v0.28.4", backend: "vxlan" },
    said: [/host-gw/, /variable FLANNELD_IPTABLES_RESYNC/],
    expectHandSet: async () => {
      expect(await variablesIn(daemonSet, "kube-flannel")).toMatchObject({ FLANNELD_IPTABLES_RESYNC: "7" });
      // Flannel's configuration could hold a key.
      const exported = (flag: string) => inLab(["pulumi", "stack", "export", "--stack", "dev", flag]);
      expect(succeeded(await exported("--show-secrets=true"))).toContain("hairpinMode");
      expect(succeeded(await exported("--show-secrets=false"))).not.toContain("hairpinMode");
    },
    harmful: { interface: "absent0" },
    change: { mtu: 1400 },
    expectChanged: async () => expect(await on(w1, "cat /etc/cni/net.d/10-flannel.conflist")).toContain('"mtu": 1400'),
  };
}

describe("Flannel in Kubespray's shape", () => {
  useLab();
  const state = adopts(flannel(kubesprayFlannel(), "daemonset/kube-flannel --namespace kube-system"), thorough);

  test("its old manifest, applied again, shows as an edit and is put back", thorough, async () => {
    await applyAll(kubesprayFlannel({ flags: ["--v=1"] }));
    await kubectl("rollout status daemonset/kube-flannel --namespace kube-system");
    expect(succeeded(await up(state.stack))).toMatch(/kube-flannel has been edited by kubectl/);
    await expectNoChanges(state.stack);
  });

  test("state: removed takes all that its manifests made", () => expectUninstalled(state.stack, /flannel/));
});

describe("Flannel in upstream's shape", thorough, () => {
  const daemonSet = "daemonset/kube-flannel-ds --namespace kube-flannel";
  useLab();
  const state = adopts(flannel(upstreamFlannel(), daemonSet));

  test("the import of a cluster that Weft has changed gives a stack that changes nothing", async () => {
    succeeded(await up({ ...state.stack, network: { ...state.stack.network, mtu: 1380 } }));
    const { stack } = await importStack();
    expect(stack.network).toMatchObject({ mtu: 1380 });
    await expectNoChanges({ ...state.stack, network: stack.network, kubeProxy: stack.kubeProxy });
  });

  test("one that Helm manages is imported as external, and is not adopted", async () => {
    await kubectl(`label --overwrite ${daemonSet} weft/agent- app.kubernetes.io/managed-by=Helm`);
    const { stack, said } = await importStack();
    expect(stack.network).toEqual({ plugin: "external", daemonSet: "kube-flannel/kube-flannel-ds" });
    expect(said).toContain("Helm manages it");
    expect(failed(await preview(state.stack))).toContain("Helm manages it");
  });
});
