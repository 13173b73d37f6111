// The steps that repair drift, and that record what a run has installed.
import type { KubernetesObject, V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { listBindings, readDependencies } from "../drift/dependencies";
import { describeDrift } from "../drift/detect";
import { withOutdatedNodes } from "../drift/lost";
import { findUnlessDeleting, overwrite, recreate, titleOf } from "../drift/objects";
import { AgentPods } from "../nodes/agent-pods";
import { withLock } from "../nodes/lock";
import { agentOf, readAgents, runsOn } from "../state/agents";
import { configMapsOf } from "../state/config-maps";
import { daemonSetPath, ownSelector, recordGeneration, writeDaemonSet } from "../state/daemon-set";
import { globalRecords } from "../state/global-objects";
import { type Declared, installedRecords } from "../state/installed";
import { type OutdatedNode, readJournal, saveJournal } from "../state/journal";
import { readNodes } from "../state/nodes";

export interface Repair {
  readonly agent: string;
  /** Weft's own objects, a namespace first. Each is restored if it is missing or differs. */
  readonly objects: readonly KubernetesObject[];
  /** Objects that Weft does not own. Each is recreated if it is missing. */
  readonly dependencies: readonly KubernetesObject[];
  /** The recorded DaemonSet, if the live one has been deleted. */
  readonly daemonSet: V1DaemonSet | undefined;
  /** The nodes that the waves must update. */
  readonly behind: readonly OutdatedNode[];
  /** Waves follow, and restart the pods that may have read an edited ConfigMap. */
  readonly rolls: boolean;
  readonly timeoutMs: number;
}

export interface Recording {
  readonly agents: readonly Declared[];
  /** The agents that the stack no longer has. */
  readonly dropped: readonly string[];
}

function hasStartedSince({ metadata, status }: V1Pod, since: Date | string = ""): boolean {
  const starts = [
    metadata?.creationTimestamp,
    ...(status?.containerStatuses ?? []).map(({ state }) => state?.running?.startedAt),
  ];
  // A container that does not run has no time, and will read the file when it starts.
  return starts.some((start) => start === undefined || new Date(start) >= new Date(since));
}

/** The nodes whose pods may have read an edited ConfigMap. Weft's are immutable, so an edited one is a new object. */
async function readersOf(
  { api }: StepContext,
  name: string,
  edited: readonly KubernetesObject[],
): Promise<OutdatedNode[]> {
  const agent = edited.length > 0 && (await readAgents(api)).find((each) => each.name === name);
  if (!agent) return [];
  const { daemonSet } = agent;
  const { items } = await api.list<V1Pod>(paths.pods(daemonSet.metadata?.namespace), ownSelector(daemonSet));
  const hasRead = (pod: V1Pod): boolean =>
    edited.some(
      ({ metadata }) =>
        configMapsOf(pod).includes(metadata?.name ?? "") && hasStartedSince(pod, metadata?.creationTimestamp),
    );
  return items
    .filter(hasRead)
    .flatMap(({ spec }) =>
      spec?.nodeName ? { node: spec.nodeName, mode: agent.settings.mode ?? "", isStale: true } : [],
    );
}

/** Waits for the pods, so that later steps find the network as it was. The gate and the probe report any that fail. */
async function restoreDaemonSet(context: StepContext, daemonSet: V1DaemonSet, timeoutMs: number): Promise<void> {
  const { api, report } = context;
  if (await api.find(daemonSetPath(daemonSet))) return;
  const written = await writeDaemonSet(api, daemonSet);
  await recordGeneration(api, written);
  report(`made ${titleOf(daemonSet)} again`);
  const agent = agentOf(written);
  if (!agent) return;
  const [pods, nodes] = await Promise.all([AgentPods.follow(context, agent), readNodes(api)]);
  const due = nodes.filter((node) => node.health !== "down" && runsOn(agent, node));
  await Promise.all(due.map(({ name }) => pods.awaitReady(name, timeoutMs)));
}

async function repairObjects(
  context: StepContext,
  { agent, objects, dependencies, behind, rolls }: Repair,
): Promise<void> {
  const { api, report } = context;
  const seen = await Promise.all(
    objects.map(async (wanted) => ({ wanted, found: await findUnlessDeleting(api, wanted) })),
  );
  const drifted = seen.filter(({ wanted, found }) => describeDrift(wanted, found));
  const edited = drifted.flatMap(({ wanted, found }) => (rolls && wanted.kind === "ConfigMap" && found) || []);
  // The journal comes first, since after the repair nothing shows that these pods are due.
  const outdated = [...behind, ...(await readersOf(context, agent, edited))];
  if (outdated.length > 0) await saveJournal(api, agent, withOutdatedNodes(await readJournal(api, agent), outdated));

  for (const { wanted, found } of drifted) {
    await (found ? overwrite : recreate)(context, wanted);
    report(`put ${titleOf(wanted)} back`);
  }
  for (const wanted of dependencies) {
    if (await findUnlessDeleting(api, wanted)) continue;
    await recreate(context, wanted);
    report(`made ${titleOf(wanted)} again`);
  }
}

/** Repairs drift without stopping any pod. */
export function repair(outer: StepContext, repairs: readonly Repair[]): Promise<void> {
  return withLock(outer, async (context) => {
    for (const each of repairs) await repairObjects(context, each);
    for (const { daemonSet, timeoutMs } of repairs) {
      if (daemonSet) await restoreDaemonSet(context, daemonSet, timeoutMs);
    }
  });
}

export async function record({ api }: StepContext, { agents, dropped }: Recording): Promise<void> {
  for (const agent of dropped) await installedRecords.delete(api, agent);
  const bindings = agents.length > 0 ? await listBindings(api) : [];
  for (const declared of agents) {
    const [installed, global] = await Promise.all([
      installedRecords.read(api, declared.agent),
      globalRecords.read(api, declared.agent),
    ]);
    const surroundings = { bindings, held: Object.values(global?.held ?? {}).flat(), earlier: installed?.dependencies };
    const dependencies = await readDependencies(api, declared, surroundings);
    await installedRecords.save(api, { declared, dependencies }, declared.agent);
  }
}
