import { type Api, hasStatus } from "../api/client";
import { Failure } from "../failure";
import { valueAt } from "../json";
import type { EtcdWork } from "../nodes/etcd";
import type { JobContext } from "../nodes/node-work";
import { listCollection, type Collection, type LiveObject, type Write } from "../state/global-objects";
import { awaitDeployment, startsPods } from "./deployments";
import { EtcdStore } from "./etcd-store";

export async function writeThroughApi(api: Api, write: Write): Promise<void> {
  const path = `${write.collection}/${encodeURIComponent(write.name)}`;
  try {
    if ("create" in write) await api.create(write.collection, write.create);
    else if ("patch" in write) await api.merge(path, write.patch);
    else await api.delete(path);
  } catch (error) {
    if (!hasStatus(error, "create" in write ? 409 : 404)) throw error;
  }
}

/** Shared objects, wherever each is kept. */
export class Stores {
  constructor(
    private readonly jobContext: JobContext,
    private readonly terms: { readonly etcd: EtcdWork | undefined; readonly timeoutMs: number },
  ) {}

  async list(shelves: readonly Collection[]): Promise<LiveObject[]> {
    const inEtcd = shelves.filter((shelf) => shelf.inEtcd);
    const lists = await Promise.all([
      ...shelves.filter((shelf) => !shelf.inEtcd).map((shelf) => listCollection(this.jobContext.context.api, shelf)),
      inEtcd.length > 0 ? this.etcd().list(inEtcd) : [],
    ]);
    return lists.flat();
  }

  /** Returns once the Deployments among them are available. One that never is keeps nothing else from being written. */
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
      await awaitDeployment({ ...context, signal: interrupted }, write, { ...this.terms, availableBefore });
    }
  }

  private etcd(): EtcdStore {
    if (!this.terms.etcd) throw new Failure("An earlier change was made in etcd. Put weft:etcd back in the stack.");
    return new EtcdStore(this.jobContext, this.terms.etcd);
  }
}
