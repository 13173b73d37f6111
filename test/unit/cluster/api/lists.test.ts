import type { ServerResponse } from "node:http";
import { gzipSync } from "node:zlib";
import { describe, expect, test, vi } from "vitest";
import { Api } from "../../../../cluster/api/client";
import { LiveList } from "../../../../cluster/api/live-list";
import { ApiError, backoffMs } from "../../../../cluster/api/transport";
import { listOf, serveApi } from "../../support/api-server";

const named = (name: string, resourceVersion = "1") => ({ metadata: { name, resourceVersion } });
const event = (type: string, object: object) => `${JSON.stringify({ type, object })}\n`;
const added = (name: string, version: string) => event("ADDED", named(name, version));

/** Gives these replies in turn, and then leaves requests open. */
function serveInTurn(...replies: (object | number | ((response: ServerResponse) => unknown))[]) {
  return serveApi((_, response) => {
    const reply = replies.shift() ?? response;
    if (typeof reply !== "function") return reply;
    reply(response);
    return response;
  });
}

const cut = (text: string) => (response: ServerResponse) => response.write(text, () => response.destroy());
const ended = (text: string) => (response: ServerResponse) => response.end(text);

describe("a list", () => {
  const [first, last] = [listOf([1], { continue: "next" }), listOf([2])];

  test("is read page by page, each with the selector", async () => {
    const { api, requests } = await serveInTurn(first, last);
    expect((await api.list("/things", { labelSelector: "a=b&c" })).items).toEqual([1, 2]);
    expect(requests.map(({ query }) => query)).toEqual([
      { labelSelector: "a=b&c", limit: "500" },
      { labelSelector: "a=b&c", continue: "next", limit: "500" },
    ]);
  });

  test.each([
    ["a 429", 429],
    ["a connection that is cut in a page", cut('{"items":[')],
  ])("asks for the same page again after %s", async (_, fault) => {
    const { api, requests } = await serveInTurn(first, fault, last);
    expect((await api.list("/things")).items).toEqual([1, 2]);
    expect(requests.map(({ query }) => query.continue)).toEqual([undefined, "next", "next"]);
  });

  test("waits out 429s for longer than it waits for a server that is away", async () => {
    const { kubeconfig } = await serveInTurn(429, 429, last, 503, 503, last);
    const hasty = await Api.connect({ kubeconfig }, 0);
    expect((await hasty.list("/things")).items).toEqual([2]);
    await expect(hasty.list("/things")).rejects.toMatchObject({ status: 503 });
  });

  test("starts over when its continue token has expired, and keeps nothing of the old pages", async () => {
    const { api, requests } = await serveInTurn(
      listOf(["stale"], { continue: "old" }),
      410,
      listOf([1], { continue: "new", resourceVersion: "7" }),
      listOf([2], { resourceVersion: "7" }),
    );
    expect(await api.list("/things")).toEqual({ items: [1, 2], resourceVersion: "7" });
    expect(requests.map(({ query }) => query.continue)).toEqual([undefined, "old", undefined, "new"]);
  });

  test("fails if its token expires every time", async () => {
    const { api } = await serveApi(({ query }) => (query.continue ? 410 : first));
    await expect(api.list("/things")).rejects.toMatchObject({ status: 410 });
  });

  test("may come compressed", async () => {
    const { api } = await serveInTurn((response) =>
      response.req.headers["accept-encoding"] === "gzip"
        ? response.setHeader("content-encoding", "gzip").end(gzipSync(JSON.stringify(last)))
        : response.writeHead(406).end(),
    );
    expect((await api.list("/things")).items).toEqual([2]);
  });
});

describe("a live list", () => {
  /** Returns what it has asked for by the time it holds these names: a list, or a watch from some version. */
  async function follow(replies: Parameters<typeof serveInTurn>, names: string[]) {
    const { api, context, requests } = await serveInTurn(listOf([named("a")]), ...replies);
    const list = await LiveList.follow(api, "/things", {}, context.signal);
    await vi.waitFor(() => expect(list.items.map(({ metadata }) => metadata?.name)).toEqual(names), 30_000);
    return requests.slice(0, replies.length + 1).map(({ query }) => query.resourceVersion ?? "list");
  }

  test("goes on from the last event or bookmark when the server ends a watch", async () => {
    const bookmark = event("BOOKMARK", { metadata: { resourceVersion: "5" } });
    const replies = [ended(added("b", "2")), ended(bookmark), ended(event("DELETED", named("a", "6")))];
    expect(await follow(replies, ["b"])).toEqual(["list", "1", "2", "5"]);
  });

  test.each([
    ["a connection that is cut in an event", cut('{"type":')],
    ["a watch that a proxy ends in an event", ended('{"type":')],
    ["a server that hangs up", (response: ServerResponse) => response.destroy()],
    ["a 429", 429],
    ["a 429 as an event", ended(event("ERROR", { code: 429 }))],
  ])("goes on without another list after %s", async (_, fault) => {
    const replies = [ended(added("b", "2")), fault, ended(added("c", "3"))];
    expect(await follow(replies, ["a", "b", "c"])).toEqual(["list", "1", "2", "2"]);
  });

  test.each([
    ["a status", 410],
    ["an event", ended(event("ERROR", { code: 410 }))],
  ])("lists again when its version has expired, told as %s, and drops what was deleted meanwhile", async (_, gone) => {
    const replies = [gone, listOf([named("b")], { resourceVersion: "8" }), ended(added("c", "9"))];
    expect(await follow(replies, ["b", "c"])).toEqual(["list", "1", "list", "8"]);
  });

  test("keeps listing until that works", async () => {
    expect(await follow([410, 403, listOf([named("b")])], ["b"])).toEqual(["list", "1", "list", "list"]);
  });
});

test("a pause is as long as the server asks, within reason, and otherwise grows", async () => {
  const { api, context } = await serveInTurn(
    (response) => response.writeHead(429, { "retry-after": "7" }).end(),
    ended(event("ERROR", { code: 429, details: { retryAfterSeconds: 3600 } })),
  );
  const refusal = () =>
    api
      .watch("/things", {}, context.signal)
      .next()
      .catch((error: unknown) => error);
  expect([backoffMs(await refusal(), 1), backoffMs(await refusal(), 1)]).toEqual([7000, 30_000]);
  expect([1, 2, 3, 2000].map((failures) => backoffMs(new ApiError(0, ""), failures))).toEqual([100, 200, 400, 2000]);
});
