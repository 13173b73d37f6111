// Finds, recreates and overwrites objects of any kind.
import type { KubernetesObject } from "@kubernetes/client-node";
import { type Api, hasStatus, type StepContext } from "../api/client";
import { pathOf } from "../api/paths";
import { Failure } from "../failure";
import { patchOf } from "../json";
import { waitFor } from "../waiting";
import { corrections, differences } from "./differences";

const deletionTimeoutMs = 120_000;

/** Such as "ConfigMap kube-system/kube-proxy". */
export function titleOf({ kind = "", metadata: { namespace, name = "" } = {} }: KubernetesObject): string {
  return `${kind} ${namespace ? `${namespace}/` : ""}${name}`;
}

/** An object that is being deleted counts as gone. */
export async function findUnlessDeleting(api: Api, wanted: KubernetesObject): Promise<KubernetesObject | undefined> {
  const found = await api.find<KubernetesObject>(pathOf(wanted));
  return found?.metadata?.deletionTimestamp ? undefined : found;
}

/** Creates an object that is gone, once its deletion has ended. */
export async function recreate({ api, signal }: StepContext, wanted: KubernetesObject): Promise<void> {
  const path = pathOf(wanted);
  const hasEnded = async (): Promise<boolean> => !(await api.find<KubernetesObject>(path))?.metadata?.deletionTimestamp;
  if (!(await waitFor(hasEnded, { timeoutMs: deletionTimeoutMs, signal, everyMs: 500 }))) {
    throw new Failure(`${titleOf(wanted)} is still being deleted. See what holds it up, and run \`pulumi up\` again.`);
  }
  await api.apply(path, wanted);
}

/** Makes an object exactly this one. Applying it would keep what others have added. */
export async function overwrite(context: StepContext, wanted: KubernetesObject): Promise<void> {
  const { api } = context;
  const path = pathOf(wanted);
  try {
    const left = differences(wanted, await api.apply(path, wanted));
    if (left.length > 0) await api.merge(path, patchOf(corrections(wanted, left)));
  } catch (error) {
    // A 422 means an immutable field. A namespace is never recreated, since that would delete all its objects.
    if (!hasStatus(error, 422) || wanted.kind === "Namespace") throw error;
    await api.delete(path);
    await recreate(context, wanted);
  }
}
