import { describe, expect, test } from "vitest";
import { migrationRecord } from "../../../../../cluster/state/migration";
import { isMigrationDue } from "../../../../../components/cluster-network/migration/phase";
import { daemonSet, foreignKubeProxy } from "../../../support/facts";
import { after, check, type Cluster, finished, running, toCilium } from "../../../support/migration";

const at = (nodes: unknown) => after(toCilium(nodes), running());
const agentIn = (stack: object, cluster: Cluster, name: string) =>
  check(stack, cluster).plan.agents.find(({ agent }) => agent.name === name)!;
const cniDirOf = ({ agent }: any) =>
  agent.daemonSet.spec.template.spec.volumes.find(({ name }: any) => /^cni(-conf)?$/.test(name)).hostPath.path;
const toFlannel = (more: object = {}) => ({
  ...finished,
  migration: { to: { plugin: "flannel" }, podCidr: "10.244.0.0/16", nodes: 0, ...more },
});

describe("the first run", () => {
  test("installs the new plugin with its own range, a free port and a CNI folder that no runtime reads", () => {
    const cilium = agentIn(toCilium(0), running(), "cilium");
    expect(cilium.agent.settings).toMatchObject({ podCidr: "10.245.0.0/16", port: "8473" });
    expect([cilium.install?.action, cniDirOf(cilium)]).toEqual(["create", "/var/lib/weft/cni/cilium"]);
  });

  test("does not restart Flannel", () => {
    expect(agentIn(toCilium(0), running(), "flannel").waves.filter(Boolean)).toEqual([]);
  });

  test.each([
    [{ podCidr: "10.244.128.0/17" }, "overlaps flannel's range"],
    [{ podCidr: "10.96.0.0/12" }, "overlaps the Service range"],
    [{ podCidr: "192.0.0.0/16" }, "holds the address of cp1"],
    [{ podCidr: "10.245.0.0/23" }, 'weft:migration.podCidr = "10.245.0.0/23"\n  It has 2 blocks'],
    [{ podCidr: ["10.245.0.0/16", "fd00:245::/56"] }, "cilium (vxlan, IPv6)"],
    [{ to: { plugin: "cilium", port: 8472 } }, "flannel has this UDP port"],
    [{ to: { plugin: "cilium", ipam: "kubernetes" } }, "a Node's block cannot change"],
    [{ to: { plugin: "cilium", hubble: false, hubbleSecret: "a" } }, "weft:migration.to.hubbleSecret"],
    [{ to: { plugin: "cilium", encapsulation: "geneve" } }, "flannel (vxlan) → cilium (geneve)"],
    [{ to: { plugin: "cilium", kubeProxyReplacement: true } }, "cilium (vxlan, kubeProxyReplacement)"],
    [{ to: { plugin: "external" } }, "flannel (vxlan) → external"],
    [{ to: { plugin: "flannel" } }, "weft:network has the same plugin"],
  ])("refuses %j", (more, reason) => {
    expect(check(toCilium(0, more), running()).refusal).toContain(reason);
  });

  test("refuses a mode of kube-proxy that has not been tried, and a kube-proxy that would keep the old range", () => {
    expect(check(toCilium(0, {}, { kubeProxy: { mode: "ipvs" } }), running()).refusal).toContain("mode ipvs");
    expect(check(toCilium(0, { to: { plugin: "calico" } }), running()).refusal).toContain("must be given their range");
  });

  test("points Calico's CNI configuration at the kubeconfig beside it", () => {
    const { objects } = agentIn(toCilium(0, { to: { plugin: "calico" } }), running(), "calico").agent;
    expect(JSON.stringify(objects.config)).toContain("/var/lib/weft/cni/calico/calico-kubeconfig");
  });

  test("refuses a plugin that Weft has yet to install, and a third one", () => {
    const cluster = running();
    expect(check(toCilium(0), { ...cluster, daemonSets: [] }).refusal).toContain("yet to install or adopt flannel");
    const daemonSets = [...cluster.daemonSets, daemonSet("kube-system", "weave-net")];
    expect(check(toCilium(0), { ...cluster, daemonSets }).refusal).toContain("Weave Net is already installed");
  });

  test("refuses a move to Flannel while Cilium has the control plane's range", () => {
    const stack = { ...toFlannel(), cluster: {} };
    expect(check(stack, running({ plugin: "cilium" })).refusal).toContain("flannel can use no other range");
  });
});

test("editing the plugin is refused, and points to a migration", () => {
  expect(check({ network: { plugin: "cilium" } }, running()).refusal).toContain("use weft:migration");
});

