// Where the probe's pods run in a rollout: peers that fail, nodes that are full, and namespaces that refuse objects.
import { describe, expect, test } from "vitest";
import { closing, cutOff, type Leg } from "../../support/network";
import { refusing, type World } from "../../support/probed-cluster";
import { afterBaseline, flows, full, symptoms, trafficIn } from "../../support/traffic";

describe.each(["n0", "n2", "n3"])("a peer, %s,", (peer) => {
  const peerFailures: [string, (run: Awaited<ReturnType<typeof trafficIn>>) => World][] = [
    ["is cut off from the pod network", () => ({ closed: cutOff(peer) })],
    ["is cut off altogether", () => ({ closed: cutOff(peer), execStatus: (node) => node === peer && 500 })],
    ["reboots", (run) => ({ closed: () => run.removePodsOn(peer) })],
  ];

  test.each(peerFailures)("that %s does not fail a good change", async (_, peerFailure) => {
    const run = await afterBaseline({ size: 5 });
    expect(await run.change("n1", peerFailure(run))).toBe(flows);
  });

  test.each(peerFailures)("that %s does not hide a bad change", async (_, peerFailure) => {
    const run = await afterBaseline({ size: 5 });
    const after = peerFailure(run);
    const closed = (leg: Leg) => after.closed!(leg) || closing("nodePort", "n1")(leg);
    expect(await run.change("n1", { ...after, closed })).toMatch(symptoms.nodePort);
  });
});

test("a peer that has the change, and is cut off, fails the change", async () => {
  const run = await afterBaseline({ size: 5 });
  run.state.moved = [{ node: "n2", mode: "" }];
  expect(await run.change("n1", { closed: cutOff("n2") })).toMatch(/^failed: a pod cannot reach a pod on n2/);
});

test("an endpoint that is cut off between two changes holds up neither", async () => {
  const world: World = { size: 5 };
  const run = await afterBaseline(world);
  world.closed = cutOff("n0");
  expect(await run.change("n3")).toBe(flows);
});

describe("a node", () => {
  test("that is full is unchecked, is no pass, and holds up no other", async () => {
    const run = await trafficIn({ podStatus: (node) => node === "n1" && full });
    const { baselines, unchecked } = await run.baseline();
    expect([...unchecked]).toEqual([["n1", "a new pod does not run: OutOfpods"]]);
    expect(baselines.map(({ node }) => node)).toEqual(["n0", "n2"]);
    expect(await run.change("n1")).toBe("unchecked: a new pod does not run: OutOfpods");
    expect(await run.change("n0")).toBe(flows);
  });

  test.each([
    ["no room for another pod", { allocatable: { pods: "3" } }],
    ["DiskPressure", { conditions: ["Ready", "DiskPressure"].map((type) => ({ type, status: "True" })) }],
  ])("with %s can check a proxy, but not a plugin", async (words, status) => {
    const run = await afterBaseline({ node: (node) => Object.assign(node.status, status) });
    expect(await run.change("n1", {}, { isPlugin: true })).toBe(`unchecked: the node has ${words}`);
    expect(await run.change("n1")).toBe(flows);
  });
});

describe("a namespace that refuses", () => {
  test("host ports has them checked from the agent's", async () => {
    const run = await afterBaseline({ intercept: refusing("hostPort", "probe") });
    expect(await run.change("n0", {}, { isPlugin: true })).toBe(flows);
    expect(await run.change("n1", { closed: closing("hostPort", "n1") })).toMatch(symptoms.hostPort);
    expect(run.reports).toEqual([]);
  });

  test.each([
    ["hostPort", "hostPort"],
    ["NodePort", "nodePort"],
    ["NetworkPolicy", "policy"],
  ])("every %s has the other paths checked, and is told so", async (words, path) => {
    const run = await afterBaseline({ intercept: refusing(words) });
    expect(run.reports).toEqual([`not checked, since no node has it before the change: ${path}`]);
    expect(await run.change("n0")).toBe(flows);
    expect(await run.change("n1", { closed: closing("udp", "n1") })).toMatch(symptoms.udp);
  });
});

test.each([
  ["kube-proxy", false, ["host", "pod"]],
  ["the plugin", true, ["host", "pod", "new"]],
])("a rollout of %s starts few pods, however many steps it takes, and leaves nothing", async (_, isPlugin, roles) => {
  const run = await afterBaseline({ size: 5 });
  const all = ["n0", "n1", "n2", "n3", "n4"];
  for (const [index, node] of all.entries()) {
    if (index % 2 === 0) run.nextStep();
    expect(await run.change(node, {}, { isPlugin })).toBe(flows);
  }
  run.nextStep();
  expect([...(await run.traffic.probe(all, [], { signal: run.signal })).values()].flat()).toSatisfy((results: any[]) =>
    results.every(({ outcome }) => outcome === "ok"),
  );
  const started = run.started.map(({ spec, metadata }) => `${spec.nodeName} ${metadata.labels["weft/probe"]}`);
  expect(started.sort()).toEqual(all.flatMap((node) => roles.map((role) => `${node} ${role}`)).sort());
  await run.traffic.pods.close();
  expect([...run.objects.keys()]).toEqual([]);
});

test("a peer that loses its host's pod does not fail a good change", async () => {
  const run = await afterBaseline({ size: 5 });
  await run.api.delete(`/api/v1/namespaces/agents/pods/${run.traffic.pods.hostPodOn("n2")!.metadata!.name}`);
  expect(await run.change("n1")).toBe(flows);
});

test("a peer that masquerades its pods does not hide that a node begins to", async () => {
  const run = await afterBaseline({ size: 5, closed: closing("sourceAddress", "n2") });
  const closed = ({ path, from }: Leg) => path === "sourceAddress" && ["n1", "n2"].includes(from);
  expect(await run.change("n1", { closed })).toMatch(symptoms.sourceAddress);
});
