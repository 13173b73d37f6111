import { describe, expect, test, vi } from "vitest";
import { stackSchema } from "../../../components/cluster-network/settings";
import { parseSettings } from "../../../components/core/config/section";
import { exampleStacks } from "../support/examples";
import { check, daemonSet, facts, foreignKubeProxy } from "../support/facts";
import { Sandbox } from "../support/files";

test("every plugin has an example stack", () => {
  const [problem] = parseSettings(stackSchema, { network: { plugin: "?" } }).problems!;
  const offered = /are: (.*)\./.exec(problem!.reason)![1]!.split(", ");
  expect(exampleStacks.map(([name]) => name).sort()).toEqual(offered.sort());
});

describe.each(exampleStacks)("the example for %s", (name, args) => {
  test("plans that plugin on a new cluster, with no problem", () => {
    vi.stubEnv("SSH_AUTH_SOCK", "/an/agent");
    const knownHosts = new Sandbox().write("known_hosts", "* ssh-ed25519 AAAA");
    const { daemonSets, configMaps } = foreignKubeProxy();
    const installed = name === "external" ? [daemonSet("kube-system", "cilium")] : [];
    const cluster = facts({ configMaps, daemonSets: [...daemonSets, ...installed] });
    expect(parseSettings(stackSchema, args).problems).toBeUndefined();
    const { plan, problems } = check({ ...args, ssh: { ...args.ssh, knownHosts } }, cluster);
    expect([problems, plan.summary.network.plugin]).toEqual([[], name]);
  });

  test("suits a pipeline: it names no kubeconfig and no key", () => {
    expect([args.cluster?.kubeconfig, args.ssh?.privateKey]).toEqual([undefined, undefined]);
  });
});
