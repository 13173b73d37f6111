import { expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { checkFitness } from "../../../../cluster/steps/preflight";
import { fakeNodeJobs } from "../../support/fakes";
import { keptCluster } from "../../support/kept-cluster";
import { liveNode } from "../../support/program";

/** `failures` are by node and job. w2 is down. */
async function checked(failures: Record<string, Error> = {}) {
  const { context, reports } = await keptCluster({
    "/api/v1/nodes/cp1": liveNode("cp1"),
    "/api/v1/nodes/w1": liveNode("w1"),
    "/api/v1/nodes/w2": { ...liveNode("w2"), status: {} },
  });
  const jobs: Record<string, string[]> = {};
  const answer = (node: string, job: string, noted = job) => {
    (jobs[node] ??= []).push(noted);
    const failure = failures[`${node} ${job}`];
    return failure ? Promise.reject(failure) : Promise.resolve("");
  };
  const { run, pull } = fakeNodeJobs();
  run.mockImplementation((node) => answer(node, "run"));
  pull.mockImplementation(async (node, images) => {
    await answer(node, "pull", images.map(({ image }) => image).join());
  });
  const refusal = await checkFitness(context, {
    subject: "Contiv",
    nodes: ["cp1", "w1", "w2"],
    images: [{ image: "netplugin" }, { image: "proxy", nodes: ["cp1"] }],
    job: { purpose: "run Contiv", containers: [] },
    image: "busybox",
    timeoutMs: 1,
  }).catch((error: unknown) => (error as Error).message);
  return { jobs, refusal, reports };
}

test("each node pulls the images that are meant for it, and is then checked", async () => {
  expect(await checked()).toMatchObject({
    jobs: { cp1: ["netplugin,proxy", "run"], w1: ["netplugin", "run"] },
    refusal: undefined,
  });
});

test("every failing node is named with its reason", async () => {
  const { jobs, refusal, reports } = await checked({
    "cp1 pull": new Failure("no such image"),
    "w1 run": new Failure("no v2 API"),
  });
  expect(refusal).toMatch(/^Not every node can run Contiv.*cp1.*no such image.*w1.*no v2 API/s);
  expect([jobs.cp1, reports]).toEqual([["netplugin,proxy"], []]);
});

test("a node that has gone down is skipped, and not said to have the images", async () => {
  expect(await checked({ "w2 pull": new Failure("the node is down") })).toMatchObject({
    refusal: undefined,
    reports: ["w2: skipped, down", "the images are on cp1, w1"],
  });
});

test("an error of Weft's own is not hidden by a node that is down", async () => {
  expect((await checked({ "w2 pull": new TypeError("a bug") })).refusal).toBe("a bug");
});
