import type { ServerResponse } from "node:http";
import type { WebSocket } from "ws";
import { type Exec, listOf, onStream, type Seen, serveApi } from "./api-server";
import { stir } from "./clock";
import { daemonSet } from "./facts";
import { hostAddress, matches, Network, type NetworkWorld } from "./network";

export { hostAddress };

/** How a simulated cluster departs from a healthy one with Flannel. Node `nK` is number K. A test may change it. */
export interface World extends NetworkWorld {
  size?: number;
  /** Changes a Node. */
  node?: (node: any) => unknown;
  daemonSets?: object[];
  /** The pods that the cluster has anyway. */
  pods?: any[];
  /** A status in place of a running pod's. */
  podStatus?: (node: string, role: string) => object | false | undefined;
  /** The status with which the API refuses an exec on this node. Shells that are open there are lost. */
  execStatus?: (node: string) => number | false;
  /** Changes what look.sh prints. */
  host?: (node: string, report: string) => string;
  ping?: (from: string, address: string) => number;
  /** May answer first. */
  intercept?: (request: Seen, response: ServerResponse) => unknown;
}

const hostReport = (node: string, pods: string[]) =>
  [
    "cni flannel,portmap, 10-flannel.conflist",
    `tunnel 4: flannel.1: <UP> mtu 1450 \\    link/ether \\    vxlan id 1 local ${hostAddress(node)} dev eth0 dstport 8472 ttl auto`,
    `address eth0 ${hostAddress(node)} 1500`,
    "address flannel.1 10.244.255.0 1450",
    ...pods.map((pod) => `route ${pod} ${pod} via 10.244.255.1 dev flannel.1 src 10.244.255.0`),
    ...pods.map((address) => `ruled ${address}`),
    "packets flannel.1 9 9",
    "rules nft 40",
  ].join("\n");

const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
const ended = (message = "") => ({
  phase: "Succeeded",
  containerStatuses: [{ state: { terminated: { exitCode: 0, message } } }],
});

function selects(selector: string, object: any) {
  const { labels = {} } = object.metadata;
  return selector.split(",").every((term) => {
    const [key = "", value] = term.split(/!?=/);
    return value === undefined ? key in labels : matches({ [key]: value }, object) !== term.includes("!=");
  });
}

function merged(object: any, patch: any): any {
  if (typeof patch !== "object" || Array.isArray(patch)) return patch;
  const changed = Object.entries(patch).map(([key, value]) => [
    key,
    value === null ? null : merged(object?.[key], value),
  ]);
  return Object.fromEntries(
    Object.entries({ ...object, ...Object.fromEntries(changed) }).filter(([, it]) => it !== null),
  );
}

/** Has the API refuse to make any object in which these words occur. */
export const refusing =
  (words: string, namespace = ""): World["intercept"] =>
  ({ method, path, body }, response) =>
    method === "PATCH" &&
    path.includes(`/namespaces/${namespace}`) &&
    JSON.stringify(body).includes(words) &&
    response.writeHead(403).end(JSON.stringify({ message: `"${body.metadata.name}" is forbidden` }));

