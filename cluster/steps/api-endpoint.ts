// Moving nodes to a balancer on their own loopback, and off it again.
import { join } from "node:path";
import { type ApiRoute, mayNeedBalancer } from "../api-route";
import { readAgents } from "../agents";
import { paths } from "../api/paths";
import { hostScript } from "../jobs/job";
import { annotations, hostStore, systemNamespace } from "../marks";
import { type Bench, prepareNodes, withBench, type WorkTerms } from "../node-work";
import { probeBatchSize } from "../probe/prober";
import { waitFor } from "../waiting";
import type { StepContext } from "./context";

/** `check` asks the server from the node, and `point` moves the kubelet there. The other two act on Weft's balancer. */
export type RouteVerb = "install" | "check" | "point" | "remove";

export interface NodeRoute {
  readonly node: string;
  readonly verbs: readonly RouteVerb[];
  /** What the node's record says afterwards. */
  readonly route: ApiRoute | undefined;
}

export interface Routing extends WorkTerms {
  /** `host:port`. */
  readonly server: string;
  /** The balancer's, whether it comes or goes. */
  readonly port: number;
  readonly balancer?:
    | {
        readonly image: string;
        readonly manifest: string;
        readonly revision: string;
        readonly healthPort: number;
        readonly upstreams: readonly string[];
      }
    | undefined;
  /** Each is finished before the next begins. */
  readonly waves: readonly (readonly NodeRoute[])[];
  readonly batchSize: number;
}

/** Hosts hold these. */
export const balancerName = "weft-api-balancer";
export const balancerManifest = `manifests/${balancerName}.yaml`;

const topic = "api endpoint";

/** Less than it takes for a silent node to be declared down, and its pods to be taken out of their Services. */
const patienceSeconds = 25;

async function move(
  { jobs, nodes, context, interrupted }: Bench,
  routing: Routing,
  { node, verbs, route }: NodeRoute,
): Promise<void> {
  const { image, server, port, balancer } = routing;
  if (verbs.length > 0) {
    const settings = {
      NODE: node,
      SERVER: server,
      PORT: String(port),
      KUBE_DIR: "/etc/kubernetes",
      MANIFEST_NAME: balancerManifest,
      STORE: hostStore,
      PATIENCE: String(patienceSeconds),
      MANIFEST: balancer?.manifest ?? "",
      REVISION: balancer?.revision ?? "",
      HEALTH_PORT: String(balancer?.healthPort ?? ""),
      UPSTREAMS: balancer?.upstreams.join(" ") ?? "",
    };
    const container = hostScript(image, join(__dirname, "../jobs/api-endpoint.sh"), verbs, { variables: settings });
    context.report(
      `${node}: ${await jobs.run(node, { purpose: `use the API at ${server}`, containers: [container] })}`,
    );
  }
  if (verbs.includes("remove")) {
    // The next run would take a pod that is still listed for a balancer to remove.
    const isGone = async (): Promise<boolean> =>
      !(await context.api.find(paths.pods(systemNamespace, `${balancerName}-${node}`)));
    await waitFor(isGone, { timeoutMs: routing.timeoutMs, signal: interrupted, everyMs: 500 });
  }
  await nodes.mark(node, { annotations: { [annotations.apiRoute]: route ? JSON.stringify(route) : null } });
}

export function route(outer: StepContext, routing: Routing): Promise<void> {
  const { balancer, waves, batchSize } = routing;
  return withBench(outer, routing, async (bench) => {
    const { context, nodes, jobs, interrupted } = bench;
    const installs = waves.flat().filter(({ verbs }) => verbs.includes("install"));
    await prepareNodes(bench, installs, { topic, batchSize: probeBatchSize }, ({ node }) =>
      jobs.pull(node, [{ image: balancer?.image }], interrupted),
    );

    const agents = await readAgents(context.api);
    const moveUnlessNeeded = async (entry: NodeRoute): Promise<void> => {
      const node = nodes.get(entry.node);
      if (!entry.route && node && mayNeedBalancer(node, agents)) {
        context.report(`${entry.node}: keeps its balancer until the rollout has reached it`);
      } else {
        await move(bench, routing, entry);
      }
    };
    for (const wave of waves) await prepareNodes(bench, wave, { topic, batchSize }, moveUnlessNeeded);
  });
}
