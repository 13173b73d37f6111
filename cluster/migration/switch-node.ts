// Takes every pod of one node off one plugin, and lets new pods start on the other.
import type { V1Pod } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { labels } from "../names";
import { controllerOf, describeLeft, drainNode, podsOn } from "../nodes/drain";
import type { JobContext } from "../nodes/node-work";
import type { Policy } from "../rollout/policy";
import { qualifiedName } from "../state/daemon-set";
import { otherSide, type Sides } from "../state/migration";
import { isReady } from "../state/placement";
import { waitFor } from "../waiting";
import { listOf } from "../wording";
import { cniJob } from "./cni";
import {
  type AcceptedDeletions,
  blockersAmong,
  needsNetwork,
  podsIn,
  readNetworkedPods,
  remedyForBlockers,
  summarise,
} from "./pods";

export interface Switching extends JobContext {
  readonly sides: Sides;
  readonly policy: Policy;
  readonly drainTimeoutMs: number;
  readonly accepted: AcceptedDeletions;
}

const pollMs = 500;
/** Outlasts two of the kubelet's retries. */
const teardownMs = 30_000;

/** The pods that no drain moves. */
function belongsToNode(pod: V1Pod): boolean {
  return controllerOf(pod) === "DaemonSet" || labels.probe in (pod.metadata?.labels ?? {});
}

async function networkedOn(api: Api, node: string): Promise<V1Pod[]> {
  return (await podsOn(api, node)).filter(needsNetwork);
}

function isAmong(pods: readonly V1Pod[], { metadata }: V1Pod): boolean {
  return pods.some((pod) => pod.metadata?.uid === metadata?.uid);
}

/** Evicts only these pods: the successor of one that tolerates a cordon may come straight back. */
async function evict(switching: Switching, node: string, pods: readonly V1Pod[], signal: AbortSignal): Promise<void> {
  const { context, nodes, drainTimeoutMs } = switching;
  const [isDown, stays] = [() => nodes.isDown(node), (pod: V1Pod) => !isAmong(pods, pod) || belongsToNode(pod)];
  const left = await drainNode({ ...context, signal }, node, drainTimeoutMs, isDown, stays);
  if (left.length > 0) throw new Failure(`it is not empty after ${drainTimeoutMs / 1000} s:\n${describeLeft(left)}`);
}

function blockedBy(pods: readonly V1Pod[], { accepted }: Switching): Failure | undefined {
  const blockers = blockersAmong(pods.flatMap(summarise), accepted);
  return blockers.length > 0 ? new Failure(`${listOf(blockers, "\n")}\n${remedyForBlockers}`) : undefined;
}

/** Pods on the host's network stay, since no plugin has given them anything. */
export async function drain(switching: Switching, node: string, signal: AbortSignal): Promise<void> {
  const pods = await networkedOn(switching.context.api, node);
  const blocked = blockedBy(pods, switching);
  if (blocked) throw blocked;
  await evict(switching, node, pods, signal);
}

/** The API keeps a deleted pod until the kubelet has had its network taken down. Returns the pods that are left. */
async function awaitEnded({ context: { api, signal } }: Switching, node: string, pods: V1Pod[]): Promise<V1Pod[]> {
  const graceSeconds = Math.max(0, ...pods.map(({ spec }) => spec?.terminationGracePeriodSeconds ?? 0));
  let left = pods;
  const areGone = async (): Promise<boolean> => {
    left = (await podsOn(api, node)).filter((pod) => isAmong(pods, pod));
    return left.length === 0;
  };
  await waitFor(areGone, { timeoutMs: graceSeconds * 1000 + teardownMs, signal, everyMs: pollMs });
  return left;
}

function requireEnded(left: readonly V1Pod[]): void {
  if (left.length > 0) throw new Failure(`these pods have not ended: ${listOf(left.map(qualifiedName))}`);
}

function daemonSetOf({ metadata }: V1Pod): string {
  return `${metadata?.namespace ?? ""}/${metadata?.ownerReferences?.find(({ controller }) => controller)?.name ?? ""}`;
}

async function awaitDaemonPods({ context, policy }: Switching, node: string, wereReady: V1Pod[]): Promise<void> {
  let missing = wereReady.map(daemonSetOf);
  const areBack = async (): Promise<boolean> => {
    const ready = (await networkedOn(context.api, node)).filter(isReady).map(daemonSetOf);
    missing = missing.filter((name) => !ready.includes(name));
    return missing.length === 0;
  };
  if (await waitFor(areBack, { timeoutMs: policy.nodeTimeoutMs, signal: context.signal, everyMs: pollMs })) return;
  throw new Failure(`these DaemonSets had a Ready pod there, and now have none: ${listOf(missing)}`);
}

/** The side whose network new pods on the node get. Fails if the node has no configuration for the `wanted` side. */
export async function openSideOf(
  { jobs, policy, sides }: Switching,
  node: string,
  wanted: keyof Sides,
): Promise<keyof Sides | undefined> {
  const shown = await jobs.run(node, cniJob("show", policy.probe.image, sides, wanted));
  return shown === "from" || shown === "to" ? shown : undefined;
}

/**
 * For a node that is cordoned and drained. No pod gets a network there until every pod of the other side has been taken
 * down by its own plugin, which frees its address and its host ports. So a node never has pods of both sides, and this
 * can be cut short at any point, and repeated in either direction.
 * @param wasOpen Unset if an earlier run has left the node closed.
 */
export async function switchNode(
  switching: Switching,
  node: string,
  side: keyof Sides,
  wasOpen: keyof Sides | undefined,
): Promise<void> {
  const { context, jobs, policy, sides } = switching;
  await jobs.run(node, cniJob("close", policy.probe.image, sides));
  const pods = await networkedOn(context.api, node);
  // A pod that names its node, or tolerates a cordon, can come during the drain.
  const blocked = blockedBy(pods, switching);
  if (blocked && wasOpen) await jobs.run(node, cniJob("open", policy.probe.image, sides, wasOpen));
  if (blocked) throw blocked;
  const own = pods.filter(belongsToNode);
  await evict(switching, node, pods, context.signal);
  for (const { metadata } of own) await context.api.delete(paths.pods(metadata?.namespace, metadata?.name));
  const left = await awaitEnded(switching, node, own);
  // A new plugin that is too broken to take its pods down must not bar the way back. The old one then ends them.
  if (side === "to") requireEnded(left);
  await jobs.run(node, cniJob("open", policy.probe.image, sides, side));
  requireEnded(await awaitEnded(switching, node, left));
  await awaitDaemonPods(
    switching,
    node,
    own.filter((pod) => controllerOf(pod) && isReady(pod)),
  );
}

export async function requireNoStrays({ context, sides }: Switching, node: string, side: keyof Sides): Promise<void> {
  const other = sides[otherSide(side)];
  const strays = podsIn(other, await readNetworkedPods(context.api, node));
  if (strays.length > 0) throw new Failure(`these pods still have an address of ${other.plugin}: ${listOf(strays)}`);
}
