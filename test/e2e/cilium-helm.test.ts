// Adopting a release of upstream's chart. It needs `helm` on the PATH, and the chart in $WEFT_CILIUM_MANIFESTS.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { versions } from "../lab/versions";
import { importStack, type Stack } from "./adoption/scenario";
import { acceptingLoss, artifactsOn, useCiliumLab } from "./cilium/cluster";
import { machineSettings } from "./cilium/shared-kernel";
import { expectWorking, startWorkload } from "./gate/paths";
import {
  devSettings,
  expectNoChanges,
  failed,
  get,
  inLab,
  kubectl,
  leftovers,
  names,
  podIdentities,
  preview,
  scratchFile,
  succeeded,
  up,
} from "./harness";
import { withoutLoss } from "./migration/load";
import { cilium, flannel, migrating, only, tracesOn } from "./migration/stacks";
import { expectAllPaths, startWorkload as startShop } from "./migration/workload";
import { cp1, nodes, uids, w1, w2 } from "./rollout/agents";
import { lossesDuring, startClients, stopClients } from "./rollout/clients";

const folder = process.env.WEFT_CILIUM_MANIFESTS;
const line = versions.cilium.replace(/^v|\d+$/g, "");
const chart = folder && readdirSync(folder).find((name) => name.startsWith(`cilium-${line}`) && name.endsWith(".tgz"));

const image = { tag: versions.cilium, useDigest: false };
const capabilities = "CHOWN KILL NET_ADMIN NET_RAW IPC_LOCK SYS_ADMIN DAC_OVERRIDE FOWNER SETGID SETUID".split(" ");

/** The chart's defaults, but for what the lab lacks: Envoy's image, SYS_RESOURCE, and a kernel of a node's own. */
const values = {
  image,
  operator: { image },
  envoy: { image: { pullPolicy: "Never" } },
  securityContext: { capabilities: { ciliumAgent: capabilities, cleanCiliumState: ["NET_ADMIN", "SYS_ADMIN"] } },
  sysctlfix: { enabled: false },
  ipam: { operator: { clusterPoolIPv4PodCIDRList: ["10.244.0.0/16"] } },
};

const helm = (...args: string[]) => inLab(["helm", ...args, "--namespace", "kube-system"]);
const helmInstall = (more: object = {}) =>
  helm(
    "upgrade",
    "--install",
    "cilium",
    join(folder!, chart!),
    "--values",
    scratchFile(JSON.stringify({ ...values, ...more })),
  );

async function joinAndInstall(more: object = {}) {
  for (const node of [w1, w2]) await on(node, await on(cp1, "kubeadm token create --print-join-command"));
  succeeded(await helmInstall(more));
  await kubectl("rollout status daemonset/cilium --namespace kube-system --timeout 240s");
  await kubectl("rollout status deployment/coredns --namespace kube-system --timeout 240s");
}

const inSystem = (what: string) => get(`${what} --namespace kube-system`);
const template = async () => (await inSystem("daemonset cilium")).spec.template;
const versionsOfUnmanaged = async () =>
  (await inSystem("daemonset/cilium-envoy configmap/cilium-config service/hubble-peer")).items.map(
    ({ metadata }: any) => metadata.generation ?? metadata.resourceVersion,
  );
const runningConfig = async (key: string) =>
  Promise.all(
    (await names("pods --namespace kube-system --selector k8s-app=cilium")).map((pod) =>
      kubectl(`exec --namespace kube-system ${pod} -- cat /tmp/cilium/config-map/${key}`),
    ),
  );