/** An API server whose pods start at once, and answer over exec with what they would find in this world. */
export async function probedCluster(world: World = {}) {
  const { size = 3, host = (_node, report) => report, ping = () => 1500 } = world;
  const nodes = Array.from({ length: size }, (_, number): any => ({
    metadata: { name: `n${number}`, labels: {}, annotations: {} },
    status: { conditions: ready.conditions, addresses: [{ type: "InternalIP", address: hostAddress(`n${number}`) }] },
  }));
  for (const node of nodes) world.node?.(node);
  const network = new Network(world);
  const objects = new Map<string, any>();
  /** Every pod that was ever made. */
  const started: any[] = [];
  const logs = new Map<string, string>();
  const events: { path: string; type: string; object: any }[] = [];
  const watches: ((event: (typeof events)[number]) => unknown)[] = [];

  function announce(type: string, path: string, object: any) {
    object.metadata.resourceVersion = String(events.length + 1);
    events.push({ path, type, object });
    for (const watch of watches) watch(events.at(-1)!);
  }

  function remove(path: string) {
    const object = objects.get(path);
    if (!objects.delete(path)) return;
    network.remove(object);
    announce("DELETED", path, object);
  }

  function statusOf(path: string, pod: any) {
    const { nodeName: from, containers } = pod.spec;
    const { name, command } = containers[0] as { name: string; command: string[] };
    const given = world.podStatus?.(from, pod.metadata.labels["weft/probe"]);
    if (given) return given;
    if (name === "script") {
      logs.set(`${path}/log`, host(from, hostReport(from, command.slice(command.indexOf("/proc") + 3))));
      return ended();
    }
    if (name === "ping") {
      const addresses = command.slice(5).map((target) => target.split("=")[0]!);
      return ended(addresses.map((address) => `${address} ${ping(from, address)}`).join("\n"));
    }
    const ip = network.addPod(pod);
    const containerStatuses = containers.map((each: any) => ({ name: each.name, state: { running: {} } }));
    return { ...ready, podIP: ip, podIPs: [{ ip }], containerStatuses };
  }

  function patch({ path, body }: Seen) {
    const known = objects.get(path);
    if (!known && !body.kind) return 404;
    const object = known ? Object.assign(known, merged(known, body)) : structuredClone(body);
    if (known) network.changed();
    else if (body.kind === "Service") network.addService(object);
    else if (body.kind === "NetworkPolicy") network.policies.add(object);
    else if (body.kind === "Pod") started.push(Object.assign(object, { status: statusOf(path, object) }));
    objects.set(path, object);
    announce(known ? "MODIFIED" : "ADDED", path, object);
    // Only the watch tells of a pod's start.
    return body.kind === "Pod" ? { ...object, status: { phase: "Pending" } } : object;
  }

  function answer(request: Seen, response: ServerResponse) {
    const { method, path, query } = request;
    const { labelSelector = "" } = query;
    const isSelected = (at: string, object: any) =>
      [at, at.replace(/\/namespaces\/[^/]+/, "")].some((each) => each.startsWith(`${path}/`)) &&
      (!labelSelector || selects(labelSelector, object));
    const selected = () => (labelSelector ? [...objects].filter(([at, object]) => isSelected(at, object)) : []);
    const list = (items: unknown[]) => listOf(items, { resourceVersion: String(events.length) });
    const given = world.intercept?.(request, response);
    if (given) return given;
    if (query.watch) {
      watches.push(
        ({ path: at, type, object }) =>
          isSelected(at, object) && !response.destroyed && response.write(`${JSON.stringify({ type, object })}\n`),
      );
      response.flushHeaders();
      events.slice(Number(query.resourceVersion)).forEach(watches.at(-1)!);
      return response;
    }
    if (method === "PATCH") return patch(request);
    if (method === "DELETE") return [path, ...selected().map(([at]) => at)].map(remove);
    if (logs.has(path)) return response.end(logs.get(path));
    if (path.endsWith("/kube-system")) return { metadata: { uid: "cluster-1" } };
    if (path.endsWith("/services/kubernetes")) return { spec: { clusterIP: "10.96.0.1" } };
    if (path.endsWith("/nodes")) return list(nodes);
    if (path.includes("/nodes/")) return nodes.find(({ metadata }) => path.endsWith(`/${metadata.name}`));
    const named = (world.daemonSets ?? [flannel]).find(({ metadata }: any) =>
      path.endsWith(`/daemonsets/${metadata.name}`),
    );
    if (named) return named;
    if (path.endsWith("/daemonsets")) return list(world.daemonSets ?? [flannel]);
    if (labelSelector.startsWith("weft/")) return list(selected().map(([, object]) => object));
    if (path.endsWith("/services")) return list([{}]);
    if (path.endsWith("/networkpolicies")) return list([...network.policies]);
    if (path.endsWith("/pods")) {
      const pods = world.pods ?? nodes.map(({ metadata }) => agentPod(flannel, metadata.name));
      if (labelSelector) {
        return list(pods.filter(({ metadata }) => `k8s-app=${metadata.labels["k8s-app"]}` === labelSelector));
      }
      const isThere = ({ spec }: any) => query.fieldSelector?.startsWith(`spec.nodeName=${spec.nodeName},`);
      return list([...pods, ...objects.values()].filter(isThere));
    }
    return query.limit ? list([]) : 404;
  }

  /** Stands for probe.sh. */
  function exec({ pod: path, container }: Exec) {
    const pod = objects.get(path);
    const refusal = () => (objects.has(path) && container === "probe" ? world.execStatus?.(pod.spec.nodeName) : 404);
    const serve = (socket: WebSocket) =>
      socket.on("message", (message: Buffer) => {
        stir();
        if (refusal()) {
          socket.terminate();
          return;
        }
        const [id, ...request] = message.subarray(1).toString().trim().split(" ");
        const reply = network.ask(pod, request);
        socket.send(onStream(1, typeof reply === "string" ? `${id} ok ${reply}\n` : `${id} failed\n`));
      });
    return refusal() || serve;
  }

  /** Ends the probe's pods on a node, as a reboot does. */
  function removePodsOn(node: string) {
    for (const [path, { spec }] of objects) if (spec.nodeName === node) remove(path);
  }

  return { ...(await serveApi(answer, exec)), objects, started, network, removePodsOn };
}

export const flannel = daemonSet("kube-flannel", "kube-flannel-ds");

export function agentPod({ metadata, spec }: any, nodeName: string, isReady = true): any {
  return {
    metadata: {
      ...spec.template.metadata,
      name: `${metadata.name}-${nodeName}`,
      ownerReferences: [{ uid: metadata.uid }],
    },
    spec: { ...spec.template.spec, nodeName },
    status: isReady ? ready : { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
  };
}
