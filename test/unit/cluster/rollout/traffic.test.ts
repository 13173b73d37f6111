// The gate's probe on a simulated network: a baseline, a change to one node, and the verdict on it.
import { describe, expect, test } from "vitest";
import { type Path, pathNames } from "../../../../cluster/probe/checks";
import { listOf } from "../../support/api-server";
import { closing, cutOff, type Leg } from "../../support/network";
import { refusing, type World } from "../../support/probed-cluster";
import { probeSettings, trafficIn } from "../../support/traffic";

const flows = "traffic: traffic flows";
const full = { phase: "Failed", message: "OutOfpods" };

async function afterBaseline(...args: Parameters<typeof trafficIn>) {
  const run = await trafficIn(...args);
  expect([...(await run.baseline()).unchecked]).toEqual([]);
  return run;
}

const symptoms: Record<Path, RegExp> = {
  pod: /pod cannot reach a pod on n\d[^]*a firewall or a wrong interface/,
  fullSize: /with small packets, but not with 64 kB[^]*MTU/,
  service: /cannot reach a new Service[^]*kube-proxy is not writing/,
  serviceChange: /still gets the earlier endpoints[^]*does not follow changes/,
  udp: /cannot reach a Service over UDP/,
  hairpin: /cannot reach itself through a Service/,
  nodePort: /the host n\d cannot reach a NodePort on n1[^]*nodePortAddresses/,
  localNodePort: /cannot reach a NodePort with externalTrafficPolicy Local on n1/,
  hostPort: /cannot reach a host port on n1/,
  hostToPod: /the host cannot reach a pod of its own[^]*the host cannot reach a pod on n\d/,
  hostToService: /the host cannot reach a Service/,
  podToNode: /pod cannot reach its own node/,
  egress: /cannot reach n\d, outside the pod range/,
  sourceAddress: /as 10.1.0.1, and no longer with its own address/,
  policy: /reaches a port that a NetworkPolicy denies/,
  connection: /a pod has lost a connection that was open[^]*the host has lost a connection/,
  dns: /gets no answer from the cluster's DNS/,
  api: /cannot reach the API's Service/,
};
const essential: Path[] = ["pod", "fullSize", "service", "serviceChange"];
const optional = pathNames.filter((path) => !essential.includes(path));

describe.each([
  ["kube-proxy", false],
  ["the plugin", true],
])("a change of %s", (_, isPlugin) => {
  test.each([1, 2, 3, 6])("passes if it is harmless, on %i nodes", async (size) => {
    const run = await afterBaseline({ size });
    expect(await run.change("n0", {}, { isPlugin })).toBe(flows);
    expect(run.reports).toEqual([]);
  });

  test.each(pathNames)("fails if it closes %s", async (path) => {
    const verdict = await (await afterBaseline()).change("n1", { closed: closing(path, "n1") }, { isPlugin });
    expect(verdict).toMatch(/^failed/);
    expect(verdict).toMatch(symptoms[path]);
    const advised = /acceptLoss\["this-change"\]' (.*)/.exec(verdict)?.[1];
    expect(advised).toBe(essential.includes(path) ? undefined : path);
  });
});

test.each<[string, World, RegExp]>([
  ["closes a port that a policy allows", { closed: ({ port }) => port === "tcp/8085" }, /a NetworkPolicy allows/],
  [
    "closes the way into the node alone",
    { closed: ({ from, to }) => from !== to && to === "n1" },
    /n2 cannot reach a new pod on n1/,
  ],
  ["leaves a Service one endpoint", { pinsClients: true }, /only one of the two endpoints/],
  ["gives pods more than the tunnel takes", { mtu: () => 1500, tunnelMtu: () => 1450 }, /flannel.1 on n1 takes 1450/],
  ["lets no pod start", { podStatus: () => ({ phase: "Pending" }) }, /a new pod does not run/],
])("a change fails if it %s", async (_, after, words) => {
  const verdict = await (await afterBaseline()).change("n1", after, { isPlugin: true });
  expect(verdict).toMatch(/^failed/);
  expect(verdict).toMatch(words);
});

test.each([1350, 1500])("an MTU of %i passes only if the stack changes it", async (mtu) => {
  const changing = async (changesMtu: boolean) =>
    (await afterBaseline()).change(
      "n1",
      { mtu: (node) => (node === "n1" ? mtu : 1450) },
      { isPlugin: true, changesMtu },
    );
  expect([await changing(true), await changing(false)]).toEqual([flows, expect.stringContaining(`has MTU ${mtu}`)]);
});

