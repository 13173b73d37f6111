import { describe, expect, test } from "vitest";
import { listOf } from "../../support/api-server";
import { check } from "../../support/check";
import { closing, cutOff } from "../../support/network";
import { refusing, type World } from "../../support/probed-cluster";

describe("is incomplete, and says why, with", () => {
  const onN1 = (change: (node: any) => unknown) => (node: any) => node.metadata.name === "n1" && change(node);

  test.each<[string, World, RegExp]>([
    ["no nodes", { size: 0 }, /the cluster has no nodes/],
    [
      "a Windows node",
      { node: onN1((node) => (node.metadata.labels["kubernetes.io/os"] = "windows")) },
      /on n1: .*Windows/,
    ],
    [
      "a node that is down",
      { node: onN1((node) => (node.status.conditions = [])) },
      /^(- +){6}n1$[^]*on n1: .*not Ready/m,
    ],
    [
      "a node that is full",
      { podStatus: (node) => node === "n1" && { phase: "Failed", message: "OutOfpods" } },
      /traffic on n1: a new pod does not run: OutOfpods/,
    ],
    ["no right to exec", { execStatus: () => 403 }, /on n0, n1, n2: .*takes no command: status 403/],
    ["a kubelet that takes no exec", { execStatus: (node) => node === "n1" && 500 }, /on n1: .*takes no command/],
    ["host ports refused", { intercept: refusing("hostPort") }, /Not checked: .*host ?port/i],
    [
      "the host's network refused",
      { intercept: refusing("hostNetwork") },
      /the host's paths on n0, n1, n2: .*forbidden/,
    ],
    ["policies refused", { intercept: refusing("NetworkPolicy") }, /Not checked: NetworkPolicies/],
    [
      "privileged pods refused",
      { intercept: refusing('"privileged"') },
      /the host on n0, n1, n2: "weft-job-…" is forbidden/,
    ],
    ["NodePorts refused", { intercept: refusing("NodePort") }, /ok +ok +ok +- +ok[^]*Not checked: NodePorts/],
    ["all pods refused", { intercept: refusing("Pod") }, /refused in namespace kube-system[^]*no traffic was sent/],
    [
      "no CNI files in the folder",
      { host: (_, report) => report.replace(/^cni.*/, "") },
      /\/etc\/cni\/net.d holds none/,
    ],
    [
      "no DNS",
      {
        closed: closing("dns"),
        intercept: ({ query }) => query.labelSelector === "k8s-app=kube-dns" && listOf([]),
      },
      /Not checked: DNS/,
    ],
    [
      "a policy that stops all of its traffic",
      {
        closed: ({ path }) => path !== "policy",
        intercept: ({ path, query }) =>
          path.endsWith("/networkpolicies") &&
          !query.labelSelector &&
          listOf([{ metadata: { name: "deny" }, spec: {} }]),
      },
      /NetworkPolicy deny applies/,
    ],
  ])("%s", async (_, world, words) => {
    const { verdict, text } = await check(world);
    expect(verdict, text).toBe("incomplete");
    expect(text).toMatch(words);
  });

  test("pods that someone removes meanwhile", async () => {
    const { verdict, text } = await check({ closed: cutOff("n0") }, {}, (line, { removePodsOn }) => {
      if (line === "sending traffic") removePodsOn("n0");
    });
    expect([verdict, text]).toEqual(["incomplete", expect.stringMatching(/on n0: the check's pod was stopped/)]);
  });

  test("no permission to clean up, before it makes anything", async () => {
    const { verdict, requests } = await check({ intercept: ({ method }) => method === "DELETE" && 403 });
    expect([verdict, requests.filter(({ method }) => method === "PATCH")]).toEqual(["incomplete", []]);
  });
});

test("a node that takes no command is named once as not checked", async () => {
  const { text } = await check({ execStatus: () => 403 });
  expect(text.match(/Not checked: traffic/g)).toHaveLength(1);
});

const failed = { phase: "Failed", message: "OutOfpods" };
const jobsOnN3 = new Set<string>();
const withoutLogsOfN3: World["intercept"] = ({ path, body }, response) => {
  if (body?.spec?.nodeName === "n3") jobsOnN3.add(`${path}/log`);
  return jobsOnN3.has(path) && response.writeHead(500).end("{}");
};

test.each<[string, World]>([
  ["takes no command", { execStatus: (node) => node === "n3" && 500 }],
  ["cannot start the pod that looks at it", { podStatus: (node, role) => node === "n3" && role === "job" && failed }],
  ["gives no log", { intercept: withoutLogsOfN3 }],
  ["answers with nonsense", { host: (node, report) => (node === "n3" ? "tunnel\nroute\ndrop\n\0" : report) }],
])("a node that %s does not cost the cause on another", async (_, world) => {
  const { host = (_node, report) => report } = world;
  const rule = "drop nft 7 -A FORWARD -j REJECT\n";
  const { causes, text } = await check({
    ...world,
    size: 5,
    closed: cutOff("n0"),
    host: (node, report) => host(node, node === "n0" ? rule + report : report),
  });
  expect(causes, text).toContain("firewall n0");
});
