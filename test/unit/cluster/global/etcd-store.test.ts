import { expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import type { Job } from "../../../../cluster/state/job";
import { EtcdStore } from "../../../../cluster/global/etcd-store";
import { asKubeletRunsIt } from "../../support/files";

const shelf = { collection: "/pools", inEtcd: true };
const work = {
  access: { endpoints: ["http://192.0.2.1:2379"], files: undefined },
  from: ["cp1", "w1"],
  image: "busybox",
  timeoutMs: 1,
};

/** etcd's transactions in memory, behind the job that would send them. Like etcd it leaves out what is false or empty. */
function etcd(initial: Record<string, object>) {
  const keys = new Map<string, { value: string; mod_revision: string }>();
  let revision = 0;
  const put = (key: string, value: string) => void keys.set(key, { value, mod_revision: String(++revision) });
  const set = (key: string, object: object) => put(key, btoa(JSON.stringify(object)));
  for (const [key, object] of Object.entries(initial)) set(key, object);

  function perform({ request_range: range, request_put: pair, request_delete_range: gone }: any) {
    if (pair) put(atob(pair.key), pair.value);
    if (gone) keys.delete(atob(gone.key));
    if (!range) return {};
    const [first, end] = [atob(range.key), range.range_end ? atob(range.range_end) : `${atob(range.key)}\0`];
    const kvs = [...keys].filter(([key]) => key >= first && key < end).map(([key, it]) => ({ key: btoa(key), ...it }));
    return { response_range: kvs.length > 0 ? { kvs } : {} };
  }
  const hooks = { beforeWrite: (): unknown => undefined, cutOff: [] as string[], answer: (json: string) => json };
  function run(node: string, { containers }: Job) {
    if (hooks.cutOff.includes(node)) return Promise.reject(new Failure("no member of etcd answers"));
    const { compare = [], success } = JSON.parse(asKubeletRunsIt(containers[0]!.command).at(-1)!);
    if (compare.length > 0) hooks.beforeWrite();
    const holds = compare.every((it: any) => (keys.get(atob(it.key))?.mod_revision ?? "0") === it.mod_revision);
    const answer = holds ? { succeeded: true, responses: success.map(perform) } : {};
    return Promise.resolve(hooks.answer(JSON.stringify(answer)));
  }
  const contents = () => Object.fromEntries([...keys].map(([key, { value }]) => [key, JSON.parse(atob(value))]));
  return { store: new EtcdStore({ jobs: { run } } as any, work), hooks, set, contents };
}

test("a collection is the keys under its prefix, and none that only begins alike", async () => {
  const { store } = etcd({ "/pools/a": { x: 1 }, "/pools-old/b": {}, "/pools0": {}, "/poolsets/c": {} });
  expect(await store.list([{ collection: "/empty" }, shelf])).toEqual([{ ...shelf, name: "a", object: { x: 1 } }]);
});

test("writes can be repeated: none overwrites an object, and no patch makes one", async () => {
  const { store, contents } = etcd({ "/pools/theirs": { x: 1 }, "/pools/edited": { x: 1, y: 1 }, "/pools/old": {} });
  const writes = [
    { ...shelf, name: "new", create: { metadata: { name: "new" } } },
    { ...shelf, name: "theirs", create: { x: 2 } },
    { ...shelf, name: "edited", patch: { x: null, z: "$(a)" } },
    { ...shelf, name: "absent", patch: { x: 2 } },
    { ...shelf, name: "old", delete: true as const },
  ];
  await store.write(writes);
  const once = contents();
  // Calico refuses to update an object that lacks either.
  const born = { uid: expect.stringMatching(/^[\da-f-]{36}$/), creationTimestamp: expect.stringMatching(/:\d\dZ$/) };
  expect(once).toEqual({
    "/pools/new": { metadata: { name: "new", ...born } },
    "/pools/theirs": { x: 1 },
    "/pools/edited": { y: 1, z: "$(a)" },
  });
  await store.write(writes);
  expect(contents()).toEqual(once);
});

test("another writer's change between the read and the write is kept", async () => {
  const { store, hooks, set, contents } = etcd({ "/pools/a": {} });
  const rivals = [{ theirs: 1 }];
  hooks.beforeWrite = () => rivals.length > 0 && set("/pools/a", rivals.pop()!);
  await store.write([{ ...shelf, name: "a", patch: { ours: 1 } }]);
  expect(contents()).toEqual({ "/pools/a": { theirs: 1, ours: 1 } });
});

test("nothing is written while one of the keys keeps changing", async () => {
  const { store, hooks, set, contents } = etcd({});
  hooks.beforeWrite = () => set("/pools/a", {});
  await expect(store.write(["a", "b"].map((name) => ({ ...shelf, name, create: { x: 1 } })))).rejects.toThrow(
    "keeps changing the same keys",
  );
  expect(contents()).toEqual({ "/pools/a": {} });
});

test("the nodes are tried in turn", async () => {
  const { store, hooks } = etcd({ "/pools/a": {} });
  hooks.cutOff = ["cp1"];
  expect(await store.list([shelf])).toHaveLength(1);
  hooks.cutOff = work.from;
  await expect(store.list([shelf])).rejects.toThrow(/No node could read from etcd.*no member of etcd answers/s);
});

test("an answer that is cut short is not taken for an empty collection", async () => {
  const { store, hooks } = etcd({ "/pools/a": {} });
  hooks.answer = (json) => json.slice(0, -9);
  await expect(store.list([shelf])).rejects.toThrow("the response is incomplete");
});
