import fc from "fast-check";
import { expect, test } from "vitest";
import { patched } from "../../../../cluster/json";
import { JournalWriter } from "../../../../cluster/rollout/journal-writer";
import { readJournal, saveJournal } from "../../../../cluster/state/journal";
import { serveApi } from "../../support/api-server";
import { rolloutOf } from "../../support/simulated-cluster";

/** Keeps one ConfigMap as the API server does, and can refuse a write after it has landed. */
async function server() {
  const state = { stored: undefined as any, version: 0, bytes: 0, failsOnce: false };
  const { api } = await serveApi(({ method, body }) => {
    if (method === "GET") return state.stored ?? 404;
    if (method !== "POST" && !state.stored) return 404;
    const { resourceVersion = state.stored?.metadata.resourceVersion } = body.metadata;
    if (resourceVersion !== state.stored?.metadata.resourceVersion) return 409;
    state.stored = method === "PATCH" ? patched(state.stored, body) : body;
    state.stored.metadata.resourceVersion = String(++state.version);
    state.bytes += JSON.stringify(body).length;
    if (!state.failsOnce) return state.stored;
    state.failsOnce = false;
    return 403;
  });
  return { api, state };
}

function rolloutOver(size: number) {
  const behind = Array.from({ length: size }, (_, number) => ({ node: `node-${number}`, mode: "iptables" }));
  const journal: any = {
    behind,
    rollout: { ...rolloutOf(), baselines: behind.map(({ node }) => ({ node, failed: [] })) },
  };
  const { rollout } = journal;
  const changes = {
    begin() {
      const batch = journal.behind.slice(0, 5);
      rollout.moved = [...rollout.moved, ...batch];
      rollout.inFlight = batch.map(({ node }: any) => node);
    },
    pass() {
      journal.behind = journal.behind.filter(({ node }: any) => !rollout.inFlight.includes(node));
      rollout.soaking = [...rollout.soaking, ...rollout.inFlight];
      rollout.inFlight = [];
    },
    endWave: () => (rollout.soaking = []),
    rollBack: () => (journal.behind = [...journal.behind, ...rollout.moved.splice(-1)]),
    end: () => (rollout.ending = "paused"),
  };
  return { journal, changes };
}

test("what is read back is what was saved last, whatever has happened to the ConfigMap in between", async () => {
  const { api, state } = await server();
  const change = fc.constantFrom("begin", "pass", "begin", "pass", "endWave", "rollBack", "end");
  const mishap = fc.constantFrom("none", "none", "none", "deleted", "rewritten", "answer lost");
  await fc.assert(
    fc.asyncProperty(fc.array(fc.tuple(change, mishap), { minLength: 5 }), async (steps) => {
      const { journal, changes } = rolloutOver(40);
      const writer = new JournalWriter(api, "agent");
      for (const [name, what] of steps) {
        if (what === "deleted") state.stored = undefined;
        if (what === "rewritten") await saveJournal(api, "agent", rolloutOver(1).journal);
        changes[name]();
        state.failsOnce = what === "answer lost";
        await writer.save(journal).catch((error: unknown) => expect(what, String(error)).toBe("answer lost"));
        expect(await readJournal(api, "agent")).toEqual(journal);
      }
    }),
    { numRuns: 40 },
  );
});

test("a rollout's bytes grow as its nodes do", async () => {
  const bytesPerNode = async (size: number) => {
    const [{ api, state }, { journal, changes }] = [await server(), rolloutOver(size)];
    const writer = new JournalWriter(api, "agent");
    while (journal.behind.length > 0) {
      for (const change of ["begin", "pass"] as const) {
        changes[change]();
        await writer.save(journal);
      }
    }
    return state.bytes / size;
  };
  expect(await bytesPerNode(500)).toBeLessThan(1.25 * (await bytesPerNode(50)));
});
