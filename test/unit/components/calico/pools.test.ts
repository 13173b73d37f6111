import { describe, expect, test } from "vitest";
import {
  afterRun,
  backend,
  bare,
  blue,
  calico,
  calicoOnEtcd,
  cniConfigOf,
  down,
  dualStack,
  green,
  specs,
  steps,
  stepsOf,
  stored,
} from "../../support/calico";
import { check, plan } from "../../support/facts";

describe("pools", () => {
  const pools = (args: object, cluster = bare()) => specs(afterRun(args, cluster), "ippools");
  const theirs = { cidr: "10.244.0.0/16", ipipMode: "CrossSubnet", blockSize: 24, disableBGPExport: true };
  const withTheirs = (spec: object = {}) => bare({ objects: [stored("IPPool", "theirs", { ...theirs, ...spec })] });

  test("are by default one for each pod range", () => {
    const common = { vxlanMode: "Always", ipipMode: "Never", natOutgoing: true, nodeSelector: "all()" };
    expect(pools(calico(), dualStack())).toEqual({
      "default-ipv4-ippool": { ...common, cidr: "10.244.0.0/16", blockSize: 26 },
      "default-ipv6-ippool": { ...common, cidr: "fd00:244::/56", blockSize: 122 },
    });
  });

  test.each([
    ["vxlan", "Always", "Never", "vxlan", /needs UDP port 4789 open between all nodes$/],
    ["vxlan-cross-subnet", "CrossSubnet", "Never", "vxlan", /UDP port 4789 open.*forwards pods' addresses/],
    ["ipip", "Never", "Always", "bird", /IP protocol 4 and TCP port 179 open between all nodes$/],
    ["ipip-cross-subnet", "Never", "CrossSubnet", "bird", /IP protocol 4.*forwards pods' addresses/],
    ["none", "Never", "Never", "bird", /needs TCP port 179.*forwards pods' addresses/],
  ])("with %s", (encapsulation, vxlanMode, ipipMode, daemon, transport) => {
    const args = calico({ encapsulation });
    expect(pools(args)).toMatchObject({ "default-ipv4-ippool": { vxlanMode, ipipMode } });
    expect(backend(args)).toBe(daemon);
    expect(plan(args, bare()).plugin.agent.transport).toMatch(transport);
  });

  test("take the stack's defaults where they suit, and their own settings first", () => {
    const listed = {
      blue: { ...blue, nodes: "rack in (a, b), !spare, zone!=x" },
      green: { ...green, encapsulation: "vxlan", blockSize: 28, natOutgoing: false },
      six: { cidr: "2001:db8:1::/56" },
    };
    expect(pools(calico({ encapsulation: "ipip", blockSize: 24, pools: listed }), dualStack())).toMatchObject({
      blue: {
        ipipMode: "Always",
        blockSize: 24,
        nodeSelector: "rack in {'a', 'b'} && !has(spare) && zone not in {'x'}",
      },
      green: { ipipMode: "Never", vxlanMode: "Always", blockSize: 28, natOutgoing: false },
      six: { ipipMode: "Never", vxlanMode: "Never", blockSize: 122, natOutgoing: false },
    });
  });

  test.each<[object, string, string]>([
    [{ blue, wide: { cidr: "10.244.0.0/16" } }, ".wide.cidr", "overlaps pool blue"],
    [{ a: { cidr: "10.96.0.0/12" } }, ".a.cidr", "overlaps the Service range"],
    [{ a: { cidr: "192.0.2.0/24" } }, ".a.cidr", "overlaps the address of cp1"],
    [{ a: { cidr: "10.244.0.0/24", blockSize: 22 } }, ".a.blockSize", "Give from 24 to 32"],
    [{ a: { cidr: "fd00:244::/56", blockSize: 26 } }, ".a.blockSize", "Give from 116 to 128"],
    [{ a: { cidr: "fd00:244::/56", encapsulation: "ipip" } }, ".a.encapsulation", "only IPv4"],
    [{ a: { ...blue, nodes: ["w1"] } }, ".a.nodes", "by their labels"],
    [{ a: { ...blue, disabled: true } }, "", "No pool would give pods their addresses"],
  ])("%j are refused", (listed, path, words) => {
    const { problems, refusal } = check(calico({ pools: listed }), dualStack());
    expect(problems.map((each) => each.path)).toEqual([`weft:network.pools${path}`]);
    expect(refusal).toContain(words);
  });

  test("that are all disabled in one family do not leave pods asking for an address of it", () => {
    const listed = { blue, six: { cidr: "fd00:244::/56", disabled: true } };
    const { plan: planned } = check(calico({ pools: listed }), dualStack());
    expect(cniConfigOf(planned).plugins[0].ipam).toEqual({ type: "calico-ipam" });
  });

  test("outside the pod range draw a warning", () => {
    expect(check(calico({ pools: { far: { cidr: "172.20.0.0/16" } } }), bare()).notices).toContain(
      "Pool far is outside the cluster's pod range",
    );
  });

  test("that exist are known by their range, and change only in the fields that the stack sets", () => {
    expect(pools(calico(), withTheirs())).toEqual({ theirs });
    expect(backend(calico(), withTheirs())).toBe("bird");
    expect(pools(calico({ natOutgoing: true }), withTheirs())).toEqual({ theirs: { ...theirs, natOutgoing: true } });
  });

  test("that cover a part of the pod range stand in for the default one, unless the stack sets something", () => {
    expect(Object.keys(pools(calico(), withTheirs(blue)))).toEqual(["theirs"]);
    expect(check(calico({ natOutgoing: true }), withTheirs(blue)).refusal).toContain(
      "theirs exists with 10.244.0.0/17",
    );
  });

  describe.each([
    ["the API", calico],
    ["etcd", calicoOnEtcd],
  ])("in %s", (_, on) => {
    const running = () => afterRun(on({ pools: { blue, green: { ...green, natOutgoing: false } } }));

    test.each([[{ blue }], [{ blue, green }], [{ blue, renamed: green }]])("stay as they are with %j", (listed) => {
      expect(pools(on({ pools: listed }), running())).toEqual(specs(running(), "ippools"));
    });

    test.each([
      [{ blue: { cidr: "10.244.0.0/18" } }, "Weft never changes a range"],
      [{ blue: { cidr: "172.20.0.0/16" } }, "Weft never changes a range"],
      [{ blue: { ...blue, blockSize: 24 } }, "blockSize 26 → 24"],
    ])("are not replaced for %j", (listed, words) => {
      expect(check(on({ pools: listed }), running()).refusal).toContain(words);
    });

    test("change on the whole cluster at once, as preview says", () => {
      const { plan: planned, notices } = check(on({ natOutgoing: false }), afterRun(on()));
      expect(stepsOf(planned)).toEqual(["pools"]);
      expect(notices).toMatch(
        /on the whole cluster at once: IPPool default-ipv4-ippool: natOutgoing true → false;.*every node is probed/,
      );
    });

    test("take up BGP after every node has, and give it up before any does", () => {
      const [vxlan, ipip] = [on({ encapsulation: "vxlan" }), on({ encapsulation: "ipip" })];
      expect(steps(ipip, afterRun(vxlan))).toEqual(["waves", "pools"]);
      expect(steps(ipip, down(afterRun(vxlan)))).toEqual(["waves"]);
      expect(check(ipip, down(afterRun(vxlan))).notices).toContain("postponed until w2 is done: IPPool");
      expect(steps(vxlan, afterRun(ipip))).toEqual(on === calico ? ["pools", "waves"] : ["pools"]);
    });

    test("keep BGP when the line that asked for it is dropped", () => {
      expect(backend(on(), afterRun(on({ encapsulation: "ipip" })))).toBe("bird");
    });
  });

  function backendWithoutIpipPool(on: (settings: object) => object) {
    const listed = { blue: { ...blue, encapsulation: "vxlan" } };
    const cluster = afterRun(on({ pools: { ...listed, green: { ...green, encapsulation: "ipip" } } }));
    return backend(on({ pools: listed }), cluster);
  }

  test("in the API keep BGP when they are no longer listed", () => {
    expect(backendWithoutIpipPool(calico)).toBe("bird");
  });

  test("in etcd keep BGP when they are no longer listed", () => {
    expect(backendWithoutIpipPool(calicoOnEtcd)).toBe("bird");
  });

  test("that someone has edited are put back, in the stack's fields alone", () => {
    const args = calico({ pools: { blue: { ...blue, natOutgoing: true } } });
    const edited = (spec: object) => {
      const cluster = afterRun(args);
      Object.assign(specs(cluster, "ippools").blue, spec);
      return cluster;
    };
    expect(steps(args, edited({ nodeSelector: "has(a)" }))).toEqual([]);
    expect(pools(args, edited({ nodeSelector: "has(a)", natOutgoing: false })).blue).toMatchObject({
      nodeSelector: "has(a)",
      natOutgoing: true,
    });
  });
});
