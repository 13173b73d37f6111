// Moving nodes to a load balancer for the API on localhost, and off it again.
import { join } from "node:path";
import type { StepContext } from "../api/client";
import { paths } from "../api/paths";
import { annotations, hostStore, systemNamespace } from "../names";
import { probeBatchSize } from "../nodes/each-node";
import { type JobContext, prepareNodes, withJobs, type JobOptions } from "../nodes/node-work";
import { readAgents } from "../state/agents";
import { type ApiRoute, mayNeedBalancer } from "../state/api-route";
import { hostScript } from "../state/job";
import { waitFor } from "../waiting";

/** `check` asks the server from the node, and `point` moves the kubelet there. The other two act on Weft's balancer. */
export type RouteVerb = "install" | "check" | "point" | "remove";

export interface NodeRoute {
  readonly node: string;
  readonly verbs: readonly RouteVerb[];
  /** The node's `apiRoute` annotation afterwards. */
  readonly route: ApiRoute | undefined;
}

export interface Routing extends JobOptions {
  /** `host:port`. */
  readonly server: string;
  /** The balancer's port, whether the balancer is installed or removed. */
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
  /** Each wave is finished before the next begins. */
  readonly waves: readonly (readonly NodeRoute[])[];
  readonly batchSize: number;
}

/** Running hosts hold these names. */
export const balancerName = "weft-api-balancer";
export const balancerManifest = `manifests/${balancerName}.yaml`;

const topic = "api endpoint";

/** Less than it takes for a silent node to be declared down, and its pods to be taken out of their Services. */
const scriptTimeoutSeconds = 25;

async function routeNode(
  { jobs, nodes, context, interrupted }: JobContext,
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
      PATIENCE: String(scriptTimeoutSeconds),
      MANIFEST: balancer?.manifest ?? "",
      REVISION: balancer?.revision ?? "",
      HEALTH_PORT: String(balancer?.healthPort ?? ""),
      UPSTREAMS: balancer?.upstreams.join(" ") ?? "",
    };
    const container = hostScript(image, join(__dirname, "../nodes/api-endpoint.sh"), verbs, { variables: settings });
    const output = await jobs.run(node, { purpose: `use the API at ${server}`, containers: [container] });
    context.report(`${node}: ${output}`);
  }
  if (verbs.includes("remove")) {
    // The next run would take a pod that is still listed for a balancer to remove.
    const isGone = async (): Promise<boolean> =>
      !(await context.api.find(paths.pods(systemNamespace, `${balancerName}-${node}`)));
    await waitFor(isGone, { timeoutMs: routing.timeoutMs, signal: interrupted, everyMs: 500 });
  }
  await nodes.patchMetadata(node, { annotations: { [annotations.apiRoute]: route ? JSON.stringify(route) : null } });
}

export function route(outer: StepContext, routing: Routing): Promise<void> {
  const { balancer, waves, batchSize } = routing;
  return withJobs(outer, routing, async (jobContext) => {
    const { context, nodes, jobs, interrupted } = jobContext;
    const installs = waves.flat().filter(({ verbs }) => verbs.includes("install"));
    await prepareNodes(jobContext, installs, { topic, batchSize: probeBatchSize }, ({ node }) =>
      jobs.pull(node, [{ image: balancer?.image }], interrupted),
    );

    const agents = await readAgents(context.api);
    const moveUnlessNeeded = async (entry: NodeRoute): Promise<void> => {
      const node = nodes.get(entry.node);
      if (!entry.route && node && mayNeedBalancer(node, agents)) {
        context.report(`${entry.node}: keeps its balancer until the rollout has reached it`);
      } else {
        await routeNode(jobContext, routing, entry);
      }
    };
    for (const wave of waves) await prepareNodes(jobContext, wave, { topic, batchSize }, moveUnlessNeeded);
  });
}