test("a larger MTU that the stack asks for must fit through the node's tunnel", async () => {
  const after: World = { mtu: () => 1500, tunnelMtu: () => 1450 };
  const verdict = await (await afterBaseline()).change("n1", after, { isPlugin: true, changesMtu: true });
  expect(verdict).toMatch(/^failed: .*has MTU 1500.*flannel.1 on n1 takes 1450 at most/);
});

test("a larger MTU passes on every node while older pods keep the bridges at theirs", async () => {
  const run = await afterBaseline();
  const after: World = { mtu: () => 1500, bridgeMtu: () => 1450 };
  for (const node of ["n0", "n1", "n2"]) {
    expect(await run.change(node, after, { isPlugin: true, changesMtu: true })).toBe(flows);
  }
});

test("a smaller MTU passes on a node that is alone, where the only peer is an older pod", async () => {
  const run = await afterBaseline({ size: 1 });
  expect(await run.change("n0", { mtu: () => 1400 }, { isPlugin: true, changesMtu: true })).toBe(flows);
});

test("a new pod that works does not cover for an older one that has lost its network", async () => {
  const run = await afterBaseline();
  const older = run.traffic.pods.opened!.pods.on("n1", "pod")!.status!.podIP;
  const verdict = await run.change(
    "n1",
    { closed: ({ addresses }) => addresses?.includes(older!) },
    { isPlugin: true },
  );
  expect(verdict).toMatch(/^failed[^]*an older pod cannot reach/);
});

test("one endpoint is enough where the network pins its clients, but none is not", async () => {
  const run = await afterBaseline({ pinsClients: true }, { probe: { ...probeSettings, pinsClients: true } });
  expect(await run.change("n0")).toBe(flows);
  expect(await run.change("n1", { closed: closing("service", "n1") })).toMatch(symptoms.service);
});

test("a proxy gets time to write its rules, and what it drops when it does is seen", async () => {
  const run = await afterBaseline();
  const syncing = (node: string, drops: boolean): World => {
    const synced = Date.now() + 2500;
    return { closed: (leg) => (Date.now() < synced ? closing("service", node)(leg) : drops && leg.path === "udp") };
  };
  expect(await run.change("n0", syncing("n0", false))).toBe(flows);
  expect(await run.change("n1", syncing("n1", true))).toMatch(symptoms.udp);
});

describe("a path that was closed before", () => {
  // A connection is opened only just before the change.
  test.each(optional.filter((path) => path !== "connection"))("is no fault: %s", async (path) => {
    const run = await afterBaseline({ closed: closing(path) });
    expect(await run.change("n1")).toBe(flows);
    const named = `not checked, since no node has it before the change: ${path}`;
    expect(run.reports).toEqual(path === "sourceAddress" ? [] : [expect.stringContaining(named)]);
  });

  test("on one node still counts on the others", async () => {
    const run = await afterBaseline({ closed: closing("nodePort", "n0") });
    expect(await run.change("n0")).toBe(flows);
    expect(await run.change("n1", { closed: closing("nodePort") })).toMatch(symptoms.nodePort);
  });

  test("may open, and a masqueraded pod may get its own address", async () => {
    const run = await afterBaseline({ closed: ({ path }) => path === "sourceAddress" || path === "hairpin" });
    expect(await run.change("n1", { closed: () => false })).toBe(flows);
  });
});

describe("an accepted loss", () => {
  const losing = async (accepted: Path, closed: Path) =>
    (await afterBaseline({}, { accepted: [accepted] })).change("n1", { closed: closing(closed, "n1") });

  test.each<[Path, Path]>([...optional.map((path): [Path, Path] => [path, path]), ["nodePort", "localNodePort"]])(
    "of %s covers %s",
    async (accepted, closed) => expect(await losing(accepted, closed)).toBe(flows),
  );

  test.each<[Path, Path]>([
    ...essential.map((path): [Path, Path] => [path, path]),
    ["localNodePort", "nodePort"],
    ["nodePort", "hostPort"],
    ["sourceAddress", "egress"],
  ])("of %s does not cover %s", async (accepted, closed) => {
    expect(await losing(accepted, closed)).toMatch(symptoms[closed]);
  });
});

