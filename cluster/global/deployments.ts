import type { V1Deployment, V1Pod } from "@kubernetes/client-node";
import { paths, selectorOf } from "../api/paths";
import { Failure } from "../failure";
import { explain, type PodError, PodErrorWatch } from "../nodes/pod-errors";
import type { StepContext } from "../api/context";
import { waitFor } from "../waiting";
import { isDeployment, type Write } from "../state/global-objects";

export function startsPods(write: Write): boolean {
  return isDeployment(write) && !("delete" in write);
}

/** Needs only as many available pods as before, since more may have to wait for nodes that are still joining. */
function isRolledOut({ metadata, spec, status = {} }: V1Deployment, availableBefore: number): boolean {
  const { observedGeneration, replicas, updatedReplicas, availableReplicas = 0 } = status;
  return (
    observedGeneration === metadata?.generation &&
    replicas === updatedReplicas &&
    availableReplicas >= Math.min(spec?.replicas ?? 1, Math.max(1, availableBefore))
  );
}

export async function awaitDeployment(
  { api, signal }: StepContext,
  { collection, name }: Write,
  { availableBefore, timeoutMs }: { availableBefore: number; timeoutMs: number },
): Promise<void> {
  const errors = new PodErrorWatch();
  let pods: V1Pod[] = [];
  let earlier: ReadonlySet<string | undefined> | undefined;
  const check = async (): Promise<"done" | { pod: V1Pod; error: PodError } | undefined> => {
    const deployment = await api.get<V1Deployment>(`${collection}/${name}`);
    if (isRolledOut(deployment, availableBefore)) return "done";
    const labelSelector = selectorOf(deployment.spec?.selector.matchLabels ?? {});
    const { items } = await api.list<V1Pod>(paths.pods(deployment.metadata?.namespace), { labelSelector });
    // Pods from before the change do not count, since the change may be what fixes them.
    earlier ??= new Set(items.filter((pod) => pod.status?.containerStatuses).map(({ metadata }) => metadata?.uid));
    pods = items.filter(({ metadata }) => !metadata?.deletionTimestamp && !earlier?.has(metadata?.uid));
    const [first] = pods.flatMap((pod) => [errors.troubleOf(pod) ?? []].flat().map((error) => ({ pod, error })));
    return first;
  };
  const outcome = await waitFor(check, { timeoutMs, signal, everyMs: 500 });
  if (outcome === "done") return;
  const pod = outcome?.pod ?? pods.find(({ status }) => !status?.containerStatuses?.[0]?.ready);
  const description = `not available after ${timeoutMs / 1000} s`;
  const running = pod?.status?.containerStatuses?.find(({ state }) => state?.running)?.name;
  const error = outcome?.error ?? { description, ...(running && { crashed: running }) };
  throw new Failure(`Deployment ${name}: ${pod ? await explain(api, pod, error) : description}`);
}
