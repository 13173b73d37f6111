import { expect, test } from "vitest";
import { enlistPeers } from "../../../../cluster/migration/gate";

test.each([
  ["two peers are enough", "ok ok ok", 2, []],
  ["others take the place of full nodes", "unavailable ok unavailable ok ok", 4, []],
  ["one peer will do", "unavailable ok", 2, []],
  ["a side on which no node has room fails", "unavailable unavailable", 2, ["0", "1"]],
  ["a peer whose pod gets no network fails", "network ok ok", 2, ["0"]],
])("%s", async (_, nodes, asked, failing) => {
  const kinds: any[] = nodes.split(" ");
  const started: string[] = [];
  const obstacles = await enlistPeers(Object.keys(kinds), (node) => {
    started.push(node);
    const kind = kinds[Number(node)];
    return Promise.resolve(kind === "ok" ? undefined : { kind, reason: "" });
  });
  expect([started.length, [...obstacles.keys()]]).toEqual([asked, failing]);
});
