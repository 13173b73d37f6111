import { Failure } from "../failure";
import { valueAt } from "../json";
import type { Bench } from "../node-work";
import type { EtcdWork } from "../steps/etcd-data";
import { listShelf, writeThroughApi } from "./api-store";
import { awaitDeployment, startsPods } from "./deployments";
import type { Shelf, Stored, Write } from "./entry";
import { EtcdStore } from "./etcd-store";

/** Shared objects, wherever each is kept. */
export class Stores {
  constructor(
    private readonly bench: Bench,
    private readonly terms: { readonly etcd: EtcdWork | undefined; readonly timeoutMs: number },
  ) {}

  async list(shelves: readonly Shelf[]): Promise<Stored[]> {
    const inEtcd = shelves.filter((shelf) => shelf.inEtcd);
    const lists = await Promise.all([
      ...shelves.filter((shelf) => !shelf.inEtcd).map((shelf) => listShelf(this.bench.context.api, shelf)),
      inEtcd.length > 0 ? this.etcd().list(inEtcd) : [],
    ]);
    return lists.flat();
  }

  /** Returns once the Deployments among them are available. One that never is keeps nothing else from being written. */
  async write(writes: readonly Write[]): Promise<void> {
    const { context, interrupted } = this.bench;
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
    return new EtcdStore(this.bench, this.terms.etcd);
  }
}
