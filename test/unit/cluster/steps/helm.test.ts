import { expect, test } from "vitest";
import { isKnownToHelm } from "../../../../cluster/state/helm";
import { hideFromHelm } from "../../../../cluster/steps/helm";
import { listOf, serveApi } from "../../support/api-server";

const release = { namespace: "net", name: "cilium" };
const records = listOf(["v1", "v2"].map((name) => ({ metadata: { name } })));

test("hiding a release relabels each of its Secrets, and deletes none", async () => {
  const { context, requests } = await serveApi(({ method }) => (method === "GET" ? records : {}));
  await hideFromHelm(context, release);
  expect(requests[0]!.query.labelSelector).toBe("owner=helm,name=cilium");
  expect(requests.slice(1).map(({ method, path, body }) => [method, path, body.metadata.labels])).toEqual(
    ["v1", "v2"].map((name) => ["PATCH", `/api/v1/namespaces/net/secrets/${name}`, { owner: "weft" }]),
  );
});

test.each([
  ["has records", records, true],
  ["has none", listOf([]), false],
  ["may not be read", 403, false],
])("a release that %s", async (_, answer, isKnown) => {
  const { api } = await serveApi(() => answer);
  expect(await isKnownToHelm(api, release)).toBe(isKnown);
});
