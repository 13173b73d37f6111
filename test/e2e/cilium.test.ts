import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { ciliumImages } from "../lab/build/cilium";
import { load } from "../lab/lifecycle";
import { on } from "../lab/machine";
import { waitUntil } from "../lab/process";
import { versions } from "../lab/versions";
import { artifactsOn, expectBetweenPods, useCiliumLab, withCilium } from "./cilium/cluster";
import { harmfulChanges } from "./cilium/harmful";
import { createHubbleSecret, flowsAt } from "./cilium/hubble";
import { replacement } from "./cilium/replacement";
import { machineSettings } from "./cilium/shared-kernel";
import { allPaths, expectWorking, startWorkload } from "./gate/paths";
import {
  devSettings,
  expectNoChanges,
  get,
  kubectl,
  leftovers,
  names,
  stackFile,
  succeeded,
  thorough,
  up,
} from "./harness";
import { weft } from "./looking/weft";
import { cp1, images, nodes, onAll, w1, w2 } from "./rollout/agents";
import { lossesDuring, startClients } from "./rollout/clients";
import { inTurn } from "./rotation";

let ofMachine: string[];
beforeAll(() => void (ofMachine = machineSettings()));

describe("Cilium", inTurn("Cilium"), () => {
  useCiliumLab();
  beforeAll(async () => {
    expect(succeeded(await up(withCilium()))).toContain("traffic flows on cp1, w1, w2");
    await startWorkload();
  });

  test("the install carries every path, and its preview is empty", async () => {
    await Promise.all(allPaths.map((path) => expectWorking(path)));
    await expectNoChanges(withCilium());
    expect(await leftovers()).toEqual([]);
  });

  test("`weft check`, `weft status` and Cilium's own tool agree", thorough, async () => {
    expect(await weft("healthy", "check")).toMatch(/3 nodes, Cilium.*Also passed: .*hostPort.*policy/s);
    expect(await weft("healthy", "status")).toContain("cilium: DaemonSet kube-system/cilium");
    expect(await weft("healthy", `images --config-file ${stackFile(withCilium())}`)).toMatch(
      /cilium\/cilium:.*operator-generic:/s,
    );
    const status = await kubectl("exec --namespace kube-system daemonset/cilium -- cilium-dbg status");
    expect(status).toMatch(/^Cilium: +Ok.*^Hubble: +Ok/ms);
  });

  describe("harmful changes", harmfulChanges);
  describe("replacing kube-proxy", replacement);

  test("the machine's own kernel settings and root cgroup are as they were", () => {
    expect(machineSettings()).toEqual(ofMachine);
  });
});

describe("Cilium's life on a cluster", thorough, () => {
  const { cp1: control, w1: first, w2: second } = devSettings.hosts;
  const withoutW2 = { hosts: { cp1: control, w1: first, w2: { ...second, state: "removed" } } };
  const older = ciliumImages(versions.olderCilium);

  beforeAll(() => older.ensure(), 40 * 60_000);
  useCiliumLab();

  test("an upgrade by one line loses no connection", async () => {
    await load(nodes, [join(older.directory, "images.tar")]);
    succeeded(await up(withCilium({ version: versions.olderCilium })));
    await startClients();
    const upgrade = async () => succeeded(await up(withCilium({ version: versions.cilium })));
    expect(await lossesDuring(`Cilium ${versions.olderCilium} → ${versions.cilium}`, upgrade)).toBe(0);
    expect(await images("cilium")).toEqual(onAll(expect.stringContaining(versions.cilium)));
    await expectNoChanges(withCilium());
    await kubectl("delete pods,services --selector traffic");
  });

  test("a worker leaves with its CiliumNode, and keeps nothing of Cilium", async () => {
    expect(await artifactsOn(w2)).toMatch(/05-cilium.conflist.*bpf\/cilium.*cilium_vxlan.*CILIUM_/s);
    succeeded(await up(withCilium({}, withoutW2)));
    await waitUntil("its CiliumNode to go", async () => !(await names("ciliumnodes")).includes("w2"));
    expect(await artifactsOn(w2)).toBe("");
  });

  test("an uninstall leaves no link, chain, pinned program or CNI file", async () => {
    succeeded(await up(withCilium({ state: "removed" }, withoutW2)));
    expect(await Promise.all([cp1, w1].map(artifactsOn))).toEqual(["", ""]);
    const kinds = "daemonsets,deployments,configmaps,serviceaccounts,clusterroles,clusterrolebindings";
    expect((await names(`${kinds} --all-namespaces`)).filter((name) => name.includes("cilium"))).toEqual([]);
    expect(await names("ciliumnodes,ciliumidentities,ciliumendpoints --all-namespaces")).toEqual([]);
    expect(machineSettings()).toEqual(ofMachine);
  });
});

describe("Cilium with native routing, the Nodes' blocks and dual-stack", thorough, () => {
  const native = { encapsulation: "none", ipam: "kubernetes", kubeProxyReplacement: true };
  const withoutProxy = { kubeProxy: { mode: "none" } };

  useCiliumLab("--dual-stack");

  test("carries both IP versions with no tunnel, and replaces kube-proxy from the start", async () => {
    const stack = withCilium(native, withoutProxy);
    expect(succeeded(await up(stack))).toContain("traffic flows on cp1, w1, w2");
    await expectBetweenPods(2);
    const [ipv4, ipv6] = (await get("node w2")).spec.podCIDRs;
    const routes = await on(w1, "ip -4 route; ip -6 route; ip -o link");
    expect(routes).toContain(`${ipv4} via ${w2.address} dev eth0`);
    expect(routes).toContain(`${ipv6} via ${w2.address6} dev eth0`);
    expect(routes).not.toContain("cilium_vxlan");
    expect(await names("daemonsets --all-namespaces")).toEqual(["cilium"]);
    await expectNoChanges(stack);
  });

  test("moves to the local balancer, and serves Hubble's flows to a client with a certificate", async () => {
    await createHubbleSecret("hubble");
    const cluster = { ...devSettings.cluster, apiEndpoint: "local" };
    const stack = withCilium({ ...native, hubbleSecret: "hubble" }, { ...withoutProxy, cluster });
    succeeded(await up(stack));
    expect(await on(w1, "ss --tcp --numeric --processes dst 127.0.0.1:6443")).toContain("cilium-agent");
    const { clusterIP } = (await get("service hubble-peer --namespace kube-system")).spec;
    expect(await flowsAt(`${clusterIP}:443`)).toContain("reserved:");
    await expect(flowsAt(`${w1.address}:4244`, { isAnonymous: true })).rejects.toThrow(/curl: \((16|35|55|56)\)/);
    await expectNoChanges(stack);
  });
});
