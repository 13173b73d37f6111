// A migration to Cilium that meets broken nodes and changing workers, and is then given up.
import { beforeAll, describe, expect, test } from "vitest";
import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { useCiliumLab } from "./cilium/cluster";
import { devSettings, expectNoChanges, failed, get, names, preview, succeeded, thorough, up } from "./harness";
import { withoutLoss } from "./migration/load";
import { cilium, flannel, migrating, only, tracesOn } from "./migration/stacks";
import { expectAllPaths, startWorkload } from "./migration/workload";
import { nodes, w1, w2, w3 } from "./rollout/agents";

describe("a migration that goes wrong", thorough, () => {
  const { stack, expectMoved } = migrating(flannel, cilium, { policies: "byPort" });
  const impatient = { rollout: { probe: { timeout: "10s" }, nodeTimeout: "90s" } };
  const sides = async () =>
    Object.fromEntries(
      (await get("nodes")).items.map(({ metadata }: any) => [metadata.name, metadata.labels["weft/network"]]),
    );

  useCiliumLab("--workers", "3");
  beforeAll(async () => {
    succeeded(await up(only(flannel)));
    await startWorkload();
  });

  test("a firewall that blocks the new tunnel is found before any pod moves", async () => {
    const rule = "INPUT -p udp --dport 8473 -j DROP";
    await on(w2, `iptables -I ${rule}`);
    const output = failed(await up(stack(1, {}, impatient)));
    expect(output).toMatch(/cilium does not carry traffic.*w2:.*cannot reach.*UDP port 8473/s);
    expect(Object.values(await sides())).toEqual([undefined, undefined, undefined]);
    await on(w2, `iptables -D ${rule}`);
    expect(failed(await preview(only(flannel)))).toContain("the stack no longer has this section");
  });

  test("a node whose pods get no network goes back by itself", async () => {
    await on(w1, "mv /opt/cni/bin/cilium-cni /opt/cilium-cni");
    const output = await withoutLoss("a failed move", ["cp1", "w2"], async () =>
      failed(await up(stack(1, {}, { rollout: { nodeTimeout: "30s" } }))),
    );
    expect(output).toMatch(/The move to cilium failed.*Back on flannel, where traffic flows: w1/s);
    await expectMoved();
    await expectAllPaths();
    await on(w1, "mv /opt/cilium-cni /opt/cni/bin/cilium-cni");
  });

  test("a node that loses a path goes back by itself", async () => {
    const rule = "FORWARD -s 10.245.0.0/16 -d 10.244.0.0/16 -p udp -j DROP";
    await on(w1, `iptables -I ${rule}`);
    expect(failed(await up(stack(1, {}, impatient)))).toMatch(/over UDP.*Back on flannel, where traffic flows: w1/s);
    await expectMoved();
    await on(w1, `iptables -D ${rule}`);
  });

  test("a wave that fails a check of the user's goes back", async () => {
    const command = "kubectl get node w1 --show-labels | grep -q weft/network=flannel";
    const rollout = { checks: [{ name: "picky", command, timeout: "2s" }] };
    const output = failed(await up(stack(1, {}, { rollout })));
    expect(output).toMatch(/The wave failed on cilium.*picky.*Back on flannel, where traffic flows: w1/s);
    await expectMoved();
  });

  test("a wave that loses a path during its soak goes back", async () => {
    const rule = "FORWARD -s 10.245.0.0/16 -d 10.244.0.0/16 -p udp -j DROP";
    const running = up(stack(1, {}, { rollout: { ...impatient.rollout, soak: "5s" } }));
    await waitUntil("w1 to pass", async () => (await sides()).w1 === "cilium", 240);
    await on(w1, `iptables -I ${rule}`);
    expect(failed(await running)).toMatch(/The wave failed on cilium.*over UDP.*Back on flannel, where traffic flows/s);
    await expectMoved();
    await on(w1, `iptables -D ${rule}`);
  });

  test("workers join and leave, and no other node moves", async () => {
    const hosts = { ...devSettings.hosts, w3: { address: w3.address } };
    succeeded(await up(stack(["w3"], {}, { hosts })));
    succeeded(await up(stack("25%", {}, { hosts })));
    expect(await sides()).toEqual({ cp1: "flannel", w1: "flannel", w2: "flannel", w3: "cilium" });
    const without = { hosts: { ...hosts, w3: { ...hosts.w3, state: "removed" } } };
    succeeded(await up(stack("25%", {}, without)));
    await expectNoChanges(stack("25%", {}, without));
    await expectMoved();
    expect(await tracesOn(w3, "cilium|flannel|weft-migration")).toBe("");
  });

  test("giving it up removes Cilium under traffic", async () => {
    const removed = stack(0, { state: "removed" });
    await withoutLoss("giving up", ["w1", "w2"], async () => succeeded(await up(removed)));
    for (const node of nodes) expect(await tracesOn(node, "cilium|weft-migration|10\\.245\\.")).toBe("");
    expect(await names("daemonsets --all-namespaces")).toEqual(["peer", "stranger", "kube-flannel-ds", "kube-proxy"]);
    await expectAllPaths();
    await expectNoChanges(removed);
    succeeded(await up(only(flannel)));
  });
});