describe.skipIf(!chart)("a Helm release of Cilium", () => {
  let stack: Stack, adopted: object, unmanaged: unknown[], ofMachine: string[];
  const changed = (settings: object, sections: object = {}): Stack => ({
    ...stack,
    network: { ...stack.network, ...settings },
    ...sections,
  });

  useCiliumLab();
  beforeAll(async () => {
    ofMachine = machineSettings();
    await joinAndInstall();
    [adopted, unmanaged] = [await template(), await versionsOfUnmanaged()];
  });

  test("is adopted only by name", async () => {
    const unasked = await importStack();
    expect([unasked.stack.network.plugin, unasked.said]).toEqual([
      "external",
      expect.stringContaining("--helm-release"),
    ]);
    expect(failed(await preview({ ...unasked.stack, network: { plugin: "cilium" } }))).toContain("helmRelease");
    ({ stack } = await importStack("--helm-release", "cilium"));
    expect(stack.network).toMatchObject({ plugin: "cilium", helmRelease: "cilium", version: versions.cilium });
  });

  test("is adopted with the same pods, and the next preview is empty", async () => {
    const pods = await podIdentities();
    expect(succeeded(await up(stack))).toMatch(
      /cilium: adopted as it runs; nothing restarts[^]*traffic flows on cp1, w1, w2/,
    );
    await expectNoChanges(stack);
    await waitUntil("the probe's pods to go", async () => (await leftovers()).length === 0);
    expect([await podIdentities(), await template()]).toEqual([pods, adopted]);
  });

  test("Helm can neither undo nor delete it, and its values can be had back", async () => {
    expect(failed(await helm("uninstall", "cilium"))).toContain("not found");
    expect(failed(await helmInstall())).toContain("invalid ownership metadata");
    await kubectl("label secrets --namespace kube-system --selector owner=weft,name=cilium owner=helm --overwrite");
    expect(succeeded(await helm("get", "values", "cilium"))).toContain("sysctlfix");
    succeeded(await up(stack));
    expect(failed(await helm("get", "values", "cilium"))).toContain("not found");
    expect(succeeded(await preview(stack))).not.toContain("Helm");
    expect((await inSystem("daemonset cilium")).spec).toMatchObject({
      template: adopted,
      updateStrategy: { type: "OnDelete" },
    });
  });

  test("a first change that does harm is rolled back to the adopted template", async () => {
    await startWorkload();
    const before = await uids("cilium");
    const output = failed(
      await up(changed({ config: { "enable-policy": "always" } }, { rollout: { probe: { timeout: "30s" } } })),
    );
    expect(output).toMatch(/Restored the earlier cilium.* on w1: traffic flows/);
    expect([await template(), await uids("cilium")]).toEqual([adopted, { ...before, w1: expect.anything() }]);
    await expectWorking("pod to an older pod");
    succeeded(await up(stack));
    await expectNoChanges(stack);
  });

  test("a change reaches every agent, keeps the chart's other keys, and loses no connection", async () => {
    await startClients();
    stack = changed({ config: { "monitor-aggregation": "maximum" } });
    expect(await lossesDuring("a change to an adopted Cilium", async () => succeeded(await up(stack)))).toBe(0);
    await stopClients();
    expect(await runningConfig("monitor-aggregation")).toEqual(nodes.map(() => "maximum"));
    expect(await runningConfig("external-envoy-proxy")).toEqual(nodes.map(() => "true"));
    await expectNoChanges(stack);
  });

  test("it replaces kube-proxy", async () => {
    stack = changed({ kubeProxyReplacement: true }, { kubeProxy: { mode: "none" } });
    succeeded(await up(await acceptingLoss(stack)));
    expect(await names("daemonsets --all-namespaces")).toEqual(["cilium", "cilium-envoy"]);
    await expectWorking("outside to a NodePort");
    await expectWorking("host to a Service");
    expect(await versionsOfUnmanaged()).toEqual(unmanaged);
  });

  test("an uninstall clears the nodes, and leaves Envoy", async () => {
    succeeded(await up(changed({ state: "removed" })));
    expect(await names("daemonsets,deployments --all-namespaces")).toEqual(["cilium-envoy", "coredns"]);
    expect(await artifactsOn(w1)).not.toMatch(/conflist|bpf\/cilium|cilium_|CILIUM_/);
    expect(machineSettings()).toEqual(ofMachine);
  });
});

describe.skipIf(!chart)("a migration from a Helm release", () => {
  useCiliumLab();

  test("moves every node to Flannel, and removes Cilium", { timeout: 15 * 60_000 }, async () => {
    // By default the chart gives no host ports.
    await joinAndInstall({
      cni: { chainingMode: "portmap" },
      ipam: { operator: { clusterPoolIPv4PodCIDRList: [cilium.podCidr] } },
    });
    const old = { ...cilium, settings: (await importStack("--helm-release", "cilium")).stack.network };
    const { stack, expectMoved } = migrating(old, flannel, { policies: "open", dropPolicies: true });
    const pace = { rollout: { waves: ["100%"], maxUnavailable: "100%" } };
    // The release's range is not the control plane's, which is all that weft:cluster can name.
    const { cluster } = devSettings;
    succeeded(await up({ ...only(old), cluster }));
    await startShop();
    await withoutLoss("Flannel's install, and w1 moves", ["cp1", "w2"], async () =>
      succeeded(await up(stack(1, {}, { cluster }))),
    );
    await expectMoved("w1");
    await expectAllPaths();
    succeeded(await up(stack("100%", {}, { ...pace, cluster })));
    succeeded(await up({ ...only(flannel), ...pace }));
    expect(await tracesOn(w1, "cilium_|lxc|weft-migration|10\\.245\\.")).toBe("");
    await expectAllPaths();
    await expectNoChanges({ ...only(flannel), ...pace });
  });
});
