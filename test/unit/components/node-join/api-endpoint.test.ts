import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import type { Facts } from "../../../../cluster/state/facts";
import type { Routing } from "../../../../cluster/steps/api-endpoint";
import { selfSigned } from "../../support/certificates";
import {
  afterInstall,
  check,
  daemonSet,
  facts,
  foreignKubeProxy,
  node,
  nodesUpTo,
  type Plan,
  plan,
} from "../../support/facts";
import { stack } from "../../support/hosts";

const local = { cluster: { apiEndpoint: "local" }, kubeProxy: {} };

function proxyAt(server: string) {
  const proxy = foreignKubeProxy();
  Object.assign(proxy.configMaps[0]!.data, { "kubeconfig.conf": `clusters:\n- cluster:\n    server: ${server}\n` });
  return proxy;
}

function running(server = "https://192.0.2.1:6443") {
  const bare = facts({ nodes: nodesUpTo(4), ...proxyAt(server) });
  return afterInstall(plan({ kubeProxy: {} }, bare), bare);
}

/** The cluster once a plan has run. */
function after(planned: Plan, cluster: Facts): Facts {
  const routes = new Map(
    planned.hosts.endpoint.first!.waves.flat().map((entry) => [entry.node, JSON.stringify(entry.route)]),
  );
  const next = afterInstall(planned, cluster);
  const nodes = next.nodes.map((each) => ({
    ...each,
    annotations: { ...each.annotations, "weft/api-route": routes.get(each.name)! },
  }));
  return { ...next, nodes };
}

const routed = () => after(plan(local, running()), running());
const steps = (routing: Routing | undefined) =>
  routing?.waves.map((wave) => wave.map(({ node, verbs }) => [node, ...verbs].join(" ")));
const proxyFlags = ({ kubeProxy }: Plan) =>
  kubeProxy!.agent.daemonSet.spec!.template.spec!.containers[0]!.command!.filter((word) => word.startsWith("--master"));

const apiServer = (nodeName: string, ...flags: string[]): any => ({
  metadata: { name: `kube-apiserver-${nodeName}` },
  spec: { nodeName, containers: [{ command: ["kube-apiserver", ...flags] }] },
});

describe("local", () => {
  test("gives workers a balancer in waves, checks control planes, and then moves kube-proxy", () => {
    const planned = plan(local, running());
    expect(steps(planned.hosts.endpoint.first)).toEqual([
      ["cp1 check"],
      ["w1 install point"],
      ["w2 install point", "w3 install point"],
      [],
    ]);
    expect(proxyFlags(planned)).toEqual(["--master=https://127.0.0.1:6443"]);
    expect(check(local, routed())).toMatchObject({ notices: "", plan: { hosts: { endpoint: { first: undefined } } } });
  });

  test("updates the balancers for a new control plane, but not for a stopped one, and restarts no kubelet", () => {
    const cluster = routed();
    const grown = {
      ...cluster,
      nodes: [...cluster.nodes, node("cp2", 9)],
      staticPods: [apiServer("cp2", "--advertise-address=fd00::9")],
    };
    const { first } = plan(local, grown).hosts.endpoint;
    expect(steps(first)!.flat()).toEqual(["cp2 check", "w1 install", "w2 install", "w3 install"]);
    expect(parse(first!.balancer!.manifest).spec.containers[0].env[0].value).toContain(
      "server api1 192.0.2.1:6443\n  server api2 [fd00::9]:6443\n",
    );

    const nodes = cluster.nodes.map((each) => (each.name === "cp1" ? { ...each, health: "down" as const } : each));
    expect(plan(local, { ...cluster, nodes }).hosts.endpoint.first).toBeUndefined();
  });

  test("restarts no kubelet beyond the last wave or on an excluded node, but gives each what kube-proxy needs", () => {
    const { plan: planned, notices } = check({ ...local, rollout: { stopAfterWave: 1, exclude: "w1" } }, running());
    expect(steps(planned.hosts.endpoint.first)).toEqual([
      ["cp1 check", "w1 install", "w3 install"],
      ["w2 install point"],
      [],
    ]);
    expect(notices).toContain("still to do on w1, w3");
  });

  test("runs as root only for a port that needs it", () => {
    const userFor = (port: number) => {
      const { balancer } = plan({ cluster: { apiEndpoint: "local", localBalancer: { port } } }).hosts.endpoint;
      return parse(balancer!.manifest).spec.containers[0].securityContext.runAsUser;
    };
    expect([userFor(6443), userFor(443)]).toEqual([65534, 0]);
  });

  test("touches only a new node", () => {
    const { endpoint, first } = plan({ ...local, ...stack({ w4: {} }) }, routed()).hosts;
    expect(steps(endpoint.first)!.flat()).toEqual(["w4 install point"]);
    expect(first.joins[0]!.work!.script.input).toContain(endpoint.balancer!.manifest);
  });

  test("with someone else's balancer installs none, and leaves a kube-proxy that already uses it", () => {
    const planned = plan(
      { ...local, cluster: { apiEndpoint: "local", localBalancer: { managed: "false" } } },
      running("https://localhost:6443"),
    );
    expect(steps(planned.hosts.endpoint.first)!.flat()).toEqual([
      "cp1 check",
      "w1 check point",
      "w2 check point",
      "w3 check point",
    ]);
    expect(planned.kubeProxy!.waves.filter(Boolean)).toEqual([]);
  });

  const nginx = {
    metadata: { name: "nginx-proxy-w1" },
    spec: { nodeName: "w1", hostNetwork: true, containers: [{ livenessProbe: { httpGet: { port: 8081 } } }] },
  };
  const certificateFor = (names: string) => [
    { endpoint: "192.0.2.1:6443", pem: selfSigned("/CN=api", `subjectAltName=${names}`).cert },
  ];
  test.each<[string, object, object, string]>([
    [
      "another port than the API servers'",
      { port: 7443 },
      { staticPods: [apiServer("cp1", "--secure-port=6443")] },
      "Nothing listens at 127.0.0.1:7443 on cp1",
    ],
    [
      "an API server that is not on loopback",
      {},
      { staticPods: [apiServer("cp1", "--bind-address=192.0.2.1")] },
      "Nothing listens at 127.0.0.1:6443 on cp1",
    ],
    [
      "a certificate without loopback",
      {},
      { servingCertificates: certificateFor("IP:192.0.2.1") },
      "does not name 127.0.0.1",
    ],
    ["a static pod on the health port", {}, { staticPods: [nginx] }, "static pod nginx-proxy-w1 has that port"],
    ["kube-proxy's port", { healthPort: 10256 }, {}, "kube-proxy has that port"],
  ])("refuses %s", (_, localBalancer, live, words) => {
    expect(
      check({ ...local, cluster: { apiEndpoint: "local", localBalancer } }, { ...running(), ...live }).refusal,
    ).toContain(words);
  });

  test("refuses a DaemonSet's host port, and a new port under running balancers", () => {
    const cluster = running();
    const daemonSets = [
      ...cluster.daemonSets,
      daemonSet("web", "ingress", { ports: [{ containerPort: 80, hostPort: 8081 }] }),
    ];
    expect(check(local, { ...cluster, daemonSets }).refusal).toContain("DaemonSet ingress has that port");
    expect(
      check({ ...local, cluster: { apiEndpoint: "local", localBalancer: { port: 7443 } } }, routed()).refusal,
    ).toContain("listen on 6443");
  });

  test("passes a certificate that names loopback, and says when it could read none", () => {
    const named = check(local, { ...running(), servingCertificates: certificateFor("IP:127.0.0.1") });
    expect([named.problems, named.notices.includes("Not checked")]).toEqual([[], false]);
    expect(check(local, running()).notices).toContain("Not checked: that the API's certificate on cp1 names 127.0.0.1");
  });
});

