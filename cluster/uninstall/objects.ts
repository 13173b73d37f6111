// Deletes what is left of a plugin in the API once its workloads have ended.
import type { Api } from "../api/client";
import { pathOf } from "../api/paths";
import { mapInBatches } from "../nodes/each-node";
import type { JobContext } from "../nodes/node-work";
import { globalRecords, listCollection } from "../state/global-objects";
import { saveJournal } from "../state/journal";
import type { UninstallRecord } from "../state/uninstall-record";
import { deleteNamespace } from "./namespace";
import { findOwnedObjects } from "./owned-objects";
import { deleteRbac } from "./rbac";
import { accountsOfWorkloads } from "./workloads";

/** The record to save before the first deletion, with the ServiceAccounts that only the workloads name. */
export async function withAccounts(api: Api, record: UninstallRecord): Promise<UninstallRecord> {
  return { ...record, accounts: record.accounts && [...record.accounts, ...(await accountsOfWorkloads(api, record))] };
}

export async function deleteObjects(jobContext: JobContext, record: UninstallRecord): Promise<void> {
  const { api } = jobContext.context;
  for (const kind of ["Service", "PodDisruptionBudget", "ConfigMap", "Secret"] as const) {
    for (const { path } of await findOwnedObjects(api, record, kind)) await api.delete(path);
  }
  for (const collection of record.runtimeState ?? []) {
    await mapInBatches(await listCollection(api, { collection }), ({ object }) => api.delete(pathOf(object)));
  }
  for (const agent of record.agents) {
    await saveJournal(api, agent, { behind: [] });
    await globalRecords.delete(api, agent);
  }
  await deleteRbac(jobContext.context, record);
  for (const namespace of record.namespaces) await deleteNamespace(jobContext, namespace);
}
