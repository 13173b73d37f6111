import { describe, expect, test } from "vitest";
import { diagnosisOptionsOf } from "../../../cli/check/options";
import { layers } from "../../../cli/check/report";
import { check, defaults } from "../support/check";
import { closing, cutOff } from "../support/network";
import type { World } from "../support/probed-cluster";

describe("in a large cluster", () => {
  test("traffic and requests grow with the nodes, and every node is tried", async () => {
    const [small, large] = [await check({ size: 20 }), await check({ size: 200 })];
    expect(large.verdict).toBe("healthy");
    expect(new Set(large.nodes.flatMap(({ layers }) => Object.values(layers)))).toEqual(new Set(["ok"]));
    expect(large.tried).toBe(10 * small.tried);
    expect(large.network.asked).toBeLessThan(11 * small.network.asked);
    expect(large.requests.length).toBeLessThanOrEqual(10 * small.requests.length);
    expect(large.requests.length).toBeLessThan(200 * 9);
  });

  test("a network that fails everywhere costs no more requests than that, and fits a screen", async () => {
    const closed: World["closed"] = ({ path, from, to }) => path === "pod" && from !== to;
    const { requests, text, causes } = await check({ size: 60, closed }, { timeout: "3s" });
    expect(causes.map((cause) => cause.split(" ")[0])).toEqual(["unknown"]);
    expect(requests.length).toBeLessThan(60 * 11);
    expect(text.split("\n").length, text).toBeLessThan(35);
  });
});

test.each(layers)("%s is found where it is closed on one node, and no other node is marked", async (layer) => {
  const { verdict, nodes, causes, text } = await check({ size: 5, closed: closing(layer, "n3") });
  expect(verdict, text).toBe("faulty");
  expect(
    nodes.filter(({ layers }) => layers[layer] === "failed").map(({ name }) => name),
    text,
  ).toEqual(["n3"]);
  expect(causes, text).toEqual([expect.stringMatching(/ n3$/)]);
});

test.each([
  ["policy", "healthy"],
  ["sourceAddress", "healthy"],
  ["hostPort", "incomplete"],
  ["podToNode", "incomplete"],
  ["egress", "incomplete"],
  ["nodePort", "faulty"],
  ["udp", "faulty"],
] as const)("a cluster in which no node has %s is %s", async (path, expected) => {
  const { verdict, text } = await check({ closed: closing(path) });
  expect(verdict, text).toBe(expected);
});

test("a node with a smaller MTU is found, with both MTUs", async () => {
  const { causes, text } = await check({ size: 5, mtu: (node) => (node === "n3" ? 1350 : 1450) });
  expect(causes, text).toEqual(["mtu n3"]);
  expect(text).toMatch(/has MTU 1450, .* on n3 .*which has MTU 1350/);
});

test("a faulty sender and a faulty receiver are drawn as such, and their peers are not blamed", async () => {
  const closed: World["closed"] = ({ path, from, to }) =>
    path === "pod" && from !== to && (from === "n1" || to === "n9");
  const { failures, text } = await check({ size: 12, closed });
  expect(
    new Set(
      failures
        .filter(({ layer }) => layer === "pod")
        .map(({ fault, from, to }) => `${fault} ${fault === "sender" ? from : to}`),
    ),
  ).toEqual(new Set(["sender n1", "receiver n9"]));
  expect(text).toMatch(/^FAIL .* n1$[^]*^FAIL .* n9$/m);
  expect(text).toMatch(/ (n\d+, ){3}n\d+ --x--> n9\n +n1 --x--> (n\d+, ){2}n\d+\n/);
});

test("a cluster of one node is checked at every layer", async () => {
  expect((await check({ size: 1 })).text).toMatch(/^(ok +){6}n0$[^]*^healthy/m);
});

test("every pod takes the namespace, image and pull secrets that are given", async () => {
  const options = { namespace: "probes", image: "mirror.test/busybox:1", pullSecret: ["login"] };
  const { requests } = await check({ closed: cutOff("n0") }, options);
  const pods = requests.filter(({ body }) => body.kind === "Pod").map(({ body }) => body);
  const summaries = pods.map(({ metadata, spec }) =>
    [metadata.namespace, spec.containers[0].image, spec.imagePullSecrets[0].name].join(),
  );
  expect(new Set(summaries)).toEqual(new Set(["probes,mirror.test/busybox:1,login"]));
  expect(new Set(pods.map(({ spec }) => spec.containers[0].name))).toEqual(new Set(["probe", "script", "ping"]));
});

test.each([
  [{ namespace: "a/b" }, '--namespace "a/b"'],
  [{ timeout: "soon" }, '--timeout "soon"'],
  [{ startTimeout: "1" }, '--start-timeout "1"'],
  [{ pullSecret: ["ns/name"] }, "--pull-secret"],
  [{ cniConfDir: "net.d" }, '--cni-conf-dir "net.d"'],
])("refuses %j", (options, words) => {
  expect(() => diagnosisOptionsOf({ ...defaults, ...options })).toThrow(words);
});
