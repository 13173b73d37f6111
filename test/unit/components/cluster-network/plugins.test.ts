import { existsSync, readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { needsOf } from "../../../../cli/images/needs";
import { uninstall } from "../../../../cluster/steps/uninstall";
import * as library from "../../../../components";
import { planNetwork } from "../../../../components/cluster-network/plan";
import { plugins } from "../../../../components/cluster-network/network-schema";
import { stackSchema } from "../../../../components/cluster-network/settings";
import { choiceAmong } from "../../../../components/core/contract/plugin";
import { createPlanContext } from "../../../../components/core/plan/context";
import { networkOf } from "../../../../components/core/plan/known-networks";
import { listOf } from "../../support/api-server";
import { afterInstall, check, facts, nodesUpTo, planOf } from "../../support/facts";
import { source } from "../../support/files";
import { fakeNodeJobs } from "../../support/fakes";
import { keptCluster } from "../../support/kept-cluster";
import { bareCluster, declared } from "../../support/program";
import { Toy } from "../../support/toy-plugin";

test("every plugin's folder is on the list, under its name", () => {
  const folders = readdirSync(source("components")).filter(
    (name) => existsSync(source(`components/${name}/settings.ts`)) && !["cluster-network", "kube-proxy"].includes(name),
  );
  expect(plugins.map(({ name }) => name).sort()).toEqual(folders.sort());
});

const installed = plugins.filter(({ ownSchema }) => ownSchema.parse({}).isManaged);

test.each(installed)("$name is in the library, and is known by its DaemonSet", (plugin) => {
  const { agents, daemonSet } = check({ network: { plugin: plugin.name } }).plan.plugin;
  expect(Object.values<any>(library).map((component) => component.plugin)).toContain(plugin);
  expect(agents.find(({ agent }) => agent.daemonSet === daemonSet)?.agent.name).toBe(plugin.name);
  expect(networkOf(daemonSet!)?.toLowerCase()).toBe(plugin.name);
});

describe("a new plugin", () => {
  const networkSchema = choiceAmong([...plugins, Toy.plugin]);
  const bare = facts({ nodes: nodesUpTo(3) });
  const settingsWith = (network: object, more: object = {}) => ({
    ...stackSchema.parse({ network: { plugin: "external" }, ...more }),
    network: networkSchema.parse({ plugin: "toy", ...network }),
  });
  function run(network: object, cluster = bare) {
    const settings = settingsWith(network);
    const context = createPlanContext(settings, cluster);
    const plan = planOf(settings, context);
    expect(context.diagnostics.problems).toEqual([]);
    return { plan, notices: context.diagnostics.notices.map(({ text }) => text).join("\n") };
  }
  const running = () => afterInstall(run({}).plan, bare);

  test("is installed and probed, then left alone, and changed node by node", () => {
    expect(run({}).notices).toMatch(/toy: installed on every node \(version v1.0.0\)[^]*traffic from cp1, w1, w2/);
    expect(run({}, running()).notices).toBe("");
    expect(run({ version: "1.1.0" }, running()).notices).toContain(
      "toy: version v1.0.0 → v1.1.0; restarts on 3 nodes, 1 first",
    );
  });

  test("keeps another plugin from being installed beside it, and is refused beside another", () => {
    expect(check({}, running()).refusal).toContain("The cluster runs toy.");
    const besideFlannel = afterInstall(check({}, bare).plan, bare);
    const context = createPlanContext(settingsWith({}), besideFlannel);
    planNetwork(settingsWith({}), context);
    expect(context.diagnostics.problems).toMatchObject([
      { remedy: expect.stringContaining("Set it back to flannel.") },
    ]);
  });

  test("has its resources and steps, in order", async () => {
    await bareCluster();
    const { get, inputs } = await declared((opts) => new Toy("toy", {}, opts));
    expect(inputs["kubernetes:apps/v1:DaemonSet toy"].metadata.name).toBe("toy-node");
    expect(get("toy-probe").before).toEqual(expect.arrayContaining(["toy-account", "toy-install", "toy-wave-2"]));
  });

  test("has its images listed and mirrored", () => {
    expect(needsOf(settingsWith({}, { images: { registry: "m.example" } }), bare).images).toContainEqual({
      source: "example.com/toy:v1.0.0",
      image: "m.example/toy:v1.0.0",
      usedBy: ["toy"],
    });
  });

  test("is uninstalled from the API and the hosts", async () => {
    const { daemonSet, objects: own } = run({}).plan.plugin.agent;
    const { objects, context } = await keptCluster(
      {
        "/api/v1/nodes/cp1": {
          metadata: { name: "cp1" },
          status: { conditions: [{ type: "Ready", status: "False" }] },
        },
        "/apis/apps/v1/namespaces/kube-system/daemonsets/toy-node": daemonSet,
        "/api/v1/namespaces/kube-system/serviceaccounts/toy-node": own.account!,
      },
      ({ path, query }): unknown => {
        const isSought = path === "/apis/apps/v1/daemonsets" && query.labelSelector === "weft/agent in (toy)";
        return isSought && listOf([...objects.values()].filter(({ kind }) => kind === "DaemonSet"));
      },
    );
    const jobs = fakeNodeJobs().run.mockResolvedValue("cleaned");
    await uninstall(context, run({ state: "removed" }, running()).plan.uninstall!.work!);
    expect([...objects.keys()].filter((path) => !path.includes("/leases/"))).toEqual(["/api/v1/nodes/cp1"]);
    expect(jobs.mock.calls.map(([node, { containers }]) => [node, containers[0]!.command])).toEqual([
      ["cp1", expect.arrayContaining(["path=/etc/cni/net.d/10-toy.conflist", "link=toy0"])],
    ]);
  });
});
