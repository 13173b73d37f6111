import { expect } from "vitest";
import { paths } from "../../../cluster/api/paths";
import { reconcile } from "../../../cluster/global/reconcile";
import type { LiveObject } from "../../../cluster/state/global-objects";
import { globalRecordAmong } from "../../../cluster/state/global-objects";
import type { NodeFacts } from "../../../cluster/state/nodes";
import { collectionOf } from "../../../components/calico/resources";
import { afterInstall, facts, type Inspected, nodesUpTo, plan, type Plan } from "./facts";
import { overTheWire, written } from "./global-objects";

/** The facts, and what a preview cannot read. */
export type Cluster = Inspected & { readonly inEtcd?: readonly LiveObject[] };

export const calico = (settings: object = {}, more: object = {}) => ({
  network: { plugin: "calico", ...settings },
  ...more,
});

/** An etcd that needs no certificates, and so no SSH. */
export const calicoOnEtcd = (settings: object = {}) =>
  calico({ datastore: "etcd", ...settings }, { etcd: { endpoints: "http://192.0.2.1:2379" } });

export const bare = (more: Partial<Cluster> = {}): Cluster => facts({ nodes: nodesUpTo(3), ...more });

export function dualStack(): Cluster {
  const { nodes, ranges } = bare();
  return bare({
    ranges: { ...ranges, pods: ["10.244.0.0/16", "fd00:244::/56"] },
    nodes: nodes.map((each, index) => ({
      ...each,
      addresses: [...each.addresses, `2001:db8::${index + 1}`],
      podCidrs: [...each.podCidrs, `fd00:244:0:${index + 1}::/64`],
    })),
  });
}

export function altered(cluster: Cluster, name: string, traits: Partial<NodeFacts>): Cluster {
  return { ...cluster, nodes: cluster.nodes.map((each) => (each.name === name ? { ...each, ...traits } : each)) };
}

export const stored = (kind: string, name: string, spec: object, inEtcd = false): LiveObject => ({
  ...collectionOf(kind, inEtcd),
  name,
  object: { metadata: { name }, spec },
});

/** The specs of a kind's objects, by name. */
export function specs({ objects = [], inEtcd = [] }: Cluster, plural: string): Record<string, any> {
  const found = [...objects, ...inEtcd].filter(({ collection }) => collection.endsWith(`/${plural}`));
  return Object.fromEntries(found.map(({ name, object }) => [name, object.spec]));
}

/** The cluster once a run has written its CRDs, its agent and its cluster-wide changes. */
export function afterRun(args: object, before: Cluster = bare()): Cluster {
  const planned = plan(args, before);
  const { agent, crds: update, globals } = overTheWire(planned.plugin);
  const held = { ...globalRecordAmong(before.configMaps, agent.name).held };
  const nodes = before.nodes.map(({ name, labels, annotations }) => ({
    collection: paths.nodes(),
    name,
    object: { metadata: { labels, annotations } },
  }));
  let all: LiveObject[] = [...(before.objects ?? []), ...(before.inEtcd ?? []), ...nodes];
  for (const { name, entries } of [globals.before, globals.after].flatMap((change) => change?.globals ?? [])) {
    const outcome = reconcile(entries, held[name] ?? [], all);
    expect([outcome.conflicts, outcome.awaited]).toEqual([[], []]);
    held[name] = outcome.held;
    all = written(
      all,
      outcome.edits.map(({ write }) => write),
    );
  }

  const cluster = afterInstall(planned, before);
  const metadata = { namespace: "kube-system", name: `weft-shared-${agent.name}` };
  const crds = [...(before.liveCrds ?? []), ...(update?.definitions ?? [])].map(
    (each) => [each.metadata!.name, { ...each, metadata: { ...each.metadata, resourceVersion: "1" } }] as const,
  );
  return {
    ...cluster,
    nodes: cluster.nodes.map((each) => {
      const own: any = all.find(({ collection, name }) => collection === paths.nodes() && name === each.name)!.object;
      return { ...each, ...own.metadata, annotations: { ...own.metadata.annotations, ...each.annotations } };
    }),
    configMaps: [
      ...cluster.configMaps.filter((each) => each.metadata?.name !== metadata.name),
      { metadata, data: { "shared.json": JSON.stringify({ held }) } },
    ],
    objects: all.filter(({ collection, inEtcd }) => !inEtcd && collection !== paths.nodes()),
    inEtcd: all.filter(({ inEtcd }) => inEtcd),
    liveCrds: [...new Map(crds).values()],
  };
}

/** What a run does for the plugin, in order. A cluster-wide change is listed by its name. */
export function stepsOf({ plugin }: Plan): string[] {
  const { cutoverCheck, crds, networkConfig, globals, install, undo, waves } = plugin;
  const due = (steps: object) => Object.entries(steps).flatMap(([name, input]) => (input ? name : []));
  const names = (change: typeof globals.before) => change?.globals.map(({ name }) => name) ?? [];
  return [
    ...due({ check: cutoverCheck, crds, seed: networkConfig?.work }),
    ...names(globals.before),
    ...due({ install, undo, waves: waves.some(Boolean) }),
    ...names(globals.after),
  ];
}

export const podOf = ({ plugin }: Plan) => plugin.agent.daemonSet.spec!.template.spec!;

export const calicoNodeOf = (planned: Plan) => podOf(planned).containers.find(({ name }) => name === "calico-node")!;

/** calico-node's variables, as the kubelet gives them. */
export const variablesOf = (planned: Plan) =>
  Object.fromEntries(
    calicoNodeOf(planned).env!.map(({ name, value, valueFrom }) => [
      name,
      value?.replaceAll("$$", "$") ?? valueFrom?.fieldRef?.fieldPath,
    ]),
  );

export const cniConfigOf = ({ plugin }: Plan) => JSON.parse((plugin.agent.objects.config as any).data["cni-conf.json"]);

export const steps = (args: object, cluster = bare()) => stepsOf(plan(args, cluster));
export const backend = (args: object, cluster = bare()) => variablesOf(plan(args, cluster)).CALICO_NETWORKING_BACKEND;
export const [blue, green] = [{ cidr: "10.244.0.0/17" }, { cidr: "10.244.128.0/17" }];
export const tor = { address: "192.0.2.254", asNumber: 64513 };
export const down = (cluster: Cluster) => altered(cluster, "w2", { health: "down" });
