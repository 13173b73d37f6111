// Putting back what someone has changed, and noting how a run leaves things.
import type { KubernetesObject, V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import type { StepContext } from "../api/context";
import { paths } from "../api/paths";
import { listBindings, readDependencies } from "../drift/dependencies";
import { describeDrift } from "../drift/detect";
import { withOutdatedNodes } from "../drift/lost";
import { findLiving, overwrite, recreate, titleOf } from "../drift/objects";
import { AgentPods } from "../nodes/agent-pods";
import { withLock } from "../nodes/lock";
import { agentOf, readAgents, runsOn } from "../state/agents";
import { configMapsOf } from "../state/config-maps";
import { daemonSetPath, ownSelector, recordGeneration, writeDaemonSet } from "../state/daemon-set";
import { globalRecords } from "../state/global-record";
import { type Declared, installedRecords } from "../state/installed";
import { type OutdatedNode, readJournal, saveJournal } from "../state/journal";
import { readNodes } from "../state/nodes";

export interface Repair {
  readonly agent: string;
  /** Weft's own, a namespace first. Each is put back if it is missing or differs. */
  readonly objects: readonly KubernetesObject[];
  /** Someone else's. Each is made again if it is missing. */
  readonly dependencies: readonly KubernetesObject[];
  /** As it ran, if it has been deleted. */
  readonly daemonSet: V1DaemonSet | undefined;
  /** The nodes that the waves must come to. */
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

/** A ConfigMap of Weft's is immutable, so an edited one is a new object. */
async function readersOf(
  { api }: StepContext,
  name: string,
  edited: readonly KubernetesObject[],
): Promise<OutdatedNode[]> {
  const agent = edited.length > 0 && (await readAgents(api)).find((each) => each.name === name);
  if (!agent) return [];
  const { items } = await api.list<V1Pod>(
    paths.pods(agent.daemonSet.metadata?.namespace),
    ownSelector(agent.daemonSet),
  );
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

/** What follows should find the network as it was. Whether it is, the gate and the probe say. */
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
  const seen = await Promise.all(objects.map(async (wanted) => ({ wanted, found: await findLiving(api, wanted) })));
  const drifted = seen.filter(({ wanted, found }) => describeDrift(wanted, found));
  const edited = drifted.flatMap(({ wanted, found }) => (rolls && wanted.kind === "ConfigMap" && found) || []);
  // First, since afterwards nothing shows that these pods are due.
  const laggards = [...behind, ...(await readersOf(context, agent, edited))];
  if (laggards.length > 0) await saveJournal(api, agent, withOutdatedNodes(await readJournal(api, agent), laggards));

  for (const { wanted, found } of drifted) {
    await (found ? overwrite : recreate)(context, wanted);
    report(`put ${titleOf(wanted)} back`);
  }
  for (const wanted of dependencies) {
    if (await findLiving(api, wanted)) continue;
    await recreate(context, wanted);
    report(`made ${titleOf(wanted)} again`);
  }
}

/** Stops no pod. */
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
    await installedRecords.save(
      api,
      { declared, dependencies: await readDependencies(api, declared, surroundings) },
      declared.agent,
    );
  }
}
