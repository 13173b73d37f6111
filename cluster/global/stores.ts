// Reads and writes global objects, each in its store: the Kubernetes API or etcd.
import type { V1Deployment, V1Pod } from "@kubernetes/client-node";
import { type Api, type StepContext, unlessStatus } from "../api/client";
import { paths, selectorOf } from "../api/paths";
import { Failure } from "../failure";
import { valueAt } from "../json";
import type { EtcdWork } from "../nodes/etcd";
import type { JobContext } from "../nodes/node-work";
import { explain, type PodError, PodErrorWatch } from "../nodes/pod-errors";
import { type Collection, isDeployment, listCollection, type LiveObject, type Write } from "../state/global-objects";
import { waitFor } from "../waiting";
import { EtcdStore } from "./etcd-store";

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
    const [first] = pods.flatMap((pod) => [errors.errorOf(pod) ?? []].flat().map((error) => ({ pod, error })));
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

async function writeThroughApi(api: Api, write: Write): Promise<void> {
  const path = `${write.collection}/${encodeURIComponent(write.name)}`;
  if ("create" in write) await unlessStatus(api.create(write.collection, write.create), 409);
  else if ("patch" in write) await unlessStatus(api.merge(path, write.patch), 404);
  else await api.delete(path);
}

export class Stores {
  constructor(
    private readonly jobContext: JobContext,
    private readonly options: { readonly etcd: EtcdWork | undefined; readonly timeoutMs: number },
  ) {}

  async list(collections: readonly Collection[]): Promise<LiveObject[]> {
    const inEtcd = collections.filter((each) => each.inEtcd);
    const lists = await Promise.all([
      ...collections.filter((each) => !each.inEtcd).map((each) => listCollection(this.jobContext.context.api, each)),
      inEtcd.length > 0 ? this.etcd().list(inEtcd) : [],
    ]);
    return lists.flat();
  }

  /** Makes all writes, and only then waits for the Deployments among them to be available. */
  async write(writes: readonly Write[]): Promise<void> {
    const { context, interrupted } = this.jobContext;
    const inEtcd = writes.filter((write) => write.inEtcd);
    if (inEtcd.length > 0) await this.etcd().write(inEtcd);
    const starting: { write: Write; availableBefore: number }[] = [];
    for (const write of writes.filter((each) => !each.inEtcd)) {
      const before = startsPods(write) ? await context.api.find(`${write.collection}/${write.name}`) : undefined;
      await writeThroughApi(context.api, write);
      if (!startsPods(write) || (!before && "patch" in write)) continue;
      starting.push({ write, availableBefore: Number(valueAt(before, ["status", "availableReplicas"]) ?? 0) });
    }
    for (const { write, availableBefore } of starting) {
      await awaitDeployment({ ...context, signal: interrupted }, write, { ...this.options, availableBefore });
    }
  }

  private etcd(): EtcdStore {
    if (!this.options.etcd) throw new Failure("An earlier change was made in etcd. Put weft:etcd back in the stack.");
    return new EtcdStore(this.jobContext, this.options.etcd);
  }
}
