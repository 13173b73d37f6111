import { describe, expect, test } from "vitest";
import { annotations, labels, unverifiedTaint } from "../../../../cluster/names";
import { awaitAgents, type Readiness } from "../../../../cluster/steps/readiness";
import { listOf, serveApi } from "../../support/api-server";
import { daemonSet } from "../../support/facts";

const podsPath = "/api/v1/namespaces/kube-system/pods";
const isReady = (status: string) => ({ conditions: [{ type: "Ready", status }] });
const podStates = {
  ready: isReady("True"),
  slow: { containerStatuses: [{ name: "agent", restartCount: 0, state: { running: {} } }] },
  stuck: { containerStatuses: [{ name: "agent", restartCount: 3, state: { running: {} } }] },
  absent: undefined,
};

/** The state of a node's pod, and what is special about the node. */
type Nodes = Record<string, [keyof typeof podStates, ("down" | "new" | "elsewhere")?]>;

/** A pod that is deleted gets a successor that is Ready. */
async function awaited(nodes: Nodes, input: Partial<Readiness> = {}) {
  const agent = daemonSet("kube-system", "agent", {}, { nodeSelector: { runs: "yes" } });
  agent.metadata.labels = { [labels.agent]: "agent" };
  agent.metadata.annotations = { [annotations.revision]: "1", [annotations.settings]: "{}" };
  const pod = (name: string, nodeName: string, status: object) => ({
    metadata: { namespace: "kube-system", name, uid: name, ownerReferences: [{ uid: agent.metadata.uid }] },
    spec: { nodeName, containers: [{ name: "agent" }] },
    status,
  });
  const entries = Object.entries(nodes);
  const lists: Record<string, unknown[]> = {
    "/apis/apps/v1/daemonsets": [agent],
    "/api/v1/nodes": entries.map(([name, [, trait]]) => ({
      metadata: { name, labels: { runs: trait === "elsewhere" ? "no" : "yes" } },
      spec: { taints: trait === "new" ? [unverifiedTaint] : [] },
      status: isReady(trait === "down" ? "Unknown" : "False"),
    })),
    [podsPath]: entries.flatMap(([name, [state]]) => (state === "absent" ? [] : pod(name, name, podStates[state]))),
  };
  const { promise: watch, resolve: watching } = withResolver<{ write: (line: string) => unknown }>();
  const { context, reports, requests } = await serveApi(({ method, path, query }, response) => {
    if (query.watch && path === podsPath) watching(response);
    if (query.watch) return response;
    if (path.endsWith("/log")) return response.end("waiting for etcd");
    if (method === "DELETE") {
      const name = path.slice(podsPath.length + 1);
      const event = { type: "ADDED", object: pod(`${name}-next`, name, podStates.ready) };
      void watch.then((stream) => stream.write(`${JSON.stringify(event)}\n`));
    }
    return method === "GET" ? listOf(lists[path] ?? []) : {};
  });
  const terms = { agents: ["agent"], needs: "all", exclude: [], timeoutMs: 1, ...input } as const;
  const failure = await awaitAgents(context, terms).catch((error: unknown) => (error as Error).message);
  const writes = requests.filter(({ method }) => method !== "GET");
  return { failure, reports, writes, written: writes.map(({ method, path }) => `${method} ${path.split("/").at(-1)}`) };
}

function withResolver<T>() {
  let resolve = (_value: T): void => undefined;
  const promise = new Promise<T>((settle) => (resolve = settle));
  return { promise, resolve };
}

const patient = { timeoutMs: 30_000 };

describe("on all nodes", () => {
  test("leaves out those that are down, new, excluded or not meant to run it, and writes nothing", async () => {
    const nodes: Nodes = {
      cp1: ["ready"],
      w1: ["ready"],
      w2: ["stuck", "down"],
      w3: ["stuck", "new"],
      w4: ["stuck"],
      w5: ["absent", "elsewhere"],
    };
    expect(await awaited(nodes, { exclude: ["w4"] })).toMatchObject({
      failure: undefined,
      reports: ["agent is Ready on cp1, w1"],
      writes: [],
    });
  });

  test("names each node that fails, with the log of a pod that runs", async () => {
    const { failure } = await awaited({ cp1: ["ready"], w1: ["slow"], w2: ["absent"] });
    expect(failure).toMatch(/^agent is not Ready/);
    expect(failure).toMatch(/w1.*not Ready after.*waiting for etcd/s);
    expect(failure).toMatch(/w2.*has no pod there/s);
    expect(failure).not.toContain("cp1");
  });

  test("gives a pod that is stuck a fresh start", async () => {
    expect(await awaited({ cp1: ["ready"], w1: ["stuck"] }, patient)).toMatchObject({
      failure: undefined,
      written: ["DELETE w1"],
    });
  });
});

describe("on one node", () => {
  test("does not wait for the others", async () => {
    const { reports } = await awaited({ cp1: ["slow"], cp2: ["ready"] }, { needs: "one", timeoutMs: 3_600_000 });
    expect(reports).toEqual(["agent is Ready on cp2"]);
  });

  test("does not count the stale status of a node that is down", async () => {
    const { failure } = await awaited({ cp1: ["ready", "down"], cp2: ["slow"] }, { needs: "one" });
    expect(failure).toMatch(/^agent is not Ready.*cp2/s);
  });
});

test.each(["one", "all"] as const)("no node at all is not enough for %s", async (needs) => {
  expect((await awaited({ w1: ["absent", "elsewhere"] }, { needs })).failure).toContain("No node that is up runs it");
});

test("a restart forgets the probes first, so that a run that is killed leaves the nodes due", async () => {
  const terms = { ...patient, restart: true, forgetProbes: true };
  const { reports, writes, written } = await awaited({ cp1: ["ready"], w1: ["ready"] }, terms);
  expect(written).toEqual(["PATCH cp1", "PATCH w1", "DELETE cp1", "DELETE w1"]);
  expect(writes[0]?.body).toEqual({ metadata: { annotations: { "weft/probed-agent": null } } });
  expect(reports).toEqual(["restarting agent on cp1, w1", "agent is Ready on cp1, w1"]);
});

test("an agent that has been deleted is named", async () => {
  const { failure } = await awaited({ cp1: ["ready"] }, { agents: ["agent", "other"] });
  expect(failure).toContain("Someone has deleted other");
});
