import { writeFileSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { admit } from "../../../../cluster/steps/verify";
import { loadKubeconfig } from "../../../../cluster/api/kubeconfig";
import { withLock } from "../../../../cluster/nodes/lock";
import { claim, release } from "../../../../cluster/steps/claim";
import { kubeconfigFor, oneObject, serveApi } from "../../support/api-server";
import { daemonSet, node } from "../../support/facts";
import { Sandbox } from "../../support/files";

const named = (name: string, resourceVersion = "1") => ({ metadata: { name, resourceVersion } });
const patient = { timeout: 30_000 };

describe("the kubeconfig", () => {
  test("of several files is read as kubectl reads it: the first wins, and a missing one is passed over", () => {
    const box = new Sandbox();
    const files = [
      ["a", "one"],
      ["b", "one"],
      ["c", "two"],
    ].map(([file, context]) => box.write(file!, kubeconfigFor(`https://${file}.invalid`, context)));
    vi.stubEnv("KUBECONFIG", [box.path("missing"), ...files].join(":"));
    expect(loadKubeconfig({}).cluster.server).toBe("https://a.invalid");
    expect(loadKubeconfig({ context: "two" }).cluster.server).toBe("https://c.invalid");
    expect(() => loadKubeconfig({ context: "three" })).toThrow('no context "three". It has: one, one, two');
  });

  test("is never guessed", () => {
    const box = new Sandbox();
    vi.stubEnv("HOME", box.root);
    vi.stubEnv("KUBECONFIG", undefined);
    expect(() => loadKubeconfig({})).toThrow(`There is no kubeconfig at ${box.path(".kube/config")}.`);
  });

  test.each(["utf8", "utf16le"] as const)("may be %s with a byte order mark", (encoding) => {
    const kubeconfig = new Sandbox().path("config");
    writeFileSync(kubeconfig, `\ufeff${kubeconfigFor("https://a.invalid", "zoë")}`, encoding);
    expect(loadKubeconfig({ kubeconfig }).context).toBe("zoë");
  });

  test("may repeat a key, and spell a boolean as YAML 1.1 does", () => {
    const kubeconfig = `current-context: old
current-context: it
contexts: [{name: it, context: {cluster: it}}]
users:
clusters: [{name: it, cluster: {server: "https://a.invalid/under/", insecure-skip-tls-verify: yes}}]`;
    const cluster = { server: "https://a.invalid/under", "insecure-skip-tls-verify": true };
    expect(loadKubeconfig({ kubeconfig }).cluster).toEqual(cluster);
  });

  test.each(["", "ftp://a.invalid", "https://[oops"])("is refused for the server '%s'", (server) => {
    expect(() => loadKubeconfig({ kubeconfig: kubeconfigFor(server) })).toThrow('context "test" has no server, or one');
  });

  test("is not quoted when it is broken", () => {
    expect(() => loadKubeconfig({ kubeconfig: "token: hunter2\n  oops: [" })).toThrow(
      /^The kubeconfig cannot be read: (?!.*hunter2)/s,
    );
  });
});

describe("the client", () => {
  test("does not repeat a refusal, and takes only a 404 for absence", async () => {
    const { api, requests } = await serveApi(({ path }) => (path === "/secret" ? 403 : 404));
    await expect(api.find("/secret")).rejects.toMatchObject({ status: 403, message: "status 403" });
    expect(await api.find("/gone")).toBeUndefined();
    expect(requests).toHaveLength(2);
  });

  test("gives up on a server that keeps hanging up", async () => {
    const { api } = await serveApi((_, response) => response.destroy());
    await expect(api.get("/x")).rejects.toThrow(/cannot be reached/);
  });
});

describe("the lock", () => {
  test("lets one step work at a time, and is gone afterwards, also after a failure", async () => {
    const lease = oneObject();
    const { context, reports } = await serveApi(lease.answer);
    const order: string[] = [];
    const work = async () => {
      order.push("start");
      await vi.waitFor(() => expect(reports).toHaveLength(1), patient);
      order.push("end");
      throw new Error("failed");
    };
    await Promise.allSettled([withLock(context, work), withLock(context, work)]);
    expect([order, lease.object]).toEqual([["start", "end", "start", "end"], undefined]);
  });

  test("is taken from a run that died", async () => {
    const { context } = await serveApi(
      oneObject({ spec: { holderIdentity: "dead", renewTime: "2020-01-01T00:00:00.000000Z" } }).answer,
    );
    expect(await withLock(context, () => Promise.resolve("worked"))).toBe("worked");
  });

  test("stops the work when it is lost, and leaves the new holder's alone", async () => {
    const lease = oneObject();
    const { context } = await serveApi(lease.answer);
    const losing = withLock(context, async ({ signal }) => {
      lease.object.spec.holderIdentity = "other";
      await vi.waitFor(() => expect(signal.aborted).toBe(true), patient);
      signal.throwIfAborted();
    });
    await expect(losing).rejects.toThrow("taken this run's lock");
    expect(lease.object.spec.holderIdentity).toBe("other");
  });
});

test("of two stacks that claim a cluster together one wins, and only that one can release it", async () => {
  const record = oneObject();
  const { context } = await serveApi(record.answer);
  const claims = ["a", "b"].map((id) => ({ owner: { id, stack: "weft/prod" }, parts: ["network" as const] }));
  const outcomes = (await Promise.allSettled(claims.map((each) => claim(context, each)))).map(({ status }) => status);
  expect(outcomes.toSorted()).toEqual(["fulfilled", "rejected"]);
  await release(context, claims[outcomes.indexOf("rejected")]!);
  expect(record.object).toBeDefined();
  await release(context, claims[outcomes.indexOf("fulfilled")]!);
  expect(record.object).toBeUndefined();
});

test("untainting a node keeps a taint that someone adds meanwhile", async () => {
  const [unverified, other] = [{ key: "weft/unverified" }, { key: "other" }];
  const replies = [
    { ...named("w1"), spec: { taints: [unverified] } },
    409,
    { ...named("w1", "2"), spec: { taints: [unverified, other] } },
    {},
  ];
  const { api, requests } = await serveApi(() => replies.shift());
  const agent = (name: string, pod: object) => ({
    name,
    revision: "r1",
    settings: {},
    behind: new Set<string>(),
    daemonSet: daemonSet("ns", name, {}, pod),
  });
  await admit(
    api,
    node("w1", 1),
    { agents: [agent("agent", {}), agent("elsewhere", { nodeSelector: { zone: "b" } })] },
    "traffic",
  );
  expect(requests.at(-1)!.body).toEqual({
    metadata: { resourceVersion: "2", annotations: { "weft/probed-agent": "r1/uid-agent" } },
    spec: { taints: [other] },
  });
});
