import type { ServerResponse } from "node:http";
import { listOf, type Seen, serveApi } from "./api-server";
import { daemonSet } from "./facts";

/** How a simulated cluster departs from a healthy one with Flannel. Node `nK` is number K. */
export interface World {
  size?: number;
  /** Changes a Node. */
  node?: (node: any) => unknown;
  daemonSets?: object[];
  /** The pods that the cluster has anyway. */
  pods?: any[];
  /** What probe.sh finds. A NodePort is a `service` that has a `to`. */
  outcome?: (path: { kind: string; from: string; to?: string }) => string | false | undefined;
  podAddress?: (node: string) => string | false | undefined;
  /** A status in place of a running pod's. */
  podStatus?: (node: string, role: string) => object | false | undefined;
  /** Changes what look.sh prints. */
  host?: (node: string, report: string) => string;
  ping?: (from: string, address: string) => number;
  /** May answer first. */
  intercept?: (request: Seen, response: ServerResponse) => unknown;
}

const octets = (node: string) => `${Number(node.slice(1)) >> 8}.${Number(node.slice(1)) & 255}`;
export const hostAddress = (node: string) => `10.1.${octets(node)}`;
const nodeAt = (target: string) => {
  const [, high, low] = /^10\.(?:1|244)\.(\d+)\.(\d+)/.exec(target) ?? [];
  return high && `n${Number(high) * 256 + Number(low)}`;
};

const hostReport = (node: string, pods: string[]) =>
  [
    "cni flannel,portmap, 10-flannel.conflist",
    `tunnel 4: flannel.1: <UP> mtu 1450 \\    link/ether \\    vxlan id 1 local ${hostAddress(node)} dev eth0 dstport 8472 ttl auto`,
    `address eth0 ${hostAddress(node)} 1500`,
    "address flannel.1 10.244.255.0 1450",
    ...pods.map((pod) => `route ${pod} ${pod} via 10.244.255.1 dev flannel.1 src 10.244.255.0`),
    "rules nft 40",
  ].join("\n");

const ready = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
const ended = (message = "") => ({
  phase: "Succeeded",
  containerStatuses: [{ state: { terminated: { exitCode: 0, message } } }],
});

/** An API server whose pods end at once, with what they would have found in this world. */
export async function probedCluster(world: World = {}) {
  const { size = 3, outcome, host = (_node, report) => report, ping = () => 1500 } = world;
  const nodes = Array.from({ length: size }, (_, number) => ({
    metadata: { name: `n${number}`, labels: {}, annotations: {} },
    status: { conditions: ready.conditions, addresses: [{ type: "InternalIP", address: hostAddress(`n${number}`) }] },
  }));
  for (const node of nodes) world.node?.(node);
  const objects = new Map<string, any>();
  const logs = new Map<string, string>();
  const watches = new Map<string, ServerResponse>();
  const sent: { kind: string; from: string; to?: string }[] = [];
  const runOf = (object: any) => `weft/probe-run=${object.metadata.labels["weft/probe-run"]}`;
  const announce = (type: string, object: any) =>
    object.kind === "Pod" && watches.get(runOf(object))?.write(`${JSON.stringify({ type, object })}\n`);
  const remove = (path: string) => objects.has(path) && (announce("DELETED", objects.get(path)), objects.delete(path));

  function statusOf(path: string, { metadata, spec }: any) {
    const [from, role] = [spec.nodeName, metadata.labels["weft/probe"]];
    const { name, command } = spec.containers[0] as { name: string; command: string[] };
    const given = world.podStatus?.(from, role);
    if (given) return given;
    if (name === "script") {
      logs.set(`${path}/log`, host(from, hostReport(from, command.slice(command.indexOf("/proc") + 2))));
      return ended();
    }
    if (name === "ping") {
      const addresses = command.slice(5).map((target) => target.split("=")[0]!);
      return ended(addresses.map((address) => `${address} ${ping(from, address)}`).join("\n"));
    }
    if (role !== "client") return { ...ready, podIPs: [{ ip: world.podAddress?.(from) || `10.244.${octets(from)}` }] };
    const checks = command.slice(8).filter((word) => word !== "then");
    const lines = checks.map((check: string, position: number) => {
      const [kind, target] = check.split("=");
      sent.push({ kind: kind!, from, to: nodeAt(target!) });
      return `${position} ${outcome?.(sent.at(-1)!) || "ok"}`;
    });
    return ended(lines.join("\n"));
  }

  function create({ path, body }: Seen) {
    const ports = [{ nodePort: body.spec.type === "NodePort" ? 30080 : undefined }];
    const made =
      body.kind === "Pod"
        ? { status: statusOf(path, body) }
        : { spec: { ...body.spec, clusterIPs: ["10.96.7.7"], ports } };
    objects.set(path, { ...body, ...made });
    announce("ADDED", objects.get(path));
    return objects.get(path);
  }

  const served = await serveApi((request, response) => {
    const { method, path, query } = request;
    const { labelSelector = "" } = query;
    const selected = () => [...objects].filter(([at, it]) => at.startsWith(`${path}/`) && runOf(it) === labelSelector);
    const answer = world.intercept?.(request, response);
    if (answer) return answer;
    if (query.watch) {
      watches.set(labelSelector, response);
      for (const [, object] of selected()) announce("ADDED", object);
      return response;
    }
    if (method === "PATCH") return create(request);
    if (method === "DELETE") return [path, ...selected().map(([at]) => at)].map(remove);
    if (logs.has(path)) return response.end(logs.get(path));
    if (path.endsWith("/kube-system")) return { metadata: { uid: "cluster-1" } };
    if (path.endsWith("/services/kubernetes")) return { spec: { clusterIP: "10.96.0.1" } };
    if (path.endsWith("/nodes")) return listOf(nodes);
    if (path.endsWith("/daemonsets")) return listOf(world.daemonSets ?? [flannel]);
    if (labelSelector.startsWith("weft/")) return listOf(selected().map(([, object]) => object));
    if (path.endsWith("/services")) return listOf([{}]);
    if (path.endsWith("/pods")) {
      const pods = world.pods ?? nodes.map(({ metadata }) => agentPod(flannel, metadata.name));
      return listOf(pods.filter(({ metadata }) => `k8s-app=${metadata.labels["k8s-app"]}` === labelSelector));
    }
    return query.limit ? listOf([]) : 404;
  });
  const setStatus = (path: string, status: object) =>
    announce("MODIFIED", Object.assign(objects.get(path), { status }));
  return { ...served, objects, sent, remove, setStatus };
}

export const flannel = daemonSet("kube-flannel", "kube-flannel-ds");

export function agentPod({ metadata, spec }: any, nodeName: string, isReady = true): any {
  return {
    metadata: {
      ...spec.template.metadata,
      name: `${metadata.name}-${nodeName}`,
      ownerReferences: [{ uid: metadata.uid }],
    },
    spec: { nodeName },
    status: isReady ? ready : { containerStatuses: [{ state: { waiting: { reason: "CrashLoopBackOff" } } }] },
  };
}
