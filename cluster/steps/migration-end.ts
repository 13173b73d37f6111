// The steps that end a migration, by removing the plugin that has no pods.
import type { V1Node } from "@kubernetes/client-node";
import { type Api, retryOnConflict, type StepContext, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { Failure } from "../failure";
import { writeExceptions } from "../migration/exceptions";
import { podsIn, readNetworkedPods } from "../migration/pods";
import { endedByAnother } from "../migration/progress";
import { annotations, labels } from "../names";
import { mapInBatches, requireOnEach } from "../nodes/each-node";
import { type JobContext, type JobOptions, withJobs, withLockedContext } from "../nodes/node-work";
import type { Job } from "../state/job";
import {
  arrivalOf,
  arrivalRecords,
  migrationRecord,
  type MigrationRecord,
  otherSide,
  type Sides,
  usersOf,
} from "../state/migration";
import { namesOf, type NodeFacts } from "../state/nodes";
import type { UninstallRecord } from "../state/uninstall-record";
import { cleanEach, markUncleaned } from "../uninstall/hosts";
import { deleteObjects, withAccounts } from "../uninstall/objects";
import { notCleaned, runsPods, uncleaned } from "../uninstall/progress";
import { deleteWorkloads } from "../uninstall/workloads";
import { listOf } from "../wording";

export interface SideRemoval extends JobOptions {
  readonly side: keyof Sides;
  /** Shows that a node could be cleaned. */
  readonly check: Job;
  readonly clean: readonly Job[];
}

async function requireUnused(jobContext: JobContext, record: MigrationRecord, work: SideRemoval): Promise<void> {
  const { context, nodes, jobs, interrupted } = jobContext;
  const side = record[work.side];
  const users = [...usersOf(work.side, record, nodes.all), ...podsIn(side, await readNetworkedPods(context.api))];
  if (users.length > 0) throw new Failure(`${side.plugin} is still in use, and so stays: ${listOf(users)}.`);
  const heading = "Not every node could be cleaned, so nothing has been removed.";
  const reachable = namesOf(nodes.all.filter(runsPods));
  await requireOnEach(reachable, interrupted, heading, (node) => jobs.run(node, work.check, interrupted));
}

/** An agent that stops may set NetworkUnavailable, which taints its node. The plugin that stays would never clear it. */
async function clearNetworkUnavailable(api: Api, name: string): Promise<void> {
  await retryOnConflict(async () => {
    const node = await api.find<V1Node>(paths.nodes(name));
    const conditions = node?.status?.conditions ?? [];
    const condition = conditions.find(({ type, status }) => type === "NetworkUnavailable" && status === "True");
    if (!condition) return;
    Object.assign(condition, { status: "False", reason: "Migrated", message: "Another plugin serves this node" });
    const patch = { metadata: { resourceVersion: node?.metadata?.resourceVersion }, status: { conditions } };
    await unlessStatus(api.merge(`${paths.nodes(name)}/status`, patch), 404);
  });
}

/** Returns the nodes that are then to be cleaned. */
async function removeFromApi(jobContext: JobContext, record: MigrationRecord, work: SideRemoval): Promise<NodeFacts[]> {
  const { context, nodes } = jobContext;
  const { api } = context;
  const save = (removal: UninstallRecord): Promise<void> =>
    migrationRecord.save(api, {
      ...record,
      removing: work.side,
      removals: { ...record.removals, [work.side]: removal },
    });
  const removal = await withAccounts(api, record.removals[work.side]);
  await save(removal);
  if (work.side === "from") await arrivalRecords.save(api, arrivalOf(record), record.to.plugin);
  await writeExceptions(api, { objects: [], policyKinds: record.policyKinds });
  await deleteWorkloads(jobContext, removal, work.timeoutMs);
  await mapInBatches(namesOf(nodes.all), (name) => clearNetworkUnavailable(api, name));
  await deleteObjects(jobContext, removal);
  // The plugin that stays has passed no gate without the other.
  const unprobed = { [annotations.probed(record[otherSide(work.side)].plugin)]: "" };
  await mapInBatches(nodes.all, ({ name }) => nodes.patchMetadata(name, { annotations: unprobed }));
  const due = await markUncleaned(jobContext, removal);
  await save({ ...removal, stage: "hosts" });
  return due;
}

/** Takes a plugin out of the API and then off the hosts, while the other one carries all traffic. */
export function removeSide(outer: StepContext, work: SideRemoval): Promise<void> {
  return withJobs(outer, work, async (jobContext) => {
    const record = await migrationRecord.read(outer.api);
    if (!record || (record.removing ?? work.side) !== work.side) {
      throw new Failure(endedByAnother);
    }
    if (!record.removing) await requireUnused(jobContext, record, work);
    const removal = record.removals[work.side];
    const due =
      removal.stage === "objects"
        ? await removeFromApi(jobContext, record, work)
        : uncleaned(removal, jobContext.nodes.all);
    await cleanEach(jobContext, removal, work.clean, due.filter(runsPods));
  });
}

/** The run's last step. Until it has passed, the record keeps the stack from going back to the plugin that is gone. */
export function closeMigration(outer: StepContext, _input: Record<string, never>): Promise<void> {
  return withLockedContext(outer, async ({ context: { api, report }, nodes }) => {
    const record = await migrationRecord.read(api);
    if (!record?.removing) return;
    const left = namesOf(uncleaned(record.removals[record.removing], nodes.all));
    if (left.length > 0) {
      report(notCleaned(left));
      return;
    }
    await mapInBatches(nodes.all, ({ name }) => nodes.patchMetadata(name, { labels: { [labels.network]: null } }));
    await migrationRecord.delete(api);
  });
}
