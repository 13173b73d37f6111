// clear-rules.sh against tools that only keep files. test/e2e/ipvs.test.ts runs it on a real kernel.
import { mkdirSync } from "node:fs";
import { expect, test } from "vitest";
import { Sandbox, source } from "../../support/files";

const chains = (...names: string[]) => names.map((name) => `:${name} - [0:0]`);
const ipvsJump = 'INPUT -m comment --comment "kube-proxy firewall rules" -j KUBE-PROXY-FIREWALL';
const iptablesJump = 'INPUT -m comment --comment "kubernetes load balancer firewall" -j KUBE-PROXY-FIREWALL';
const writtenBy = {
  ipvs: "-A KUBE-SERVICES -m set --match-set KUBE-CLUSTER-IP dst,dst -j ACCEPT",
  iptables: "-A KUBE-SERVICES -j KUBE-SVC-ABC234",
};

/** The rules of a node that has run both modes, the kubelet, kube-router and portmap. `last` has synced last. */
const ruleset = (last: keyof typeof writtenBy) =>
  [
    "*nat",
    ...chains("KUBE-SERVICES", "KUBE-MARK-MASQ", "KUBE-NODEPORTS", "KUBE-SVC-ABC234", "KUBE-LOAD-BALANCER", "CNI-DN-1"),
    "-A PREROUTING -j KUBE-SERVICES",
    "-A CNI-DN-1 -j KUBE-MARK-MASQ",
    "-A KUBE-LOAD-BALANCER -j KUBE-MARK-MASQ",
    writtenBy[last],
    "COMMIT",
    "*filter",
    ...chains("KUBE-FIREWALL", "KUBE-ROUTER-INPUT", "KUBE-PROXY-FIREWALL", "KUBE-SERVICES", "KUBE-IPVS-FILTER"),
    ...[ipvsJump, iptablesJump, "INPUT -j KUBE-IPVS-FILTER", "INPUT -j KUBE-FIREWALL"].map((rule) => `-A ${rule}`),
    "COMMIT",
  ].join("\n");

function node(rules: string, { isStubborn = false, hasDevice = false } = {}) {
  const box = new Sandbox();
  box.write("proc/7/cmdline", "kube-proxy\0--write-config-to=/uid-1\0");
  mkdirSync(box.path("proc/7/root"));
  box.write("proc/7/exe", `#!/bin/sh\necho "$* with $PATH" >>calls; : >proc/net/dev\n`, 0o755);
  box.write("proc/net/dev", hasDevice ? "kube-ipvs0: 0\n" : "");
  box.write("rules", `${rules}\n`);
  box.write("sets", "KUBE-CLUSTER-IP\nKUBE-6-LOAD-BALANCER-SOURCE-CID\nKUBE-SRC-OTHERS\ncali40all\n");
  box.write("tables", "table ip filter\ntable ip6 kube-proxy\n");
  box.write("calls");
  const changing = (file: string) => `cat >>calls; ${isStubborn ? "echo busy >&2" : `: >${file}`}`;
  box.program("nsenter", 'shift 4; case $1 in */modprobe) exit 1 ;; esac; exec "$@"');

  box.program("iptables-save", "cat rules");
  box.program("ip6tables-save", "exit 1");
  box.program("iptables-restore", changing("rules"));
  box.program("ipset", `[ "$1" != list ] || exec cat sets; ${changing("sets")}`);
  box.program("nft", `[ "$1" != list ] || exec cat tables; ${changing("tables")}`);
  return (mode: string) => {
    const script = ["sh", source("components/kube-proxy/clear-rules.sh"), box.path("proc"), "1"];
    const { status, stdout } = box.run(["env", `MODE=${mode}`, "POD=uid-1", ...script]);
    const calls = box.read("calls").split("\n");
    return { status, stdout, removed: calls.filter((call) => /^(-[DX]|destroy|delete|--cleanup)/.test(call)).sort() };
  };
}

const sets = ["destroy KUBE-6-LOAD-BALANCER-SOURCE-CID", "destroy KUBE-CLUSTER-IP"];
const table = "delete table ip6 kube-proxy";

test("beside iptables mode it removes all of IPVS, and runs kube-proxy's clean-up without its other tools", () => {
  const rules = ["-D INPUT -j KUBE-IPVS-FILTER", `-D ${ipvsJump}`, "-X KUBE-IPVS-FILTER", "-X KUBE-LOAD-BALANCER"];
  expect(node(ruleset("iptables"), { hasDevice: true })("iptables")).toMatchObject({
    status: 0,
    removed: ["--cleanup with /only-modprobe", ...rules, table, ...sets],
  });
});

test("beside ipvs mode it removes the chains of iptables mode, from the right tables", () => {
  expect(node(ruleset("ipvs"), { hasDevice: true })("ipvs")).toMatchObject({
    status: 0,
    removed: [`-D ${iptablesJump}`, "-X KUBE-NODEPORTS", "-X KUBE-SERVICES", "-X KUBE-SVC-ABC234", table],
  });
});

test("with no kube-proxy it spares only other programs' chains, and the one that portmap uses", () => {
  const { status, removed } = node(ruleset("ipvs"))("none");
  const deleted = removed.flatMap((call) => /^-X (.*)/.exec(call)?.[1] ?? []);
  const all = [...ruleset("ipvs").matchAll(/^:(\S+)/gm)].map(([, name]) => name!);
  const kept = all.filter((name) => !deleted.includes(name));
  expect([status, kept]).toEqual([0, ["KUBE-MARK-MASQ", "CNI-DN-1", "KUBE-FIREWALL", "KUBE-ROUTER-INPUT"]]);
});

test.each([
  ["iptables", "ipvs"],
  ["ipvs", "iptables"],
] as const)("nothing goes while a kube-proxy in %s mode has yet to write its rules", (mode, last) => {
  expect(node(ruleset(last), { hasDevice: true })(mode)).toEqual({
    status: 1,
    stdout: `kube-proxy has written no ${mode} rules in 1 s, so the earlier ones were kept\n`,
    removed: [],
  });
});

test("it goes by what is left, and not by its tools' exit status", () => {
  const { status, stdout } = node(ruleset("ipvs"), { isStubborn: true })("nftables");
  expect([status, stdout]).toEqual([1, "these are left: rules in iptables, ipsets\nbusy\nbusy\n"]);
});
