// Ends a plugin's pods.
import type { V1DaemonSet, V1Deployment, V1Pod } from "@kubernetes/client-node";
import type { Api } from "../api/client";
import { paths } from "../api/paths";
import { ownSelector } from "../state/daemon-set";
import { Failure } from "../failure";
import type { LockedContext } from "../nodes/node-work";
import { waitFor } from "../waiting";
import { listOf } from "../wording";
import { type OwnedObject, findOwnedObjects } from "./owned-objects";
import { runsPods } from "./progress";
import type { Account, UninstallRecord } from "../state/uninstall-record";

type Workload = V1DaemonSet | V1Deployment;

/** A Deployment's pod may be on the pod network, and can leave that only while the DaemonSets run. */
const kinds = ["Deployment", "DaemonSet"] as const;
const lookEveryMs = 500;

export async function accountsOfWorkloads(api: Api, removal: UninstallRecord): Promise<Account[]> {
  const workloads = await Promise.all(kinds.map((kind) => findOwnedObjects<Workload>(api, removal, kind)));
  return workloads.flat().flatMap(({ object: { metadata, spec } }) => {
    const name = spec?.template.spec?.serviceAccountName;
    return name ? [{ namespace: metadata?.namespace ?? "", name }] : [];
  });
}

async function awaitEnd(
  locked: LockedContext,
  { path, object }: OwnedObject<Workload>,
  timeoutMs: number,
): Promise<void> {
  const { api } = locked.context;
  const { namespace, name = "" } = object.metadata ?? {};
  let holders: string[] = [];
  const isGone = async (): Promise<boolean> => {
    if (!(await api.find(path))) return true;
    const { items } = await api.list<V1Pod>(paths.pods(namespace), ownSelector(object as V1DaemonSet));
    holders = items.flatMap(({ spec }) => spec?.nodeName ?? []);
    for (const { metadata, spec } of items) {
      const node = locked.nodes.get(spec?.nodeName ?? "");
      // Such a node never confirms the end. Its kubelet stops the pod when it returns.
      if (metadata?.deletionTimestamp && !(node && runsPods(node))) {
        await api.delete(paths.pods(namespace, metadata.name), { gracePeriodSeconds: "0" });
      }
    }
    return false;
  };
  if (await waitFor(isGone, { timeoutMs, signal: locked.interrupted, everyMs: lookEveryMs })) return;
  const cause = holders.length > 0 ? `its pods still run on ${listOf(holders)}` : "a finalizer holds it";
  throw new Failure(
    `${name} has not ended in ${timeoutMs / 1000} s: ${cause}.\nMend the cause and run \`pulumi up\` again.`,
  );
}

/** Each outlasts its pods, so that a run that resumes finds it, and cleans no host on which an agent still works. */
export async function deleteWorkloads(
  locked: LockedContext,
  removal: UninstallRecord,
  timeoutMs: number,
): Promise<void> {
  const { api, report } = locked.context;
  for (const kind of kinds) {
    const workloads = await findOwnedObjects<Workload>(api, removal, kind);
    for (const { path, object } of workloads) {
      report(`deleting ${kind} ${object.metadata?.name ?? ""}`);
      await api.delete(path, { propagationPolicy: "Foreground" });
    }
    for (const workload of workloads) await awaitEnd(locked, workload, timeoutMs);
  }
}
