import type { StepContext } from "../api/client";
import { Failure } from "../failure";
import { requireOnEach } from "../nodes/each-node";
import { type JobContext, withJobs, type JobOptions } from "../nodes/node-work";
import { webhooksOnPodNetwork } from "../rollout/webhooks";
import type { Job } from "../state/job";
import { namesOf } from "../state/nodes";
import { type UninstallRecord, uninstallRecord } from "../state/uninstall-record";
import { cleanHosts, markUncleaned } from "../uninstall/hosts";
import { deleteObjects, withAccounts } from "../uninstall/objects";
import { deleteWorkloads } from "../uninstall/workloads";
import { listOf } from "../wording";

export interface UninstallWork extends JobOptions {
  readonly removal: UninstallRecord;
  /** Shows that a node could be cleaned. Unset once the uninstall has begun. */
  readonly check: Job | undefined;
  readonly clean: Job;
}

/** The check also pulls the jobs' image, whose registry may itself be on the pod network. */
async function checkHosts({ context, nodes, jobs, interrupted }: JobContext, check: Job): Promise<void> {
  const webhooks = await webhooksOnPodNetwork(context.api, nodes.all);
  if (webhooks.length > 0) {
    throw new Failure(
      `Without the pod network these admission webhooks would keep out the pods that clean the nodes: ${listOf(webhooks)}.\n` +
        "Nothing has been removed. Delete them, exempt kube-system from them, or give them `failurePolicy: Ignore`.",
    );
  }
  const ready = namesOf(nodes.all.filter(({ health }) => health === "ready"));
  context.report("checking that the nodes can be cleaned");
  const heading = "Not every node could be cleaned, so nothing has been removed.";
  await requireOnEach(ready, interrupted, heading, (node) => jobs.run(node, check, interrupted));
}

/** Takes a plugin out of the API and then off the hosts. Every part can be repeated, and none can be undone. */
export function uninstall(outer: StepContext, work: UninstallWork): Promise<void> {
  return withJobs(outer, work, async (jobContext) => {
    const { api } = jobContext.context;
    const { removal } = work;
    if (removal.stage === "hosts") return cleanHosts(jobContext, removal, work.clean);
    if (work.check) await checkHosts(jobContext, work.check);
    const record = await withAccounts(api, removal);
    await uninstallRecord.save(api, record);
    await deleteWorkloads(jobContext, record, work.timeoutMs);
    await deleteObjects(jobContext, record);
    const uncleaned = await markUncleaned(jobContext, record);
    await uninstallRecord.save(api, { ...record, stage: "hosts" });
    await cleanHosts(jobContext, record, work.clean, uncleaned);
  });
}
