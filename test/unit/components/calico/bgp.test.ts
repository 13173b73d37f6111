import { describe, expect, test } from "vitest";
import {
  afterRun,
  backend,
  bare,
  calico,
  calicoNodeOf,
  calicoOnEtcd,
  type Cluster,
  dualStack,
  specs,
  steps,
  stored,
  tor,
} from "../../support/calico";
import { check, plan } from "../../support/facts";
import { stack } from "../../support/hosts";

describe("BGP", () => {
  const bgp = (settings: object, on = calico) => on({ encapsulation: "none", bgp: settings });
  const reflecting = ({ nodes }: Cluster) =>
    nodes.flatMap(({ name, labels, annotations }) => {
      const values = [labels["weft/route-reflector"], annotations["projectcalico.org/RouteReflectorClusterID"]];
      return values.some(Boolean) ? `${name} ${values.join(" ")}` : [];
    });

  test("runs for a peer, though the pools need none", () => {
    expect(backend(calico({ bgp: { peers: { tor } } }))).toBe("bird");
  });

  test("is ready once the daemon of each family is", () => {
    expect(calicoNodeOf(plan(bgp({}), dualStack())).readinessProbe!.exec!.command!.slice(1)).toEqual([
      "-felix-ready",
      "-bird-ready",
      "-bird6-ready",
    ]);
  });

  test("has the stack's peers, and deletes only those that Weft made", () => {
    const peers = { tor, six: { address: "2001:DB8::FE", port: 1179, asNumber: "7", nodes: "rack=a" } };
    const old = { peerIP: "192.0.2.253", asNumber: 1, keepOriginalNextHop: true };
    const cluster = afterRun(bgp({ peers }), bare({ objects: [stored("BGPPeer", "tor", old)] }));
    expect(specs(cluster, "bgppeers")).toEqual({
      tor: { ...old, peerIP: "192.0.2.254", asNumber: 64513 },
      six: { peerIP: "[2001:db8::fe]:1179", asNumber: 7, nodeSelector: "rack in {'a'}" },
    });
    expect(specs(afterRun(calico(), cluster), "bgppeers")).toEqual({ tor: old });
  });

  test("gets back the configuration that Weft found", () => {
    const found = { asNumber: 65000, logSeverityScreen: "Debug" };
    const before = bare({ objects: [stored("BGPConfiguration", "default", found)] });
    const cluster = afterRun(bgp({ asNumber: 2, mesh: false }), afterRun(bgp({ asNumber: 1 }), before));
    expect(specs(cluster, "bgpconfigurations").default).toEqual({
      ...found,
      asNumber: 2,
      nodeToNodeMeshEnabled: false,
    });
    expect(specs(afterRun(calico(), cluster), "bgpconfigurations").default).toEqual(found);
  });

  test("has its route reflectors before the mesh goes, and the mesh again without them", () => {
    const [args, meshed] = [bgp({ routeReflectors: ["cp1", "w1"] }), afterRun(bgp({}))];
    expect(check(args, meshed).notices).toMatch(
      /new BGPPeer weft-route-reflectors.*route reflector cp1.*route reflector w1.*new BGPConfiguration default/,
    );
    const cluster = afterRun(args, meshed);
    expect(reflecting(cluster)).toEqual(["cp1 true 244.0.0.1", "w1 true 244.0.0.1"]);
    expect(specs(cluster, "bgpconfigurations")).toEqual({ default: { nodeToNodeMeshEnabled: false } });
    const without = afterRun(bgp({}), cluster);
    expect([reflecting(without), specs(without, "bgppeers"), specs(without, "bgpconfigurations")]).toEqual([
      [],
      {},
      { default: {} },
    ]);
  });

  test("finds a route reflector in etcd under its older name", () => {
    const nodeOf = (name: string, nodeName: string) => stored("Node", name, { orchRefs: [{ nodeName }] }, true);
    const args = bgp({ routeReflectors: "w1" }, calicoOnEtcd);
    const cluster = afterRun(args, bare({ inEtcd: [nodeOf("other", "w10"), nodeOf("legacy", "w1")] }));
    const { legacy, other } = specs(cluster, "nodes");
    expect([legacy.bgp, other.bgp, steps(args, cluster)]).toEqual([
      { routeReflectorClusterID: "244.0.0.1" },
      undefined,
      [],
    ]);
  });

  test.each([
    ["node-role.kubernetes.io/control-plane", "all nodes lose their routes while cp1 is down"],
    ["rack=z", "selects no node"],
  ])("warns of the route reflectors %s", (routeReflectors, words) => {
    expect(check(bgp({ routeReflectors }), bare()).notices).toContain(words);
  });

  test("keeps the mesh while no node is a route reflector", () => {
    expect(specs(afterRun(bgp({ routeReflectors: "rack=z" })), "bgpconfigurations")).toEqual({});
  });

  test("refuses a route reflector that is no node, and waits for one that joins", () => {
    const [args, cluster] = [bgp({ routeReflectors: ["w1", "w9"] }), afterRun(bgp({}))];
    expect(check(args, cluster).problems).toMatchObject([{ path: "weft:network.bgp.routeReflectors", value: "w9" }]);
    const { before, after } = plan({ ...args, ...stack({ w9: {} }) }, cluster).plugin.globals;
    expect([before, after?.globals[0]?.name]).toEqual([undefined, "BGP settings"]);
  });
});
