// The steps of a migration while both plugins run.
import { setTimeout as sleep } from "node:timers/promises";
import type { StepContext } from "../api/client";
import { Countdown } from "../countdown";
import { describeByNode, Failure } from "../failure";
import { cniJob } from "../migration/cni";
import { type Exceptions, writeExceptions } from "../migration/exceptions";
import { judge } from "../migration/gate";
import { type Batch, moveBatch, takeBack } from "../migration/move";
import type { AcceptedDeletions } from "../migration/pods";
import { endedByAnother } from "../migration/progress";
import { proveDataPath } from "../migration/proof";
import type { Switching } from "../migration/switch-node";
import { labels } from "../names";
import { mapInBatches, requireOnEach } from "../nodes/each-node";
import { type JobContext, type JobOptions, withJobs, withLockedContext } from "../nodes/node-work";
import { choosePeerNodes, peersWanted } from "../probe/peers";
import { batchSize, type Policy } from "../rollout/policy";
import { baselineUserChecks, requireUserChecks } from "../rollout/user-checks";
import { isProven, migrationRecord, type MigrationRecord, type Moving, type Sides } from "../state/migration";
import { namesOf } from "../state/nodes";
import { inBatches } from "../waiting";
import { listOf } from "../wording";

export interface Opening extends JobOptions {
  readonly record: MigrationRecord;
}

/** Records the migration and its goal. The first time it checks the nodes before it does. */
export function openMigration(outer: StepContext, { record, ...options }: Opening): Promise<void> {
  return withJobs(outer, options, async ({ context: { api }, nodes, jobs, interrupted }) => {
    const stored = await migrationRecord.read(api);
    if (stored?.removing) throw new Failure(endedByAnother);
    if (!stored) {
      const ready = namesOf(nodes.all.filter(({ health }) => health === "ready"));
      const job = cniJob("check", options.image, record);
      const heading = "Not every node can take part in a migration, so nothing has been installed.";
      await requireOnEach(ready, interrupted, heading, (node) => jobs.run(node, job, interrupted));
    }
    await migrationRecord.save(api, record);
  });
}

export interface Preparation {
  readonly sides: Sides;
  readonly policy: Policy;
  /** Unset if the cluster has the right ones. */
  readonly exceptions: Exceptions | undefined;
}

/** What must hold before a node moves: the exceptions from policies, and the new plugin's data path on every node. */
export function prepareMigration(outer: StepContext, { sides, policy, exceptions }: Preparation): Promise<void> {
  return withLockedContext(outer, async (locked) => {
    const { context, nodes } = locked;
    const { plugin } = sides.to;
    if (exceptions) await writeExceptions(context.api, exceptions);
    const ready = nodes.all.filter(({ health }) => health === "ready");
    const due = namesOf(ready.filter((node) => !isProven(node)));
    if (due.length === 0) return;

    if (policy.gate === "traffic") {
      context.report(`sending traffic through ${plugin} from ${listOf(due)}`);
      const peers = namesOf(choosePeerNodes(ready.filter(isProven)).slice(0, peersWanted));
      const failures = await proveDataPath(locked, [...due, ...peers], sides.to, policy);
      if (failures.size > 0) {
        const needs = policy.transport ? `Check the network between the nodes: ${policy.transport}.\n` : "";
        throw new Failure(
          `${plugin} does not carry traffic between all nodes, so no node has moved in this run.\n` +
            `${describeByNode(failures)}\n${needs}Fix the cause and run \`pulumi up\` again.`,
        );
      }
      context.report(`${plugin} carries traffic on ${listOf(due)}`);
    }
    await mapInBatches(due, (node) => nodes.patchMetadata(node, { labels: { [labels.network]: sides.from.plugin } }));
  });
}

export interface MigrationWave {
  readonly sides: Sides;
  readonly policy: Policy;
  readonly drainTimeoutMs: number;
  readonly accepted: AcceptedDeletions;
  /** The nodes that move to each side. */
  readonly moves: Readonly<Record<keyof Sides, readonly string[]>>;
}

/** The soak and the user's checks judge a whole wave, once its nodes have workloads again. */
async function judgeWave(switching: Switching, moved: Batch): Promise<void> {
  const { context, interrupted, policy, sides } = switching;
  try {
    if (policy.soakMs > 0) {
      context.report(`watching ${listOf([...moved.keys()])} for ${policy.soakMs / 1000} s`);
      await sleep(policy.soakMs, undefined, { signal: interrupted });
      const failures = await judge(switching, moved, "to");
      if (failures.size > 0) throw new Failure(describeByNode(failures));
    }
    await requireUserChecks(policy, { baselines: [] }, interrupted);
  } catch (error) {
    if (!(error instanceof Failure) || interrupted.aborted) throw error;
    const outcomes: string[] = [];
    for (const batch of inBatches([...moved], batchSize(policy, switching.nodes.all.length))) {
      outcomes.push(await takeBack(switching, new Map(batch), "to"));
    }
    throw new Failure([`The wave failed on ${sides.to.plugin}.`, error.message, ...outcomes].join("\n"));
  }
}

async function moveAllTo(side: keyof Sides, jobContext: JobContext, wave: MigrationWave): Promise<void> {
  const { context, interrupted, nodes } = jobContext;
  const { policy, moves } = wave;
  const switching = { ...jobContext, ...wave };
  if (moves[side].length === 0) return;
  // The way back has no soak, and none of the user's checks, which may fail because of the new plugin.
  if (side === "to") await baselineUserChecks(policy, { baselines: [] }, { ...context, signal: interrupted });
  const moved = new Map<string, Moving>();
  const size = batchSize(policy, nodes.all.length);
  const progress = new Countdown(moves[side].length, size);
  for (const batch of inBatches(moves[side], size)) {
    interrupted.throwIfAborted();
    const down = batch.filter((node) => nodes.isDown(node));
    if (down.length > 0) context.report(`${listOf(down)}: skipped, down`);
    const up = batch.filter((node) => !down.includes(node));
    if (up.length > 0) for (const entry of await moveBatch(switching, up, side)) moved.set(...entry);
    if (progress.total > size) context.report(`moved in this wave ${progress.after(batch.length)}`);
  }
  if (side === "to" && moved.size > 0) await judgeWave(switching, moved);
}

export function moveNodes(outer: StepContext, wave: MigrationWave): Promise<void> {
  const { probe, nodeTimeoutMs } = wave.policy;
  return withJobs(outer, { ...probe, timeoutMs: nodeTimeoutMs }, async (jobContext) => {
    const record = await migrationRecord.read(outer.api);
    if (!record || record.removing) throw new Failure(endedByAnother);
    await moveAllTo("from", jobContext, wave);
    await moveAllTo("to", jobContext, wave);
  });
}
