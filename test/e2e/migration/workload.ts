// What runs on the cluster while it moves, and the test's own view of whether it works.
import { expect } from "vitest";
import { contains } from "../../../cluster/cidr";
import { imageNames } from "../../lab/build/images";
import { on } from "../../lab/machine";
import { waitUntil } from "../../lab/process";
import { get, inLab, kubectl } from "../harness";
import { nodes } from "../rollout/agents";

/** The policy opens the first port to all, the second to the peers, and the third to nobody. */
export const ports = { open: 80, peers: 81, closed: 82 };
const [hostPort, nodePort] = [7001, 30700];

/** Answers with the pod's name and the client's address. */
export const serve = `
  mkdir -p /tmp/cgi-bin; cd /tmp
  printf '#!/bin/sh\\necho; echo "$HOSTNAME $REMOTE_ADDR"' >cgi-bin/who; chmod +x cgi-bin/who
  httpd -p ${ports.peers}; httpd -p ${ports.closed}; exec httpd -f -p ${ports.open}`;

function workload(kind: string, name: string, container: object, spec: object = {}, grace = 1) {
  const labels = { app: name };
  const readinessProbe = { tcpSocket: { port: ports.open }, periodSeconds: 1 };
  const containers = [{ name, image: imageNames.busybox, command: ["sh", "-c", serve], readinessProbe, ...container }];
  const template = { metadata: { labels }, spec: { terminationGracePeriodSeconds: grace, containers } };
  return {
    apiVersion: "apps/v1",
    kind,
    metadata: { name },
    spec: { selector: { matchLabels: labels }, template, ...spec },
  };
}

const peers = { podSelector: { matchLabels: { app: "peer" } } };
const policy = {
  apiVersion: "networking.k8s.io/v1",
  kind: "NetworkPolicy",
  metadata: { name: "peers" },
  spec: {
    ...peers,
    policyTypes: ["Ingress", "Egress"],
    ingress: [{ ports: [{ port: ports.open }] }, { from: [peers], ports: [{ port: ports.peers }] }],
    egress: [
      {
        to: [{ namespaceSelector: {} }],
        ports: [
          { port: ports.open, endPort: ports.closed },
          { port: 53, protocol: "UDP" },
        ],
      },
    ],
  },
};

/** A replicated application that shuts down gracefully, and on every node a `peer` under a policy and a `stranger`. */
export async function startWorkload() {
  const graceful = { lifecycle: { preStop: { exec: { command: ["sleep", "4"] } } } };
  const service = (name: string, spec: object = {}, port: object = {}) => ({
    apiVersion: "v1",
    kind: "Service",
    metadata: { name },
    spec: { selector: { app: name }, ports: [{ port: ports.open, ...port }], ...spec },
  });
  const items = [
    workload("Deployment", "shop", graceful, { replicas: 3 }, 5),
    workload("DaemonSet", "peer", { ports: [{ containerPort: ports.open, hostPort }] }),
    workload("DaemonSet", "stranger", {}),
    service("shop"),
    service("peer", { type: "NodePort" }, { nodePort }),
    {
      apiVersion: "policy/v1",
      kind: "PodDisruptionBudget",
      metadata: { name: "shop" },
      spec: { maxUnavailable: 1, selector: { matchLabels: { app: "shop" } } },
    },
    policy,
  ];
  await kubectl("taint nodes cp1 node-role.kubernetes.io/control-plane-").catch(() => undefined);
  await kubectl("create --filename -", { apiVersion: "v1", kind: "List", items });
  await kubectl("rollout status deployment/shop daemonset/peer daemonset/stranger --timeout 120s");
}

interface Pod {
  name: string;
  node: string;
  address: string;
}

async function podsOf(app: string): Promise<Pod[]> {
  const { items } = await get(`pods --selector app=${app}`);
  return items.map(({ metadata, spec, status }: any) => ({
    name: metadata.name,
    node: spec.nodeName,
    address: status.podIP,
  }));
}

/** The ranges that each node's pods have their addresses in. */
export async function rangesByNode(ranges: string[]) {
  const pods = (await get("pods --all-namespaces")).items.filter(
    ({ spec, status }: any) => !spec.hostNetwork && status.podIP,
  );
  const rangesOn = (node: string) =>
    ranges.filter((range) =>
      pods.some(({ spec, status }: any) => spec.nodeName === node && contains(range, status.podIP)),
    );
  return Object.fromEntries(nodes.map(({ name }) => [name, rangesOn(name).join()]));
}