test.each([
  ["dropping the section", { network: { plugin: "flannel" } }, "the stack no longer has this section"],
  ["finishing early", finished, "still on flannel: cp1, w2, w3, w4"],
  ["giving up early", toCilium(0, { state: "removed" }), "still on cilium: w1"],
  ["another target", toCilium(1, { to: { plugin: "calico" } }), "Set it back to cilium"],
  [
    "another range",
    toCilium(1, { podCidr: "10.246.0.0/16" }),
    "weft:migration.podCidr\n  This changes the running cilium",
  ],
  ["the new range too early", toCilium(1, {}, { cluster: finished.cluster }), "until the run that finishes"],
  ["an uninstall", toCilium(1, {}, { network: { plugin: "flannel", state: "removed" } }), "Finish the migration first"],
])("with one node moved, %s is refused", (_, stack, reason) => {
  expect(check(stack, at(1)).refusal).toContain(reason);
});

describe("finishing", () => {
  test.each([finished, { network: finished.network }])("with %j says that it cannot be undone", (stack) => {
    const { plan, notices, problems } = check(stack, at("100%"));
    expect([problems, plan.migration?.removal?.side, plan.summary.ranges.pods]).toEqual([
      [],
      "from",
      ["10.245.0.0/16"],
    ]);
    expect(notices).toContain("finishing cannot be undone");
  });

  test("refuses the old range", () => {
    expect(check({ ...finished, cluster: { podCidr: "10.244.0.0/16" } }, at("100%")).refusal).toContain(
      "Set it to 10.245",
    );
  });

  test("is not done by a run that stops after its canary", () => {
    const { plan } = check({ ...finished, rollout: { stopAfterWave: 1 } }, at("100%"));
    expect(isMigrationDue(plan.migration)).toBe(false);
    expect(plan.agents.flatMap(({ waves }) => waves.flatMap((wave) => wave?.number ?? []))).toEqual([0]);
  });

  test("keeps the port and the range, also for a stack that names neither", () => {
    const cluster = after(finished, at("100%"));
    const cilium = agentIn({ network: finished.network }, cluster, "cilium");
    expect([cilium.waves.filter(Boolean), cniDirOf(cilium)]).toEqual([[], "/etc/cni/net.d"]);
    expect(cilium.agent.settings).toMatchObject({ podCidr: "10.245.0.0/16", port: "8473" });
    expect(check({ ...finished, cluster: { podCidr: "10.244.0.0/16" } }, cluster).refusal).toContain(
      "uses 10.245.0.0/16",
    );
  });

  test("gives kube-proxy the new range", () => {
    const cluster = at("100%");
    const proxy = foreignKubeProxy("clusterCIDR: 10.244.0.0/16");
    const both = {
      ...cluster,
      daemonSets: [...cluster.daemonSets, ...proxy.daemonSets],
      configMaps: [...cluster.configMaps, ...proxy.configMaps],
    };
    for (const each of [cluster, both]) {
      const { objects } = agentIn({ ...finished, kubeProxy: {} }, each, "kube-proxy").agent;
      expect(JSON.stringify(objects.config)).toContain("clusterCIDR: 10.245.0.0/16");
    }
  });

  test("that has begun cannot be reverted", () => {
    const cluster = at("100%");
    const record = migrationRecord.toConfigMap({ ...migrationRecord.findIn(cluster.configMaps)!, removing: "from" });
    const begun = { ...cluster, configMaps: [...cluster.configMaps, record] };
    expect(check(toCilium(0), begun).refusal).toContain("the removal of flannel has begun");
    expect(check(finished, begun).problems).toEqual([]);
  });
});

test("giving up removes only the new plugin, and the section may then stay or go", () => {
  const removed = toCilium(0, { state: "removed" });
  const { traces, agents } = migrationRecord.findIn(at(0).configMaps)!.removals.to;
  expect([check(removed, at(0)).plan.migration?.removal?.side, agents]).toEqual(["to", ["cilium", "weft-migration"]]);
  expect(traces.join()).not.toMatch(/flannel|10\.244/);
  for (const stack of [removed, { network: removed.network }]) {
    const { plan, problems } = check(stack, after(removed, at(0)));
    expect([problems, isMigrationDue(plan.migration)]).toEqual([[], false]);
  }
});

describe("the way back to Flannel", () => {
  const onCilium = () => after(finished, at("100%"));

  test("needs the control plane's range", () => {
    expect(check(toFlannel({ podCidr: "10.246.0.0/16" }), onCilium()).refusal).toContain("range, 10.244.0.0/16");
  });

  test("hides Flannel's links from Cilium, and never removes the link that switches a node with Cilium", () => {
    expect(agentIn(toFlannel(), onCilium(), "cilium").agent.settings.ignoredLinks).toContain("flannel*");
    const { traces } = migrationRecord.findIn(after(toFlannel(), onCilium()).configMaps)!.removals.from;
    expect(traces.join()).not.toMatch(/conflist.*weft-migration.conflist|10\.244/);
  });
});
