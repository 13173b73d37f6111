import { randomUUID } from "node:crypto";
import { Failure } from "../failure";
import { isMap, type Json, parseIfJson, patched } from "../json";
import { type EtcdWork, runEtcdScript } from "../nodes/etcd";
import type { JobContext } from "../nodes/node-work";
import type { Collection, LiveObject, ObjectAddress, Write } from "../state/global-objects";

interface KeyValue {
  readonly key: string;
  readonly value: string;
  readonly mod_revision: string;
}

interface TxnResponse {
  readonly succeeded?: boolean;
  readonly responses?: readonly { readonly response_range?: { readonly kvs?: readonly KeyValue[] } }[];
}

const attempts = 3;

const encode = (text: string): string => Buffer.from(text).toString("base64");
const decode = (text: string): string => Buffer.from(text, "base64").toString();

function keyOf({ collection, name }: ObjectAddress): string {
  return encode(`${collection}/${name}`);
}

/** Adds the metadata that an API server would give a new object. */
function withServerFields(object: Json): Json {
  const creationTimestamp = new Date().toISOString().replace(/\.\d+/, "");
  return patched(object, { metadata: { uid: randomUUID(), creationTimestamp } });
}

/** JSON objects under key prefixes. */
export class EtcdStore {
  constructor(
    private readonly jobContext: JobContext,
    private readonly work: EtcdWork,
  ) {}

  async list(collections: readonly Collection[]): Promise<LiveObject[]> {
    // 0 is the character after the slash.
    const found = await this.read(
      collections.map(({ collection }) => ({ key: encode(`${collection}/`), range_end: encode(`${collection}0`) })),
    );
    return collections.flatMap((each, index) =>
      (found[index] ?? []).map(({ key, value }) => ({
        ...each,
        name: decode(key).slice(each.collection.length + 1),
        object: JSON.parse(decode(value)) as Json,
      })),
    );
  }

  /** Writes in one transaction, which is tried again if a key has changed since it was read. */
  async write(writes: readonly Write[]): Promise<void> {
    for (let attempt = 0; attempt < attempts; attempt++) {
      const found = (await this.read(writes.map((write) => ({ key: keyOf(write) })))).map(([pair]) => pair);
      const compare = writes.map((write, index) => ({
        key: keyOf(write),
        target: "MOD",
        mod_revision: found[index]?.mod_revision ?? "0",
      }));
      const success = writes.flatMap((write, index): Json[] => {
        const [key, pair] = [keyOf(write), found[index]];
        const put = (object: Json): Json[] => [{ request_put: { key, value: encode(JSON.stringify(object)) } }];
        if ("create" in write) return pair ? [] : put(withServerFields(write.create));
        if ("patch" in write) return pair ? put(patched(JSON.parse(decode(pair.value)), write.patch)) : [];
        return [{ request_delete_range: { key } }];
      });
      if ((await this.transact("write to etcd", { compare, success })).succeeded) return;
    }
    throw new Failure("Something else keeps changing the same keys in etcd. Run `pulumi up` again.");
  }

  private async read(ranges: readonly Json[]): Promise<(readonly KeyValue[])[]> {
    const success = ranges.map((range) => ({ request_range: range }));
    const { responses = [] } = await this.transact("read from etcd", { success });
    return responses.map(({ response_range: range }) => range?.kvs ?? []);
  }

  /** Runs one transaction of the v3 API, in its JSON form. */
  private async transact(purpose: string, transaction: Json): Promise<TxnResponse> {
    const command = ["transact", JSON.stringify(transaction)];
    const answer = parseIfJson(await runEtcdScript(this.jobContext, this.work, purpose, command));
    if (!isMap(answer)) throw new Failure(`Could not ${purpose}: the response is incomplete.`);
    return answer;
  }
}
