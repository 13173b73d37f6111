// Moves nodes from one side to the other, and takes back those that fail.
import { describeByNode, Failure, type Failures } from "../failure";
import { annotations, labels, migrationAgent } from "../names";
import { cordon } from "../nodes/drain";
import { onEachNode } from "../nodes/each-node";
import { recordEvents } from "../nodes/events";
import { uncordon } from "../rollout/drain";
import { type Moving, movingOf, otherSide, type Sides } from "../state/migration";
import { firstLine, listOf } from "../wording";
import { judge, takeBaselines } from "./gate";
import { drain, openSideOf, requireNoStrays, type Switching, switchNode } from "./switch-node";

/** Each node with its baseline. */
export type Batch = ReadonlyMap<string, Moving>;

function within(batch: Batch, keeps: (node: string) => boolean): Batch {
  return new Map([...batch].filter(([node]) => keeps(node)));
}

function entriesOf(batch: Batch): { node: string }[] {
  return [...batch.keys()].map((node) => ({ node }));
}

/** The annotation goes last, so a run that is killed before that finds the node again. */
async function settle({ context, nodes, sides }: Switching, batch: Batch, side: keyof Sides): Promise<void> {
  await uncordon(context.api, [...batch.keys()]);
  for (const node of batch.keys()) {
    const metadata = { labels: { [labels.network]: sides[side].plugin }, annotations: { [annotations.moving]: null } };
    await nodes.patchMetadata(node, metadata);
  }
}

/** Only the drain can be interrupted. After it, a node is switched and judged, so that it is left working. */
async function drainUnlessInterrupted(switching: Switching, node: string, signal: AbortSignal): Promise<void> {
  await drain(switching, node, signal).catch((error: unknown) => {
    throw signal.aborted ? new Failure("the run was interrupted during its drain") : error;
  });
}

/** Brings the nodes to a side from wherever they are. Returns those that fail, which stay cordoned and annotated. */
async function bringTo(switching: Switching, batch: Batch, side: keyof Sides, signal: AbortSignal): Promise<Failures> {
  const { context, nodes, sides } = switching;
  const { api, report } = context;
  const { plugin } = sides[side];
  for (const [node, baseline] of batch) {
    await nodes.patchMetadata(node, { annotations: { [annotations.moving]: JSON.stringify(baseline) } });
  }
  await cordon(api, [...batch.keys()], { [annotations.cordonedFor]: migrationAgent });
  await recordEvents(
    api,
    "NetworkMoving",
    [...batch.keys()].map((node) => [node, `draining, to move its pods to ${plugin}`]),
  );
  const failures = await onEachNode(entriesOf(batch), context.signal, async ({ node }) => {
    const open = await openSideOf(switching, node, side);
    if (open !== side) {
      report(`${node}: draining`);
      await drainUnlessInterrupted(switching, node, signal);
      report(`${node}: switching to ${plugin}`);
      await switchNode(switching, node, side, open);
    }
    await requireNoStrays(switching, node, side);
  });

  const switched = within(batch, (node) => !failures.has(node));
  if (switched.size > 0) report(`sending traffic from ${listOf([...switched.keys()])}`);
  const verdict = await judge(switching, switched, side).catch((error: unknown): Failures => {
    if (!(error instanceof Failure)) throw error;
    return new Map([...switched.keys()].map((node) => [node, error.message]));
  });
  for (const [node, reason] of verdict) failures.set(node, reason);
  const passed = within(batch, (node) => !failures.has(node));
  await settle(switching, passed, side);
  await recordEvents(
    api,
    "NetworkMoved",
    [...passed.keys()].map((node) => [node, `its pods are on ${plugin}`]),
  );
  await recordEvents(
    api,
    "NetworkMoveFailed",
    [...failures].map(([node, reason]) => [node, `the move to ${plugin} has failed: ${firstLine(reason)}`]),
  );
  if (passed.size > 0) report(`${listOf([...passed.keys()])}: on ${plugin}`);
  return failures;
}

/** Takes nodes back from the side on which they have failed, and says how that has ended. */
export async function takeBack(switching: Switching, batch: Batch, failedOn: keyof Sides): Promise<string> {
  const { context, policy, sides, lockLost } = switching;
  const names = [...batch.keys()];
  if (policy.onFailure === "pause") {
    return `As weft:rollout.onFailure asks, nothing is done to ${listOf(names)} until the next \`pulumi up\`.`;
  }
  lockLost.throwIfAborted();
  const side = otherSide(failedOn);
  const { plugin } = sides[side];
  const failures = await bringTo(switching, batch, side, context.signal);
  const restored = names.filter((node) => !failures.has(node));
  const traffic = policy.gate === "traffic" ? ", where traffic flows" : "";
  return [
    ...(restored.length > 0 ? [`Back on ${plugin}${traffic}: ${listOf(restored)}.`] : []),
    ...(failures.size > 0
      ? [`These nodes are not back on ${plugin}, and stay cordoned.`, describeByNode(failures)]
      : []),
  ].join("\n");
}

/** A node whose move an earlier run has begun keeps the baseline from before that. */
async function baselinesOf(switching: Switching, names: string[], side: keyof Sides): Promise<Batch> {
  const begun = names.flatMap((name) => {
    const node = switching.nodes.get(name);
    const moving = node && movingOf(node);
    return moving ? [[name, moving] as const] : [];
  });
  const fresh = names.filter((name) => !begun.some(([node]) => node === name));
  if (fresh.length === 0) return new Map(begun);
  switching.context.report(`checking ${listOf(fresh)} before the move`);
  const { byNode, failures } = await takeBaselines(switching, fresh, side);
  if (failures.size > 0) {
    throw new Failure(
      `The probe fails before any change, so ${listOf(fresh)} did not move.\n${describeByNode(failures)}`,
    );
  }
  return new Map([...begun, ...byNode]);
}

/** Moves these nodes at the same time. A node that fails goes back, and ends the run. */
export async function moveBatch(switching: Switching, names: string[], side: keyof Sides): Promise<Batch> {
  const batch = await baselinesOf(switching, names, side);
  switching.interrupted.throwIfAborted();
  const failures = await bringTo(switching, batch, side, switching.interrupted);
  if (failures.size === 0) return batch;
  const failed = within(batch, (node) => failures.has(node));
  const heading = `The move to ${switching.sides[side].plugin} failed.`;
  throw new Failure([heading, describeByNode(failures), await takeBack(switching, failed, side)].join("\n"));
}
