import { Failure } from "../failure";
import type { Job } from "../jobs/job";
import { type Bench, withBench, type WorkTerms } from "../node-work";
import { namesOf } from "../nodes";
import { requireOnEach } from "../rollout/each-node";
import { saveJournal } from "../rollout/journal";
import { webhooksOnPodNetwork } from "../rollout/webhooks";
import { forgetRecord } from "../shared/record";
import { findBelongings } from "../uninstall/belongings";
import { cleanHosts, markUncleaned } from "../uninstall/hosts";
import { deleteNamespace } from "../uninstall/namespace";
import { type Removal, saveRemoval } from "../uninstall/record";
import { deleteRights } from "../uninstall/rights";
import { accountsOfWorkloads, deleteWorkloads } from "../uninstall/workloads";
import { listOf } from "../wording";
import type { StepContext } from "./context";

export interface Uninstallation extends WorkTerms {
  readonly removal: Removal;
  /** Shows that a node could be cleaned. Unset once the removal has begun. */
  readonly check: Job | undefined;
  readonly clean: Job;
}

/** This also fetches the jobs' image, from a registry that may itself be on the pod network. */
async function checkHosts({ context, nodes, jobs, interrupted }: Bench, check: Job): Promise<void> {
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
  await requireOnEach(ready, interrupted, heading, async (node) => {
    await jobs.run(node, check, interrupted);
  });
}

/** Writes down, before the first deletion, what only the objects themselves can tell. */
async function begin({ api }: StepContext, planned: Removal): Promise<Removal> {
  const accounts = planned.accounts && [...planned.accounts, ...(await accountsOfWorkloads(api, planned))];
  const removal = { ...planned, accounts };
  await saveRemoval(api, removal);
  return removal;
}

async function deleteObjects(bench: Bench, removal: Removal): Promise<void> {
  const { api } = bench.context;
  for (const kind of ["Service", "PodDisruptionBudget", "ConfigMap", "Secret"] as const) {
    for (const { path } of await findBelongings(api, removal, kind)) await api.delete(path);
  }
  for (const agent of removal.agents) {
    await saveJournal(api, agent, { behind: [] });
    await forgetRecord(api, agent);
  }
  await deleteRights(bench.context, removal);
  for (const namespace of removal.namespaces) await deleteNamespace(bench, namespace);
}

/** Takes a plugin out of the API and then off the hosts. Every part can be repeated, and none can be undone. */
export function uninstall(outer: StepContext, work: Uninstallation): Promise<void> {
  return withBench(outer, work, async (bench) => {
    if (work.removal.stage === "hosts") return cleanHosts(bench, work.removal, work.clean);
    if (work.check) await checkHosts(bench, work.check);
    const removal = await begin(bench.context, work.removal);
    await deleteWorkloads(bench, removal, work.timeoutMs);
    await deleteObjects(bench, removal);
    const marked = await markUncleaned(bench, removal);
    await saveRemoval(bench.context.api, { ...removal, stage: "hosts" });
    await cleanHosts(bench, removal, work.clean, marked);
  });
}
