// The first week of someone whose cluster Kubespray has made: its hosts, its plugin, and kube-proxy in ipvs mode on a guest.
import { describe, expect, test } from "vitest";
import { kubesprayFlannel } from "../installs/flannel";
import { on, reboot } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { applyAll, importStack, inventory, type Stack } from "./adoption/scenario";
import { calicoWeek } from "./calico/first-week";
import {
  coreOnly,
  expectNoChanges,
  failed,
  kubectl,
  leftovers,
  names,
  podIdentities,
  preview,
  succeeded,
  up,
  useLab,
} from "./harness";
import { expectServed, lossesDuring, startClient } from "./ipvs/clients";
import { awaitGuestPods, expectOnly, joinAsKubespray, patientJoin, patientRollout, slowly } from "./ipvs/guest";
import { w1, w2 } from "./rollout/agents";

interface Plugin {
  inventoryLine: string;
  install: () => Promise<unknown>;
  withNftables?: (stack: Stack) => Stack;
  expectDataPlane?: typeof calicoWeek.expectDataPlane;
}

const flannel: Plugin = { inventoryLine: "kube_network_plugin: flannel", install: () => applyAll(kubesprayFlannel()) };

describe("a first week with Flannel", { ...slowly, skip: coreOnly }, () => week(flannel));
describe("a first week with real Calico", { ...slowly, skip: coreOnly || !calicoWeek.isAvailable }, () =>
  week(calicoWeek),
);

function week(plugin: Plugin) {
  useLab("--layout", "kubespray", "--vm", "w1", "--proxy-mode", "ipvs");
  let stack: Stack;

  test("the inventory is imported, and the cluster is adopted with no restart", async () => {
    await Promise.all([joinAsKubespray(), plugin.install()]);
    await awaitGuestPods();

    ({ stack } = await importStack(inventory(plugin.inventoryLine)));
    expect(stack).toMatchObject({ cluster: { apiEndpoint: "local" }, kubeProxy: { mode: "ipvs" } });
    stack = { ...stack, join: { ...stack.join, ...patientJoin }, rollout: patientRollout };
    const pods = await podIdentities();
    expect(succeeded(await up(stack))).toContain("traffic flows on cp1, w1");
    await waitUntil("the probe's pods to go", async () => (await leftovers()).length === 0);
    expect(await podIdentities()).toEqual(pods);
    await expectNoChanges(stack);
  });

  test("a worker is added", async () => {
    stack.hosts.w2 = { address: w2.address };
    expect(succeeded(await up(stack))).toMatch(/traffic flows on .*w2/);
  });

  test("kube-proxy goes from ipvs to nftables under a client's load, once the stack has chosen to drain", async () => {
    await startClient();
    await plugin.expectDataPlane?.("iptables", [w1, w2]);
    stack = plugin.withNftables?.(stack) ?? stack;
    stack.kubeProxy.mode = "nftables";
    expect(failed(await preview(stack))).toContain("weft:rollout.drain");
    stack.rollout = { ...stack.rollout, drain: true };
    await lossesDuring("ipvs → nftables", async () => succeeded(await up(stack)));
    await expectOnly("nftables");
    await plugin.expectDataPlane?.("nftables", [w1, w2]);
    await expectNoChanges(stack);
  });

  test("a bad change is rolled back", async () => {
    const kubeProxy = { ...stack.kubeProxy, config: { nodePortAddresses: ["192.0.2.0/24"] } };
    const output = failed(await up({ ...stack, kubeProxy, rollout: { ...stack.rollout, probe: { timeout: "60s" } } }));
    expect(output).toMatch(/cannot reach a NodePort on w1[^]*Restored the earlier kube-proxy on w1: traffic flows/);
    await expectServed();
    expect(await kubectl("get nodes")).not.toContain("SchedulingDisabled");
  });

  test("the guest comes back after a power cut", async () => {
    await on(w1, "sync");
    await reboot(w1);
    await expectServed();
    await expectOnly("nftables");
  });

  test("a worker is removed", async () => {
    stack.hosts.w2.state = "removed";
    succeeded(await up(stack));
    expect([await names("nodes"), await leftovers()]).toEqual([["cp1", "w1"], []]);
    await expectNoChanges(stack);
  });
}
