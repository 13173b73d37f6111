import { expect, test } from "vitest";
import { contivInspection } from "../../../../components/contiv/inspect";
import { listOf, serveApi } from "../../support/api-server";
import { answers, infraNet, podNet } from "../../support/contiv";

const pods = "/api/v1/namespaces/kube-system/pods";
const secret = "/api/v1/namespaces/kube-system/secrets/contiv-proxy-server-certs";

const pod = (name: string, status = "True") => ({
  metadata: { namespace: "kube-system", name },
  status: { conditions: [{ type: "Ready", status }] },
});

const netmaster = (name: string, networks: unknown = [infraNet(), podNet]) => ({
  [`${pods}/${name}:9999/proxy/api/v1/globals/global/`]: { fwdMode: "routing", pvtSubnet: "172.19.0.0/16" },
  [`${pods}/${name}:9999/proxy/api/v1/networks/`]: networks,
});

async function inspected(netmasters: object[], more: Record<string, unknown> = {}) {
  const objects: Record<string, unknown> = { [pods]: listOf(netmasters), ...more };
  const { api, requests } = await serveApi(({ path }, response) =>
    objects[path] === null ? response.end("null") : objects[path],
  );
  return { ...(await contivInspection.read({}, api)), requests };
}

test("netmaster is asked through the API server, and only read", async () => {
  const found = await inspected([pod("a")], netmaster("a"));
  expect(found.netmaster).toEqual(answers());
  expect(new Set(found.requests.map(({ method }) => method))).toEqual(new Set(["GET"]));
  expect(found.requests.find(({ path }) => path === pods)?.query.labelSelector).toBe("k8s-app=contiv-netmaster");
});

test("a list of null has no networks", async () => {
  expect((await inspected([pod("a")], netmaster("a", null))).netmaster).toEqual(answers([]));
});

test("any netmaster that answers will do", async () => {
  expect((await inspected([pod("a"), pod("b")], netmaster("b"))).netmaster).toEqual(answers());
});

test("one that is not Ready is not asked", async () => {
  expect((await inspected([])).netmaster).toBe("unready");
  expect((await inspected([pod("a", "False")], netmaster("a"))).netmaster).toBe("unready");
});

test.each([403, 404, 503])("status %i makes it unreachable, and is no error", async (status) => {
  expect((await inspected([pod("a")], netmaster("a", status))).netmaster).toBe("unreachable");
});

test.each([
  [{ data: { "tls.crt": "" } }, { data: { "tls.crt": "" } }],
  [404, "absent"],
  [403, "forbidden"],
])("a Secret that is answered with %j is %j", async (answer, expected) => {
  expect((await inspected([], { [secret]: answer })).secret).toEqual(expected);
});

test("any other failure to read the Secret is not taken for its absence", async () => {
  await expect(inspected([], { [secret]: 401 })).rejects.toThrow("status 401");
});
