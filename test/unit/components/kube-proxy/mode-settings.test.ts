import { describe, expect, test } from "vitest";
import { parse, stringify } from "yaml";
import { afterInstall, check, daemonSet, facts, foreignKubeProxy, plan } from "../../support/facts";

type Cluster = ReturnType<typeof facts>;

const stackOf = (kubeProxy: object) => ({ kubeProxy, rollout: { drain: true } });
const after = (kubeProxy: object, cluster: Cluster) => afterInstall(plan(stackOf(kubeProxy), cluster), cluster);
const agentOf = (kubeProxy: object, cluster: Cluster) => plan(stackOf(kubeProxy), cluster).kubeProxy!.agent;
const configOf = (kubeProxy: object, cluster: Cluster) =>
  parse((agentOf(kubeProxy, cluster).objects.config as any).data["config.conf"]);
const adopted = (config: object) => after({}, facts(foreignKubeProxy(stringify(config))));

/** kubeadm writes out every field of every mode. */
const unset = { masqueradeAll: false, masqueradeBit: null, syncPeriod: "0s", minSyncPeriod: "0s" };
const tuned = {
  mode: "ipvs",
  nodePortAddresses: [],
  iptables: { ...unset, masqueradeAll: true, masqueradeBit: 12, syncPeriod: "30s" },
  ipvs: { syncPeriod: "1m0s", minSyncPeriod: "5s" },
  nftables: unset,
};

describe("a change of mode keeps", () => {
  test("an adopted config's masquerading, sync periods and NodePort addresses, and says so", () => {
    expect(configOf({ mode: "nftables" }, adopted(tuned))).toMatchObject({
      nftables: { masqueradeAll: true, masqueradeBit: 12, syncPeriod: "1m0s", minSyncPeriod: "5s" },
      nodePortAddresses: ["0.0.0.0/0"],
    });
    const { notices } = check(stackOf({ mode: "nftables" }), adopted(tuned));
    expect(notices).toMatch(/kube-proxy: mode ipvs → nftables;.* it gets nftables.masqueradeAll true/);
    expect(configOf({ mode: "iptables" }, adopted(tuned))).toEqual({
      ...tuned,
      mode: "iptables",
      iptables: { ...tuned.iptables, syncPeriod: "1m0s", minSyncPeriod: "5s" },
    });
  });

  test("the stack's settings for the earlier mode, unless it has some for the new one", () => {
    const config = { iptables: { masqueradeAll: true, syncPeriod: "9s" }, nodePortAddresses: ["192.0.2.0/24"] };
    const changed = { mode: "nftables", config: { ...config, nftables: { masqueradeAll: false } } };
    expect(configOf(changed, after({ config }, facts()))).toMatchObject({
      nftables: { masqueradeAll: false, syncPeriod: "9s" },
      nodePortAddresses: ["192.0.2.0/24"],
    });
  });

  test("NodePorts on the primary address alone, where nftables mode had them there", () => {
    expect(configOf({ mode: "iptables" }, after({ mode: "nftables" }, facts())).nodePortAddresses).toEqual(["primary"]);
  });

  test("the flags of a kube-proxy that has no config file", () => {
    const command = ["kube-proxy", "--proxy-mode=ipvs", "--ipvs-sync-period", "9s"];
    const cluster = after({}, facts({ daemonSets: [daemonSet("kube-system", "kube-proxy", { command })] }));
    const [container] = agentOf({ mode: "nftables" }, cluster).daemonSet.spec!.template.spec!.containers;
    expect([container!.command, container!.args].flat()).toEqual(
      expect.arrayContaining(["--iptables-sync-period=9s", "--nodeport-addresses=0.0.0.0/0"]),
    );
  });
});

describe("what has been carried over", () => {
  test("stays in later runs and further changes, and goes with a return to the first mode", () => {
    const before = adopted(tuned);
    const changed = after({ mode: "nftables" }, before);
    expect(plan(stackOf({ mode: "nftables" }), changed).kubeProxy!.waves).toEqual([undefined, undefined]);
    expect(configOf({ mode: "iptables" }, changed)).toEqual(configOf({ mode: "iptables" }, before));
    expect(agentOf({ mode: "ipvs" }, changed).daemonSet).toEqual(agentOf({}, before).daemonSet);
  });

  test("is not added to a kube-proxy that is in its mode already", () => {
    const kubeProxy = { mode: "nftables", config: { iptables: { masqueradeAll: true } } };
    const config = configOf(kubeProxy, after(kubeProxy, facts()));
    expect([config.nftables, config.nodePortAddresses]).toEqual([undefined, undefined]);
  });
});

describe("an empty mode", () => {
  test("is warned of at the adoption, unless the stack names a mode", () => {
    const warns = (kubeProxy: object) =>
      check({ kubeProxy }, facts(foreignKubeProxy())).notices.includes("mode is empty");
    expect([warns({}), warns({ mode: "iptables" })]).toEqual([true, false]);
  });

  test.each([
    ["v1.39.0", ""],
    ["v1.40.0", "iptables"],
  ])("becomes, with %s, %j", (version, mode) => {
    const cluster = adopted({ mode: "" });
    const nodes = cluster.nodes.map((node) => ({ ...node, kubeletVersion: version }));
    expect(configOf({ version }, { ...cluster, version, nodes }).mode).toBe(mode);
  });
});

test("every preview in ipvs mode warns of that mode's end", () => {
  const warns = (mode: string) => check(stackOf({ mode }), adopted(tuned)).notices.includes("off by default in 1.40");
  expect([warns("ipvs"), warns("nftables")]).toEqual([true, false]);
});
