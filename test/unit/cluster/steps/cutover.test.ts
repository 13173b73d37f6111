import { expect, test } from "vitest";
import { Failure } from "../../../../cluster/failure";
import { probeBatchSize } from "../../../../cluster/nodes/each-node";
import { checkCutover } from "../../../../cluster/steps/cutover";
import { fakeNodeJobs } from "../../support/fakes";
import { keptCluster } from "../../support/kept-cluster";

const prepare = { purpose: "prepare", containers: [] };
const handover = { unit: "calico.service", label: "ready", cutover: { prepare, files: [] } };

/** `answers` has what differs from a node that passes, by node and job. */
async function checked(nodes: string[], answers: Record<string, string | Failure> = {}) {
  const { context, reports } = await keptCluster({});
  const jobs: Record<string, string[]> = {};
  const answer = (node: string, job: string) => {
    (jobs[node] ??= []).push(job);
    const said = answers[`${node} ${job}`] ?? "present";
    return said instanceof Failure ? Promise.reject(said) : Promise.resolve(said);
  };
  const { run, pull } = fakeNodeJobs();
  run.mockImplementation((node, job) => answer(node, job === prepare ? "prepare" : "inspect"));
  pull.mockImplementation((node) => answer(node, "pull").then(() => undefined));
  const input = { handover, nodes, images: [{ image: "calico" }], image: "busybox", timeoutMs: 1 };
  const refusal = await checkCutover(context, input).catch((error: unknown) => (error as Error).message);
  return { jobs, refusal, reports };
}

test("each node's unit is checked, its name is noted, and its images are pulled", async () => {
  const all = ["inspect", "prepare", "pull"];
  expect(await checked(["cp1", "w1"])).toEqual({
    jobs: { cp1: all, w1: all },
    refusal: undefined,
    reports: ["calico.service is ready for the cutover on cp1, w1"],
  });
});

test("every failing node of a batch is named, and gets no further job", async () => {
  const { jobs, refusal, reports } = await checked(["w1", "w2", "w3"], {
    "w1 inspect": "absent",
    "w2 prepare": new Failure("it runs Calico 2"),
    "w3 pull": new Failure("no such image"),
  });
  expect(refusal).toMatch(/^The cutover cannot begin.*w1.*but no calico.service.*w2.*Calico 2.*w3.*no such image/s);
  expect([jobs.w1, jobs.w2, reports]).toEqual([["inspect"], ["inspect", "prepare"], []]);
});

test("no batch follows one that has failed", async () => {
  const nodes = Array.from({ length: probeBatchSize + 1 }, (_, index) => `w${index}`);
  expect(Object.keys((await checked(nodes, { "w0 inspect": "absent" })).jobs)).toEqual(nodes.slice(0, -1));
});
