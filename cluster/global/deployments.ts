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

/** More pods than were available before may have to wait for nodes that are still joining. */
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
  const troubles = new PodErrorWatch();
  let pods: V1Pod[] = [];
  let earlier: ReadonlySet<string | undefined> | undefined;
  const look = async (): Promise<"done" | { pod: V1Pod; trouble: PodError } | undefined> => {
    const deployment = await api.get<V1Deployment>(`${collection}/${name}`);
    if (isRolledOut(deployment, availableBefore)) return "done";
    const labelSelector = selectorOf(deployment.spec?.selector.matchLabels ?? {});
    const { items } = await api.list<V1Pod>(paths.pods(deployment.metadata?.namespace), { labelSelector });
    // The change may be the cure for pods that were in trouble before it.
    earlier ??= new Set(items.filter((pod) => pod.status?.containerStatuses).map(({ metadata }) => metadata?.uid));
    pods = items.filter(({ metadata }) => !metadata?.deletionTimestamp && !earlier?.has(metadata?.uid));
    const [first] = pods.flatMap((pod) => [troubles.troubleOf(pod) ?? []].flat().map((trouble) => ({ pod, trouble })));
    return first;
  };
  const outcome = await waitFor(look, { timeoutMs, signal, everyMs: 500 });
  if (outcome === "done") return;
  const pod = outcome?.pod ?? pods.find(({ status }) => !status?.containerStatuses?.[0]?.ready);
  const description = `not available after ${timeoutMs / 1000} s`;
  const running = pod?.status?.containerStatuses?.find(({ state }) => state?.running)?.name;
  const trouble = outcome?.trouble ?? { description, ...(running && { crashed: running }) };
  throw new Failure(`Deployment ${name}: ${pod ? await explain(api, pod, trouble) : description}`);
}
