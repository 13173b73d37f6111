import type { ServerResponse } from "node:http";
import { expect, onTestFinished, test, vi } from "vitest";
import { ApiError } from "../../../../cluster/api/client";
import { findUnreached } from "../../../../cluster/diagnosis/node-address";
import { serveApi } from "../../support/api-server";
import { check } from "../../support/check";
import { skipWaits } from "../../support/clock";
import { node } from "../../support/facts";
import { cutOff } from "../../support/network";
import { hostAddress, type World } from "../../support/probed-cluster";

const failToDial = (response: ServerResponse, status: number) =>
  response.writeHead(status).end(JSON.stringify({ message: `dial tcp ${hostAddress("n1")}:10250: i/o timeout` }));
const seen = `the API server does not reach the kubelet at the Node's address, ${hostAddress("n1")} (i/o timeout)`;

test("a node whose kubelet is not reached is a fault that names its address, and the others are checked", async () => {
  const intercept: World["intercept"] = ({ path }, response) =>
    path.endsWith("/nodes/n1/proxy/healthz") && failToDial(response, 503);
  const { verdict, causes, failures, text, started } = await check({ intercept });
  expect([verdict, causes, failures]).toEqual(["faulty", ["node-address n1"], []]);
  expect(text).toContain(seen);
  expect(text).toMatch(/nodeIp[^]*faulty: the API server does not reach the kubelet on 1 of 3 nodes\.$/);
  expect(new Set(started.map(({ spec }) => spec.nodeName))).toEqual(new Set(["n0", "n2"]));
});

test("without the right to nodes/proxy, a log that does not come shows the same", async () => {
  let cluster: { objects: Map<string, any> } | undefined;
  const intercept: World["intercept"] = ({ path }, response) => {
    if (path.endsWith("/proxy/healthz")) return 403;
    const pod = path.endsWith("/log") && cluster?.objects.get(path.replace(/\/log$/, ""));
    return pod && pod.spec.nodeName === "n1" && failToDial(response, 500);
  };
  const world = { intercept, closed: cutOff("n1") };
  const { verdict, causes, text } = await check(world, {}, (_, given) => (cluster = given));
  expect([verdict, causes]).toEqual(["faulty", ["node-address n1"]]);
  expect(text).toContain(seen);
});

test("an address that two Nodes have explains a failure, and is none by itself", async () => {
  const twin = (each: any) => each.metadata.name === "n1" && (each.status.addresses[0].address = hostAddress("n2"));
  const { causes, text } = await check({ node: twin, closed: cutOff("n1") });
  expect(causes[0]).toBe("node-address n1");
  expect(text).toContain(`the Node's address, ${hostAddress("n2")}, is also that of n2`);
  expect((await check({ node: twin })).causes.join()).not.toContain("node-address");
});

test("a kubelet that listens a moment later is reached", async () => {
  skipWaits();
  let calls = 0;
  const { context } = await serveApi((_, response) => (++calls < 4 ? failToDial(response, 503) : response.end("ok")));
  expect([await findUnreached(context, [node("w1", 2)], 10), calls]).toEqual([new Map(), 4]);
});

test("a request that hangs blames the node only if the API server itself answers", async () => {
  skipWaits();
  let isUp = true;
  const { context, api } = await serveApi(() => (isUp ? {} : 503));
  const follow = vi.spyOn(api, "follow").mockReturnValue({ next: () => new Promise(() => undefined) } as never);
  onTestFinished(() => follow.mockRestore());
  expect((await findUnreached(context, [node("w1", 2)], 10)).get("w1")).toMatch(/192\.0\.2\.2 \(no answer\)$/);
  isUp = false;
  await expect(findUnreached(context, [node("w1", 2)], 10)).rejects.toBeInstanceOf(ApiError);
});
