import { expect } from "vitest";
import { agentsAmong, probeRecord } from "../../../cluster/state/agents";
import type { Facts } from "../../../cluster/state/facts";
import type { Journal } from "../../../cluster/state/journal";
import type { NodeFacts } from "../../../cluster/state/nodes";
import { type CalicoFacts, calicoInspection } from "../../../components/calico/inspect";
import type { CanalPlan } from "../../../components/canal/plan";
import { type NetworkPlan, planNetwork } from "../../../components/cluster-network/plan";
import { stackSchema, type StackSettings } from "../../../components/cluster-network/settings";
import { type ContivFacts, contivInspection } from "../../../components/contiv/inspect";
import { describeProblems } from "../../../components/core/config/diagnostics";
import { parseSettings } from "../../../components/core/config/section";
import { createPlanContext, type PlanContext } from "../../../components/core/plan/context";
import type { AgentPlan } from "../../../components/core/rollout/plan";
import type { FlannelPlan } from "../../../components/flannel/plan";
import { fixture } from "./files";

export function node(name: string, number: number, more: Partial<NodeFacts> = {}): NodeFacts {
  return {
    name,
    addresses: [`192.0.2.${number}`],
    podCidrs: [`10.244.${number}.0/24`],
    labels: {
      "kubernetes.io/os": "linux",
      ...(name.startsWith("cp") && { "node-role.kubernetes.io/control-plane": "" }),
    },
    annotations: {},
    taints: [],
    health: "notReady",
    healthMessage: "",
    kubeletVersion: "v1.34.3",
    machineId: `machine-${number}`,
    cordoned: false,
    ...more,
  };
}

export function daemonSet(namespace: string, name: string, container: object = {}, pod: object = {}): any {
  const labels = { "k8s-app": name };
  const spec = {
    containers: [{ name, image: `example.com/${name}:v1.34.3`, ...container }],
    tolerations: [{ operator: "Exists" }],
    ...pod,
  };
  return {
    metadata: {
      namespace,
      name,
      labels,
      uid: `uid-${name}`,
      annotations: { "deprecated.daemonset.template.generation": "1" },
    },
    spec: {
      selector: { matchLabels: labels },
      template: { metadata: { labels }, spec },
      updateStrategy: { type: "RollingUpdate" },
    },
  };
}

/** A kube-proxy that reads its settings from a ConfigMap. */
export function foreignKubeProxy(config = 'mode: ""\nconntrack: {min: 5}') {
  const container = {
    command: ["kube-proxy", "--config=/etc/proxy/config.conf"],
    volumeMounts: [{ name: "config", mountPath: "/etc/proxy" }],
  };
  return {
    daemonSets: [
      daemonSet("kube-system", "kube-proxy", container, {
        volumes: [{ name: "config", configMap: { name: "kube-proxy" } }],
      }),
    ],
    configMaps: [{ metadata: { namespace: "kube-system", name: "kube-proxy" }, data: { "config.conf": config } }],
  };
}

/** A bare control plane. */
export function facts(more: Partial<Inspected> = {}): Inspected {
  return {
    uid: "cluster-1",
    server: "https://api.example.com:6443",
    context: "test",
    version: "v1.34.3",
    nodes: [node("cp1", 1)],
    daemonSets: [],
    configMaps: [],
    staticPods: [],
    ranges: { pods: ["10.244.0.0/16"], services: ["10.96.0.0/16"], nodePrefixes: { 4: 24, 6: 64 } },
    apiServiceIp: "10.96.0.1",
    discovery: { server: "https://192.0.2.1:6443", caPem: fixture("ca-ecdsa.crt"), tokenIds: [] },
    ...more,
  };
}

/** Most plugins are one agent, whose plan `plugin` holds beside the plugin's own. */
export type Plan = NetworkPlan & { plugin: AgentPlan & FlannelPlan & CanalPlan };

export function planOf(settings: StackSettings, context: PlanContext): Plan {
  const planned = planNetwork(settings, context);
  const plugin: any = planned.plugins[0];
  return { ...planned, plugin: plugin && { ...plugin, ...plugin.node } };
}

/** The facts, and what any plugin would inspect. */
export type Inspected = Facts & Partial<CalicoFacts> & { readonly contiv?: ContivFacts };

export function check(args: object, cluster = facts()) {
  const parsed = parseSettings(stackSchema, { network: { plugin: "flannel" }, ...args });
  if (parsed.problems) throw new Error(describeProblems(parsed.problems));
  const context = createPlanContext(parsed.settings, cluster);
  const inspected = { ...calicoInspection.unread, ...contivInspection.unread, ...cluster, ...cluster.contiv };
  const plan = planOf({ ...parsed.settings, network: parsed.settings.network.withInspected(inspected) }, context);
  context.pods.refuseUnknown(context.diagnostics);
  const { problems, notices } = context.diagnostics;
  return {
    plan,
    problems,
    allNotices: notices,
    refusal: describeProblems(problems),
    notices: notices.map(({ text }) => text).join("\n"),
  };
}

/** The plan of a run that must pass its checks. */
export function plan(args: object, cluster = facts()) {
  const result = check(args, cluster);
  expect(result.problems).toEqual([]);
  return result.plan;
}

/** The cluster once a plan's agents are in it. */
export function afterInstall({ plugin, kubeProxy }: Plan, cluster = facts(), probed = true): Inspected {
  const agents = [plugin, ...(kubeProxy ? [kubeProxy] : [])].map(({ agent }) => JSON.parse(JSON.stringify(agent)));
  const daemonSets = agents.map((agent) => agent.daemonSet);
  const records = Object.fromEntries(
    agentsAmong(daemonSets, []).map((agent) => [`weft/probed-${agent.name}`, probeRecord(agent, "traffic")]),
  );
  const objects = agents.flatMap((agent) => Object.values<any>(agent.objects));
  return {
    ...cluster,
    daemonSets,
    configMaps: [
      ...cluster.configMaps.filter(({ metadata }) => !metadata?.labels?.["weft/agent"]),
      ...objects.filter(({ kind }) => kind === "ConfigMap"),
    ],
    nodes: cluster.nodes.map((each) => ({ ...each, health: "ready", annotations: probed ? records : {} })),
  };
}

export function withJournal(cluster: Facts, agent: string, journal: Journal): Facts {
  const metadata = { namespace: "kube-system", name: `weft-rollout-${agent}`, labels: { "weft/journal": agent } };
  return {
    ...cluster,
    configMaps: [...cluster.configMaps, { metadata, data: { "journal.json": JSON.stringify(journal) } }],
  };
}

/** A control plane and workers `w1`… */
export const nodesUpTo = (total: number) => [
  node("cp1", 1),
  ...Array.from({ length: total - 1 }, (_, index) => node(`w${index + 1}`, index + 2)),
];
