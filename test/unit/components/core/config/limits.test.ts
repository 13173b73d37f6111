import { describe, expect, test } from "vitest";
import type { Facts } from "../../../../../cluster/state/facts";
import { readSuppliedCrds } from "../../../../../components/calico/inspect";
import { crowdedStack } from "../../../../../components/core/config/limits";
import { awaitArguments } from "../../../../../components/core/resources/arguments";
import { afterInstall, check, facts, node, plan, withJournal } from "../../../support/facts";
import { Sandbox } from "../../../support/files";
import { stack, withRecords } from "../../../support/hosts";
import { rolloutOf } from "../../../support/simulated-cluster";

const upTo = (length: number) => Array.from({ length }, (_, index) => index);
const hostsUpTo = (length: number) => Object.fromEntries(upTo(length).map((index) => [`w${index}`, {}]));
const ranges = { ...facts().ranges, pods: ["10.128.0.0/9"] };

function bare(total: number, nameLength = 0): Facts {
  const nodes = upTo(total).map((index) =>
    node(`w${index}`.padEnd(nameLength, "x"), index, {
      addresses: [],
      podCidrs: [`10.${128 + (index >> 8)}.${index & 255}.0/24`],
      labels: { "kubernetes.io/os": "linux", half: String(index % 2) },
    }),
  );
  return facts({ nodes, ranges });
}

const installed = plan({ kubeProxy: {} }, bare(1));
const running = (total: number, nameLength = 0) => afterInstall(installed, bare(total, nameLength));
const change = { kubeProxy: { version: "v1.34.1" } };

test("5,000 hosts can be listed, and one more is refused before any of them is read", () => {
  expect(check({ hosts: hostsUpTo(5000) }, running(5000)).problems).toEqual([]);
  expect(() => check({ hosts: { ...hostsUpTo(5000), "not a name": {} } })).toThrow(
    /found 1 problem.*weft:hosts\n {2}It lists 5001 hosts, and Weft takes at most 5000\./s,
  );
});

describe("beyond 5,000 nodes", () => {
  const tooMany = "The cluster would have 5001 nodes. Kubernetes supports 5000";

  test("no host joins, unless another leaves", () => {
    expect(check(stack({ fresh: {} }), running(4999)).problems).toEqual([]);
    expect(check(stack({ fresh: {} }), running(5000)).refusal).toContain(`weft:hosts\n  ${tooMany}`);
    expect(check(stack({ fresh: {}, w1: { state: "removed" } }), running(5000)).problems).toEqual([]);
  });

  test("nothing is installed, and no rollout begins", () => {
    expect(check({}, bare(5001)).refusal).toContain(tooMany);
    expect(check(change, running(5001)).refusal).toContain(tooMany);
  });

  test("a rollout that is under way goes on, and hosts can leave", () => {
    const cluster = running(5002);
    const rollout = rolloutOf({ origin: cluster.daemonSets[1] });
    const midway = withJournal(cluster, "kube-proxy", { behind: [{ node: "w1", mode: "iptables" }], rollout });
    expect(plan(change, midway).kubeProxy!.waves.some(Boolean)).toBe(true);
    expect(plan(stack({ w1: { state: "removed" } }), cluster).hosts.batches[0]!.removal.drain).toBeDefined();
  });
});

describe("a rollout's journal", () => {
  test("has room for 5,000 nodes with names of 40 characters", () => {
    expect(check(change, running(5000, 40)).problems).toEqual([]);
  });

  test("that might not fit is refused, and the remedy works for both halves", () => {
    const cluster = running(5000, 63);
    expect(check(change, cluster).refusal).toMatch(
      /The journal of a rollout of kube-proxy over 5000 nodes may need 1\d{3} KiB, and a ConfigMap holds 1024 KiB\./,
    );
    const first = plan({ ...change, rollout: { exclude: { selector: "half=1" } } }, cluster);
    const behind = first.kubeProxy!.exclude.map((name) => ({ node: name, mode: "iptables" }));
    const halfDone = withJournal(afterInstall(first, cluster), "kube-proxy", { behind });
    expect(plan(change, halfDone).kubeProxy!.waves.some(Boolean)).toBe(true);
  });
});

test("a join that the record of hosts has no room for is refused, and a run without one is not", () => {
  const former = (total: number) =>
    withRecords(running(3), Object.fromEntries(upTo(total).map((index) => [`gone${index}`.padEnd(254, "x"), {}])));
  expect(check(stack({ fresh: {} }), former(4095)).problems).toEqual([]);
  expect(check(stack({ fresh: {} }), former(4096)).refusal).toContain(
    "The record of 4097 present and former hosts may need 1025 KiB",
  );
  expect(check({}, former(4097)).problems).toEqual([]);
});

test("a configuration that its ConfigMap cannot hold is refused", () => {
  const kubeProxy = { config: { metricsBindAddress: "x".repeat(2 ** 20) } };
  expect(check({ kubeProxy }).refusal).toMatch(/weft:kubeProxy\n {2}ConfigMap kube-proxy\S* may need 102\d KiB/);
});

test("settings of more than 4 MiB are refused as they are parsed", () => {
  expect(() => check({ ssh: { password: "x".repeat(4 * 2 ** 20) } })).toThrow(
    /weft\n {2}The settings are 4097 KiB as JSON, and Weft takes at most 4096 KiB\.\n[^x]+$/,
  );
});

test("a manifest of more than 16 MiB is not parsed", async () => {
  const file = new Sandbox().write("crds.yaml", "#".repeat(16 * 2 ** 20 + 1));
  expect(await readSuppliedCrds(file)).toMatchObject({ message: "It cannot be read: it is larger than 16384 KiB." });
});

test("a stack that nears what Pulumi can pass on is warned", () => {
  const config = (hosts: number) => ({ "weft:hosts": JSON.stringify(hostsUpTo(hosts)) });
  expect(crowdedStack(config(5000))).toBeUndefined();
  expect(crowdedStack(config(9000))).toMatch(/is 114 KiB as JSON\. From 128 KiB on.*argument list too long/);
});

test.each([9000, Infinity])("settings that are nested %d deep are refused by name", async (depth) => {
  let config: any = {};
  if (depth === Infinity) config.a = config;
  else for (let level = 0; level < depth; level++) config = { a: config };
  const { plain } = await awaitArguments({ network: { plugin: "flannel" }, kubeProxy: { config } });
  expect(() => check(plain as object)).toThrow("weft:kubeProxy.config\n  It is nested more than 32 levels deep");
});
