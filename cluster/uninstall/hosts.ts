// The part of an uninstall that cleans the hosts and their Nodes.
import { describeByNode, Failure, type Failures } from "../failure";
import { annotations, foreignNetwork, labels } from "../names";
import { mapInBatches, onEachNode, probeBatchSize } from "../nodes/each-node";
import type { JobContext } from "../nodes/node-work";
import type { Job } from "../state/job";
import { namesOf, type NodeFacts } from "../state/nodes";
import { uninstallRecord, type UninstallRecord } from "../state/uninstall-record";
import { inBatches, waitFor } from "../waiting";
import { listOf } from "../wording";
import { notCleaned, runsPods, uncleaned } from "./progress";

/** A kubelet asks its runtime every 5 s, and reports every 10. */
const noticeMs = 45_000;

/** Removes the plugin's annotations, and Weft's metadata about the plugin, from a Node. */
function clearNodeMetadata(
  { nodes }: JobContext,
  node: NodeFacts,
  record: UninstallRecord,
  uncleanedValue: string | null,
): Promise<void> {
  // A node that once passed with another tool's plugin must pass again with the next.
  const probed = [...record.agents, foreignNetwork].map(annotations.probed);
  const stale = Object.keys(node.annotations).filter(
    (key) => probed.includes(key) || record.nodeAnnotations.some((prefix) => key.startsWith(prefix)),
  );
  return nodes.patchMetadata(node.name, {
    labels: Object.fromEntries(record.agents.map((agent) => [labels.handover(agent), null])),
    annotations: { ...Object.fromEntries(stale.map((key) => [key, null])), [annotations.uncleaned]: uncleanedValue },
  });
}

/** Returns the nodes, since the watch may not show their annotations yet. */
export async function markUncleaned(jobContext: JobContext, record: UninstallRecord): Promise<NodeFacts[]> {
  const { all } = jobContext.nodes;
  await mapInBatches(all, (node) => clearNodeMetadata(jobContext, node, record, record.plugin));
  return all;
}

/** Waits for NotReady, since a later install takes a Ready node to have a network already. */
async function awaitNotReady({ context, nodes, interrupted }: JobContext, cleaned: readonly string[]): Promise<void> {
  const ready = (): string[] => cleaned.filter((name) => nodes.get(name)?.health === "ready");
  if (await waitFor(() => ready().length === 0, { timeoutMs: noticeMs, signal: interrupted })) return;
  context.report(
    `still Ready: ${listOf(ready())}. /etc/cni/net.d there holds another configuration, or the runtime needs a restart`,
  );
}

/** A failed node stops no other, since the plugin is gone anyway. It keeps its annotation, and so stays due. */
export async function cleanEach(
  jobContext: JobContext,
  record: UninstallRecord,
  work: readonly Job[],
  reachable: readonly NodeFacts[],
): Promise<void> {
  const { context, interrupted, jobs } = jobContext;
  const failures: Failures = new Map();
  for (const batch of inBatches(reachable, probeBatchSize)) {
    interrupted.throwIfAborted();
    context.report(`cleaning ${listOf(namesOf(batch))}`);
    const entries = batch.map((facts) => ({ node: facts.name, facts }));
    const failed = await onEachNode(entries, interrupted, async ({ node, facts }) => {
      let output = "";
      // The scripts can be cut short and repeated.
      for (const job of work) output += await jobs.run(node, job, interrupted);
      await clearNodeMetadata(jobContext, facts, record, null);
      context.report(`${node}: ${output}`);
    });
    for (const [node, error] of failed) failures.set(node, error);
  }
  if (failures.size > 0) {
    throw new Failure(
      `${record.plugin} is gone from the API, but not from every node.\n${describeByNode(failures)}\n` +
        "Fix the cause and run `pulumi up` again.",
    );
  }
}

export async function cleanHosts(
  jobContext: JobContext,
  record: UninstallRecord,
  job: Job,
  due: readonly NodeFacts[] = uncleaned(record, jobContext.nodes.all),
): Promise<void> {
  const { context } = jobContext;
  const reachable = due.filter(runsPods);
  await cleanEach(jobContext, record, [job], reachable);
  await awaitNotReady(jobContext, namesOf(reachable));
  const skipped = namesOf(due.filter((node) => !runsPods(node)));
  if (skipped.length > 0) context.report(notCleaned(skipped));
  else await uninstallRecord.delete(context.api);
}