describe("where the network was broken already", () => {
  test.each(essential)("a canary must get better at %s, and a later node no worse", async (path) => {
    const run = await afterBaseline({ size: 5, closed: closing(path, "n1") });
    expect(await run.change("n1")).toMatch(/^failed[^]*failed these checks before the change too/);
    expect(await run.change("n1", {}, { demand: "noWorse" })).toMatch(/^readiness: .*fails as it did before/);
    expect(await run.change("n1", { closed: () => false })).toBe(flows);
  });

  test.each(["n0", "n2"])("a sound canary passes beside %s, which was cut off all along", async (peer) => {
    const run = await afterBaseline({ closed: cutOff(peer) });
    run.nextStep();
    expect(await run.change("n1")).toBe(flows);
  });

  test("a plugin can be repaired although it gives no pod a network", async () => {
    const run = await trafficIn({
      podStatus: (_, role) => role !== "host" && { phase: "Failed", message: "failed to setup network for sandbox" },
    });
    await run.baseline(true);
    expect(await run.change("n1", {}, { isPlugin: true })).toMatch(/^failed[^]*before the change too/);
    expect(await run.change("n1", { podStatus: () => false }, { isPlugin: true })).toBe(flows);
  });

  test("a canary that fixes one of two faults goes on without a pass", async () => {
    const run = await afterBaseline({ closed: ({ path }) => path === "service" || path === "fullSize" });
    expect(await run.change("n1", { closed: closing("fullSize") })).toMatch(/^readiness: .*better than before/);
  });

  test("a plugin can be repaired although no pod reaches another", async () => {
    const run = await trafficIn({ closed: ({ path, from, to }) => path === "pod" && from !== to });
    await run.baseline(true);
    expect(await run.change("n1", { closed: () => false }, { isPlugin: true })).toBe(flows);
  });
});

describe("a probe that is blocked stops the run at its baseline", () => {
  const filter = ({ port = "" }: Leg) => /^tcp\/808[012]$/.test(port);
  const policies: World["intercept"] = ({ path }) =>
    path.endsWith("/networkpolicies") && listOf([{ metadata: { name: "deny" }, spec: {} }]);

  test.each<[string, World, boolean, RegExp]>([
    ["a filter on its ports", { closed: filter }, false, /on TCP port 8080, though other traffic crosses/],
    ["that filter, in a change of the plugin", { closed: filter }, true, /must let TCP ports 8080 to 8086 through/],
    ["a filter on everything", { closed: closing("pod") }, false, /which this change cannot repair/],
    ["a NetworkPolicy", { closed: closing("pod"), intercept: policies }, true, /NetworkPolicy deny applies/],
    ["refused pods", { intercept: refusing('"Pod"', "probe") }, true, /blocked in namespace probe: .*forbidden/],
    ["refused Services", { intercept: refusing('"Service"') }, true, /blocked in namespace probe: .*forbidden/],
    ["no right to exec", { execStatus: () => 403 }, true, /cannot run on any node[^]*takes no command: status 403/],
    ["full nodes", { podStatus: () => full }, true, /cannot run on any node[^]*OutOfpods/],
  ])("by %s", async (_, world, repairsPods, words) => {
    await expect((await trafficIn(world)).baseline(repairsPods)).rejects.toThrow(words);
  });
});

describe.each(["n0", "n2", "n3"])("a peer, %s,", (peer) => {
  const mishaps: [string, (run: Awaited<ReturnType<typeof trafficIn>>) => World][] = [
    ["is cut off from the pod network", () => ({ closed: cutOff(peer) })],
    ["is cut off altogether", () => ({ closed: cutOff(peer), execStatus: (node) => node === peer && 500 })],
    ["reboots", (run) => ({ closed: () => run.removePodsOn(peer) })],
  ];

  test.each(mishaps)("that %s gets no good change blamed", async (_, mishap) => {
    const run = await afterBaseline({ size: 5 });
    expect(await run.change("n1", mishap(run))).toBe(flows);
  });

  test.each(mishaps)("that %s excuses no bad change", async (_, mishap) => {
    const run = await afterBaseline({ size: 5 });
    const after = mishap(run);
    const closed = (leg: Leg) => after.closed!(leg) || closing("nodePort", "n1")(leg);
    expect(await run.change("n1", { ...after, closed })).toMatch(symptoms.nodePort);
  });
});

test("a peer that has the change, and is cut off, is no excuse", async () => {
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

test("a path that is closed for a moment in the baseline still counts", async () => {
  let end = Infinity;
  const run = await trafficIn({ closed: ({ path }) => path === "api" && Date.now() < end });
  end = Date.now() + 3000;
  await run.baseline();
  expect(await run.change("n1", { closed: closing("api") })).toMatch(symptoms.api);
});

test("a peer that loses its host's pod gets no good change blamed", async () => {
  const run = await afterBaseline({ size: 5 });
  await run.api.delete(`/api/v1/namespaces/agents/pods/${run.traffic.pods.hostPodOn("n2")!.metadata!.name}`);
  expect(await run.change("n1")).toBe(flows);
});

test("a peer that masquerades its pods does not excuse a node that begins to", async () => {
  const run = await afterBaseline({ size: 5, closed: closing("sourceAddress", "n2") });
  const closed = ({ path, from }: Leg) => path === "sourceAddress" && ["n1", "n2"].includes(from);
  expect(await run.change("n1", { closed })).toMatch(symptoms.sourceAddress);
});