describe("an external endpoint, or none", () => {
  test.each([
    [undefined, []],
    ["192.0.2.1", []],
    ["localhost.example.com:443", ["--master=https://localhost.example.com:443"]],
  ])("%s leads nothing to loopback", (apiEndpoint, flags) => {
    const planned = plan({ cluster: { apiEndpoint }, kubeProxy: {}, ...stack({ w4: {} }) }, running());
    expect(Object.values(planned.hosts.endpoint).filter(Boolean)).toEqual([]);
    expect(proxyFlags(planned)).toEqual(flags);
  });

  test("must be in every API server's certificate, unless it is one of them", () => {
    const servingCertificates = [1, 9].map((number) => ({
      endpoint: `192.0.2.${number}:6443`,
      pem: selfSigned(
        "/CN=api",
        `subjectAltName=IP:192.0.2.${number},DNS:cp${number}.example.com,DNS:api${number}.example.com`,
      ).cert,
    }));
    const cluster = facts({ nodes: [node("cp1", 1), node("cp9", 9)], servingCertificates });
    const refusals = (apiEndpoint: string) => check({ cluster: { apiEndpoint } }, cluster).problems.length;
    expect(["192.0.2.9", "cp9.example.com", "api9.example.com"].map(refusals)).toEqual([0, 0, 1]);
  });

  test("takes kube-proxy, then the kubelets, off the balancers, and those away last", () => {
    const planned = plan({ kubeProxy: {} }, routed());
    expect(proxyFlags(planned)).toEqual([]);
    expect(planned.hosts.endpoint.offBalancers).toMatchObject({ server: "192.0.2.1:6443", port: 6443 });
    expect(steps(planned.hosts.endpoint.offBalancers)!.flat()).toEqual([
      "w1 check point remove",
      "w2 check point remove",
      "w3 check point remove",
      "cp1",
    ]);
  });

  test("removes a balancer that a failed step left with no record", () => {
    const staticPods = [{ metadata: { name: "weft-api-balancer-w2" }, spec: { nodeName: "w2", containers: [] } }];
    expect(steps(plan({ kubeProxy: {} }, { ...running(), staticPods }).hosts.endpoint.offBalancers)!.flat()).toEqual([
      "w2 check point remove",
    ]);
  });

  test("keeps the balancers while a kube-proxy that the stack has dropped still uses them", () => {
    expect(plan({}, routed()).hosts.endpoint.offBalancers).toBeUndefined();
  });
});
