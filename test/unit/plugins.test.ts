import { existsSync, readdirSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { needsOf } from "../../cli/images/needs";
import { NodeJobs } from "../../cluster/nodes/node-jobs";
import { uninstall } from "../../cluster/steps/uninstall";
import * as library from "../../components";
import { createPlanContext } from "../../components/core/plan/context";
import { stackSchema } from "../../components/cluster-network/settings";
import { networkOf } from "../../components/core/plan/known-networks";
import { planNetwork } from "../../components/cluster-network/plan";
import { choiceAmong } from "../../components/core/plugin";
import { outlineOf, pluginNameOf } from "../../components/core/rollout/plugin-plan";
import { plugins } from "../../components/cluster-network/plugins";
import { listOf } from "./support/api-server";
import { afterInstall, check, facts, nodesUpTo, type Plan } from "./support/facts";
import { source } from "./support/files";
import { keptCluster } from "./support/kept-cluster";
import { bareCluster, declared } from "./support/program";
import { Toy, toy } from "./support/toy-plugin";

test("every plugin's folder is on the list, under its name", () => {
  const folders = readdirSync(source("components")).filter((name) =>
    existsSync(source(`components/${name}/settings.ts`)) && !["cluster-network", "kube-proxy"].includes(name),
  );
  expect(plugins.map(({ name }) => name).sort()).toEqual(folders.sort());
});

const installed = plugins.flatMap(({ name, schema }) => {
  const { Component } = schema.parse({ plugin: name });
  return Component ? { name, Component } : [];
});

test.each(installed)("$name is in the library, and is known by its DaemonSet", ({ name, Component }) => {
  const outline = outlineOf(check({ network: { plugin: name } }).plan.plugin);
  expect(Object.values(library), "components/index.ts").toContain(Component);
  expect(pluginNameOf(outline), "the agent's name").toBe(name);
  expect(networkOf(outline.daemonSet!)?.toLowerCase(), "components/core/plan/known-networks.ts").toBe(name);
});

describe("a new plugin", () => {
  const networkSchema = choiceAmong([...plugins, toy]);
  const bare = facts({ nodes: nodesUpTo(3) });
  const settingsWith = (network: object, more: object = {}) => ({
    ...stackSchema.parse({ network: { plugin: "external" }, ...more }),
    network: networkSchema.parse({ plugin: "toy", ...network }),
  });
  function run(network: object, cluster = bare) {
    const settings = settingsWith(network);
    const context = createPlanContext(settings, cluster);
    const plan = planNetwork(settings, context) as Plan;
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
    const jobs = vi.spyOn(NodeJobs.prototype, "run").mockResolvedValue("cleaned");
    await uninstall(context, run({ state: "removed" }, running()).plan.uninstall!.work!);
    expect([...objects.keys()].filter((path) => !path.includes("/leases/"))).toEqual(["/api/v1/nodes/cp1"]);
    expect(jobs.mock.calls.map(([node, { containers }]) => [node, containers[0]!.command])).toEqual([
      ["cp1", expect.arrayContaining(["path=/etc/cni/net.d/10-toy.conflist", "link=toy0"])],
    ]);
  });
});
