// Deletes a plugin's Deployments and DaemonSets, and waits for their pods to end.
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

/** Deployments go first: their pods may be on the pod network, whose teardown needs the DaemonSets. */
const kinds = ["Deployment", "DaemonSet"] as const;
const pollMs = 500;

export async function accountsOfWorkloads(api: Api, record: UninstallRecord): Promise<Account[]> {
  const workloads = await Promise.all(kinds.map((kind) => findOwnedObjects<Workload>(api, record, kind)));
  return workloads.flat().flatMap(({ object: { metadata, spec } }) => {
    const name = spec?.template.spec?.serviceAccountName;
    return name ? [{ namespace: metadata?.namespace ?? "", name }] : [];
  });
}

async function awaitDeleted(
  locked: LockedContext,
  { path, object }: OwnedObject<Workload>,
  timeoutMs: number,
): Promise<void> {
  const { api } = locked.context;
  const { namespace, name = "" } = object.metadata ?? {};
  let nodesWithPods: string[] = [];
  const isGone = async (): Promise<boolean> => {
    if (!(await api.find(path))) return true;
    const { items } = await api.list<V1Pod>(paths.pods(namespace), ownSelector(object as V1DaemonSet));
    nodesWithPods = items.flatMap(({ spec }) => spec?.nodeName ?? []);
    for (const { metadata, spec } of items) {
      const node = locked.nodes.get(spec?.nodeName ?? "");
      // Such a node never confirms the end. Its kubelet stops the pod when it returns.
      if (metadata?.deletionTimestamp && !(node && runsPods(node))) {
        await api.delete(paths.pods(namespace, metadata.name), { gracePeriodSeconds: "0" });
      }
    }
    return false;
  };
  if (await waitFor(isGone, { timeoutMs, signal: locked.interrupted, everyMs: pollMs })) return;
  const cause = nodesWithPods.length > 0 ? `its pods still run on ${listOf(nodesWithPods)}` : "a finalizer holds it";
  throw new Failure(
    `${name} has not ended in ${timeoutMs / 1000} s: ${cause}.\nFix the cause and run \`pulumi up\` again.`,
  );
}

/** Deletes in the foreground, so that a resumed run finds the workload, and cleans no host that still runs an agent. */
export async function deleteWorkloads(
  locked: LockedContext,
  record: UninstallRecord,
  timeoutMs: number,
): Promise<void> {
  const { api, report } = locked.context;
  for (const kind of kinds) {
    const workloads = await findOwnedObjects<Workload>(api, record, kind);
    for (const { path, object } of workloads) {
      report(`deleting ${kind} ${object.metadata?.name ?? ""}`);
      await api.delete(path, { propagationPolicy: "Foreground" });
    }
    for (const workload of workloads) await awaitDeleted(locked, workload, timeoutMs);
  }
}
