// Reads and writes global objects, each in its store: the Kubernetes API or etcd.
import { type Api, hasStatus } from "../api/client";
import { Failure } from "../failure";
import { valueAt } from "../json";
import type { EtcdWork } from "../nodes/etcd";
import type { JobContext } from "../nodes/node-work";
import { listCollection, type Collection, type LiveObject, type Write } from "../state/global-objects";
import { awaitDeployment, startsPods } from "./deployments";
import { EtcdStore } from "./etcd-store";

async function writeThroughApi(api: Api, write: Write): Promise<void> {
  const path = `${write.collection}/${encodeURIComponent(write.name)}`;
  try {
    if ("create" in write) await api.create(write.collection, write.create);
    else if ("patch" in write) await api.merge(path, write.patch);
    else await api.delete(path);
  } catch (error) {
    if (!hasStatus(error, "create" in write ? 409 : 404)) throw error;
  }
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
