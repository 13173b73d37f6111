// Probes every node, and says what fails and why. A diagnosis takes no lock, and leaves no object behind.
import type { V1DaemonSet, V1Pod } from "@kubernetes/client-node";
import { type Api, type StepContext, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { messageOf } from "../failure";
import { labels, systemNamespace } from "../names";
import { LiveNodes } from "../nodes/live-nodes";
import { NodeJobs } from "../nodes/node-jobs";
import { newTemporaryObjects, temporaryQuery } from "../nodes/temporary-objects";
import { type Attempt, failedAt } from "../probe/attempts";
import { asBlocked, findBlockingPolicy, ProbeBlocked } from "../probe/blocked";
import { Prober } from "../probe/prober";
import { dnsQuery } from "../probe/services";
import type { ProbeSettings } from "../probe/settings";
import { runsOn } from "../state/agents";
import { isOwnedBy, ownSelector } from "../state/daemon-set";
import { isLinux, namesOf, type NodeFacts, readNodes } from "../state/nodes";
import { isReady } from "../state/placement";
import { scoped } from "../waiting";
import { type Cause, findCauses, findHazards } from "./causes";
import { type Evidence, type Gap, Gaps, type NetworkTraits } from "./evidence";
import { inspectHosts, pingPeers } from "./inspection";
import { findUnreached } from "./node-address";
import { sendFromAll, type TrafficResults } from "./traffic";

export async function readUnreadyAgents(
  api: Api,
  daemonSets: readonly V1DaemonSet[],
  nodes: readonly NodeFacts[],
): Promise<Map<string, string>> {
  const unready = new Map<string, string>();
  for (const daemonSet of daemonSets) {
    const { namespace = "", name = "" } = daemonSet.metadata ?? {};
    const pods = (await unlessStatus(api.list<V1Pod>(paths.pods(namespace), ownSelector(daemonSet)), 403))?.items;
    if (!pods) continue;
    const byNode = new Map(pods.filter((pod) => isOwnedBy(daemonSet, pod)).map((pod) => [pod.spec?.nodeName, pod]));
    for (const node of nodes) {
      const pod = byNode.get(node.name);
      if (pod && !isReady(pod)) unready.set(node.name, `pod ${namespace}/${pod.metadata?.name ?? ""} is not Ready`);
      else if (!pod && runsOn({ daemonSet }, node)) unready.set(node.name, `DaemonSet ${namespace}/${name} has no pod`);
    }
  }
  return unready;
}

export async function readDnsPods(api: Api): Promise<Evidence["dnsPods"]> {
  const pods = await unlessStatus(api.list<V1Pod>(paths.pods(systemNamespace), dnsQuery), 403);
  return pods?.items.map((pod) => ({ node: pod.spec?.nodeName, ready: isReady(pod) }));
}

export interface DiagnosisOptions {
  readonly probe: ProbeSettings;
  /** For a pod to start, which includes pulling its image. */
  readonly startSeconds: number;
  readonly network: NetworkTraits;
  readonly cniConfDir: string;
  readonly looksAtHosts: boolean;
}

export interface Diagnosis {
  readonly nodes: readonly string[];
  readonly attempts: readonly Attempt[];
  /** The nodes that cannot give a new pod a network. */
  readonly unnetworked: readonly string[];
  /** The nodes whose kubelet the API server does not reach. */
  readonly unreached: readonly string[];
  /** Every failure has a cause, if only `unknown`. */
  readonly causes: readonly Cause[];
  readonly hazards: readonly Cause[];
  readonly gaps: readonly Gap[];
}

const noTraffic: TrafficResults = { attempts: [], podAddresses: new Map(), unnetworked: new Map(), endpointNodes: [] };
/** The longest that ping.sh searches. */
const pingSeconds = 40;

function obstacleOn(node: NodeFacts): string | undefined {
  if (!isLinux(node)) return "the node runs Windows";
  if (node.health === "down") return "the node is not Ready: its kubelet is silent";
  return node.health === "ready" ? undefined : `the node is not Ready: ${node.healthMessage}`;
}

async function cleanUp({ report }: StepContext, prober: Prober, gaps: Gaps): Promise<void> {
  try {
    await prober.close();
  } catch (error) {
    const { namespace, id } = prober.pods.run;
    const remedy = `kubectl delete pods,services,networkpolicies --namespace ${namespace} --selector ${labels.probeRun}=${id}`;
    gaps.add("the clean-up", `${messageOf(error)}. Run \`${remedy}\``);
    report(`the check's pods may be left: run \`${remedy}\``);
  }
}

async function sendTraffic(
  context: StepContext,
  options: DiagnosisOptions,
  nodes: NodeFacts[],
  gaps: Gaps,
): Promise<TrafficResults> {
  const { probe, startSeconds } = options;
  const { namespace } = probe;
  const run = { ...probe, ...newTemporaryObjects(namespace) };
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const prober = await Prober.open(context, run, options.looksAtHosts ? { namespace } : undefined, (name) =>
    byName.get(name),
  );
  try {
    // Deletes nothing, but fails for credentials that could not clean up, before anything is created.
    await context.api.delete(paths.pods(namespace), temporaryQuery(run)).catch((error: unknown) => {
      throw asBlocked(namespace, error);
    });
    return await sendFromAll(context, prober, nodes, startSeconds, gaps).finally(() => cleanUp(context, prober, gaps));
  } catch (error) {
    if (!(error instanceof ProbeBlocked)) throw error;
    gaps.add("traffic", `the check's pods are refused in namespace ${namespace}: ${error.reason}`);
    return noTraffic;
  }
}

/** A policy that stops even two pods on one node stops the check, and says nothing of the network. */
async function unlessBlocked(
  { api }: StepContext,
  namespace: string,
  traffic: TrafficResults,
  gaps: Gaps,
): Promise<TrafficResults> {
  if (traffic.attempts.every(({ passed }) => passed)) return traffic;
  const policy = await unlessStatus(findBlockingPolicy(api, namespace), 403);
  if (!policy) return traffic;
  const isTotal = !traffic.attempts.some(({ layer, passed }) => layer === "pod" && passed);
  gaps.add(isTotal ? "traffic" : "whether a policy is the cause", `in namespace ${namespace}, ${policy.reason}`);
  return isTotal ? { ...traffic, attempts: [] } : traffic;
}

async function gatherEvidence(
  context: StepContext,
  options: DiagnosisOptions,
  ready: NodeFacts[],
  gaps: Gaps,
): Promise<Evidence> {
  const { api } = context;
  const { probe, network, cniConfDir } = options;
  const unreached = await findUnreached(context, ready, probe.timeoutSeconds);
  const nodes = ready.filter(({ name }) => !unreached.has(name));
  const traffic = await unlessBlocked(context, probe.namespace, await sendTraffic(context, options, nodes, gaps), gaps);
  const known = { ...traffic, network, cniConfDir, nodes: new Map(nodes.map((node) => [node.name, node])) };

  const jobOptions = { ...probe, timeoutMs: (options.startSeconds + pingSeconds) * 1000 };
  const jobs = await NodeJobs.open(context, jobOptions, await LiveNodes.follow(context));
  const inspector = { context, jobs, gaps, image: probe.image, nodes: known.nodes, unreached };
  // Where the check's own pod does not run for some other reason, neither would this one.
  const inspected = namesOf(nodes).filter((node) => traffic.podAddresses.has(node) || traffic.unnetworked.has(node));
  if (!options.looksAtHosts) gaps.add("the hosts", "the look at them is turned off");
  const hosts = await inspectHosts(inspector, known, options.looksAtHosts ? inspected : []);
  const pings = await pingPeers(inspector, { ...known, hosts });

  const fails = traffic.unnetworked.size > 0 || traffic.attempts.some(({ passed }) => !passed);
  const [pods, services, dnsPods] = await Promise.all([
    readUnreadyAgents(api, fails ? network.agents.pods : [], nodes),
    readUnreadyAgents(api, fails ? network.agents.services : [], nodes),
    failedAt(traffic.attempts, "dns").length > 0 ? readDnsPods(api) : undefined,
  ]);
  return { ...known, hosts, unreached, pings, unreadyAgents: { pods, services }, dnsPods };
}

export function diagnose(outer: StepContext, options: DiagnosisOptions): Promise<Diagnosis> {
  return scoped([outer.signal], async (signal) => {
    const context = { ...outer, signal };
    const nodes = await readNodes(context.api);
    const gaps = new Gaps();
    if (nodes.length === 0) gaps.add("traffic", "the cluster has no nodes");
    const ready = nodes.filter((node) => {
      const obstacle = obstacleOn(node);
      if (obstacle !== undefined) gaps.add("traffic", obstacle, node.name);
      return obstacle === undefined;
    });
    const evidence = await gatherEvidence(context, options, ready, gaps);
    const causes = findCauses(evidence);
    return {
      nodes: namesOf(nodes),
      attempts: evidence.attempts,
      unnetworked: [...evidence.unnetworked.keys()],
      unreached: [...evidence.unreached.keys()],
      causes,
      hazards: findHazards(evidence, causes),
      gaps: gaps.all,
    };
  });
}
