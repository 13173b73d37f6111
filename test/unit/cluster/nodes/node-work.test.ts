import { expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { prepareNodes } from "../../../../cluster/nodes/node-work";
import { node } from "../../support/facts";

function cluster() {
  const unverified = { taints: [{ key: "weft/unverified", effect: "NoSchedule" }] };
  const all = [node("new", 1, unverified), node("down", 2, { health: "down" }), node("old", 3), node("last", 4)];
  const get = (name: string) => all.find((each) => each.name === name)!;
  const nodes = {
    get,
    awaitRegistered: () => Promise.resolve(),
    isDown: (name: string) => get(name).health === "down",
    patchMetadata: (name: string, { annotations }: any) => Object.assign(get(name).annotations, annotations),
  };
  const bench: any = { nodes, interrupted: new AbortController().signal, context: { report: () => undefined } };
  async function prepare(topic: string, failing: string) {
    const reached: string[] = [];
    const entries = all.map(({ name }) => ({ node: name }));
    const outcome = await prepareNodes(bench, entries, { topic, batchSize: 1 }, (entry) => {
      reached.push(entry.node);
      return entry.node === failing ? Promise.reject(new Failure("no curl")) : Promise.resolve();
    }).catch((error: unknown) => (error as Error).message);
    return { reached, outcome, trouble: get("new").annotations["weft/trouble"] };
  }
  return prepare;
}

test("a node in service that fails stops the work there", async () => {
  expect(await cluster()("etcd", "old")).toMatchObject({
    reached: ["new", "old"],
    outcome: expect.stringContaining("old:\n  no curl"),
  });
});

test("a new node that fails stops no other, and keeps its error until that same work succeeds", async () => {
  const prepare = cluster();
  expect(await prepare("api endpoint", "new")).toEqual({
    reached: ["new", "old", "last"],
    outcome: undefined,
    trouble: "api endpoint: no curl",
  });
  expect((await prepare("etcd", "")).trouble).toBe("api endpoint: no curl");
  expect((await prepare("api endpoint", "")).trouble).toBeNull();
});