const urlOf = (address: string, port: number) => `http://${address}:${port}/cgi-bin/who`;

/** Each answer as `server source`, or an empty line. */
async function fetchAll(from: Pod, urls: string[]) {
  const script = urls.map((url, index) => `{ echo "${index} $(timeout 2 wget -q -O - ${url} 2>/dev/null)"; } &`);
  const { stdout } = await inLab(["kubectl", "exec", from.name, "--", "sh", "-c", `${script.join(" ")} wait`]);
  const lines = stdout.replace(/\[::ffff:|\]/g, "").split("\n");
  return urls.map((_, index) => lines.find((line) => line.startsWith(`${index} `))?.replace(/^\d+ /, "") ?? "no exec");
}

async function faultsOfPaths() {
  const all = await podsOf("peer");
  const { clusterIP } = (await get("service peer")).spec;
  const faults: string[] = [];
  const expectEach = (what: string, answers: string[], wanted: string[]) => {
    const seen = [...new Set(answers)].sort();
    if (seen.join() !== wanted.toSorted().join()) faults.push(`${what}: ${JSON.stringify(seen)}`);
  };
  const many = <T>(item: T) => Array<T>(30).fill(item);
  for (const from of all) {
    const others = all.filter((to) => to !== from);
    const wanted = others.map(({ name }) => `${name} ${from.address}`);
    const direct = await fetchAll(
      from,
      others.map(({ address }) => urlOf(address, ports.open)),
    );
    expectEach(`${from.node} to pods`, direct, wanted);
    const byName = await fetchAll(from, many(urlOf("peer.default.svc.cluster.local.", ports.open)));
    expectEach(
      `${from.node} to a Service`,
      byName.filter((answer) => !answer.startsWith(from.name)),
      wanted,
    );
  }
  // The API server calls a webhook at a Service, as any host does, or at a pod.
  for (const { name, node } of all) {
    const answer = await kubectl(
      `get --raw /api/v1/namespaces/default/pods/${name}/proxy/cgi-bin/who --request-timeout 3s`,
    ).catch(String);
    expectEach(`the API server to ${node}`, answer.split(" ", 1), [name]);
  }
  for (const [index, host] of nodes.entries()) {
    const next = nodes[(index + 1) % nodes.length]!;
    const servers = async (urls: string[]) =>
      (await on(host, `for url in ${urls.join(" ")}; do curl -sm 2 $url || { echo lost; break; }; done`)).match(
        /^\S+/gm,
      ) ?? [];
    const [names, own] = [all, all.filter(({ node }) => node === next.name)].map((pods) =>
      pods.map(({ name }) => name),
    );
    expectEach(`host ${host.name} to a Service`, await servers(many(urlOf(clusterIP, ports.open))), names!);
    expectEach(`NodePort of ${next.name}`, await servers(many(urlOf(next.address, nodePort))), names!);
    expectEach(`host port of ${next.name}`, await servers([urlOf(next.address, hostPort)]), own!);
  }
  return faults;
}

/** Pods, Services by name, NodePorts and host ports between all nodes, with each pod seen under its own address. */
export async function expectAllPaths(seconds = 30) {
  let faults = ["not tried"];
  await waitUntil("all paths", async () => (faults = await faultsOfPaths()).length === 0, seconds).catch(
    () => undefined,
  );
  expect(faults).toEqual([]);
}

/** Who reaches the peer on this node, on the two ports that the policy restricts. */
export async function admittedAt(node: string) {
  const [peers, strangers] = await Promise.all([podsOf("peer"), podsOf("stranger")]);
  const { address } = peers.find((pod) => pod.node === node)!;
  const senders = [...peers, ...strangers].filter((pod) => pod.node !== node);
  const reached = await Promise.all(
    senders.map(async (from) => {
      const kinds = ["peers", "closed"] as const;
      const answers = await fetchAll(
        from,
        kinds.map((kind) => urlOf(address, ports[kind])),
      );
      return kinds.flatMap((kind, index) => (answers[index] ? `${from.name.split("-")[0]}@${from.node} ${kind}` : []));
    }),
  );
  return reached.flat().sort();
}
