import { describe, expect, test } from "vitest";
import { afterInstall, check, facts, nodesUpTo, plan } from "../../support/facts";

function running(kubeProxy: object = {}) {
  const cluster = facts({ nodes: nodesUpTo(3) });
  return afterInstall(plan({ kubeProxy }, cluster), cluster);
}

const on = (...nodePortAddresses: string[]) => ({ config: { nodePortAddresses } });
const closing = on("192.0.3.0/24");
const policyOf = (args: object) => plan(args, running()).kubeProxy!.waves[0]!.policy;

describe("preview warns", () => {
  test.each<[object, object, string | undefined]>([
    [{}, closing, "cp1, w1, w2"],
    [{}, on("192.0.2.2/31"), "cp1"],
    [on("192.0.2.2/31"), closing, "w1, w2"],
    [{}, on("192.0.3.0/24", "192.0.2.0/24"), undefined],
    [{}, on("2001:db8::/64"), undefined],
    [{}, on("primary"), undefined],
    [closing, { ...closing, version: "v1.34.1" }, undefined],
  ])("that going from %j to %j closes NodePorts on %s", (before, kubeProxy, nodes) => {
    const { notices, problems } = check({ kubeProxy }, running(before));
    expect([problems, /closes NodePorts on (.*), whose/.exec(notices)?.[1]]).toEqual([[], nodes]);
  });

  test.each([
    ["ipvs", { mode: "nftables" }, true],
    ["ipvs", { mode: "iptables" }, true],
    ["ipvs", { mode: "ipvs", version: "v1.34.1" }, false],
    ["iptables", { mode: "nftables" }, false],
  ])("that going from %s to %j ends connections: %s", (mode, kubeProxy, warns) => {
    const { notices } = check({ kubeProxy }, running({ mode }));
    expect(/ends every connection.*acceptLoss.* connection$/m.test(notices)).toBe(warns);
  });

  test("of no rollback where there is no gate to make one", () => {
    const { notices } = check({ kubeProxy: closing, rollout: { gate: "readiness" } }, running());
    expect(notices).toContain("closes NodePorts");
    expect(notices).not.toContain("acceptLoss");
  });
});

describe("weft:rollout.acceptLoss", () => {
  /** Set the way that the preview's own command would. */
  function accepting() {
    const [, change, paths] = /acceptLoss\["(.*)"\]' (.*)/.exec(check({ kubeProxy: closing }, running()).notices)!;
    return { acceptLoss: { [change!]: paths } };
  }

  test("takes what the preview offers, and then says what is accepted", () => {
    const args = { kubeProxy: closing, rollout: accepting() };
    const { notices } = check(args, running());
    expect([policyOf({ kubeProxy: closing }).accepted, policyOf(args).accepted]).toEqual([[], ["nodePort"]]);
    expect(notices).toContain("may close nodePort, as weft:rollout.acceptLoss asks");
    expect(notices).not.toMatch(/will roll it back|not this change/);
  });

  test("holds for no other change", () => {
    const args = { kubeProxy: on("192.0.4.0/24"), rollout: accepting() };
    expect(policyOf(args).accepted).toEqual([]);
    expect(check(args, running()).notices).toMatch(/will roll it back.*which is not this change/s);
  });

  test("holds for no other path, and the command that it offers keeps those that it has", () => {
    const acceptLoss = { [policyOf({ kubeProxy: closing }).change!]: ["HOSTPORT"] };
    const { notices } = check({ kubeProxy: closing, rollout: { acceptLoss } }, running());
    expect(notices).toMatch(/will roll it back.* hostPort,nodePort$/m);
  });

  test.each([
    [["nodePort"], "accepted for one change"],
    ["nodePort", "accepted for one change"],
    [true, "accepted for one change"],
    [{ a: ["nodePorts"] }, "Did you mean nodePort?"],
    [{ a: ["everything"] }, "no such path"],
    [{ a: ["pod"] }, "always count"],
    [{ a: ["udp", "service"] }, "always count"],
    [{ a: "serviceChange" }, "always count"],
  ])("refuses %j", (acceptLoss, words) => {
    expect(() => check({ rollout: { acceptLoss } })).toThrow(words);
  });
});
