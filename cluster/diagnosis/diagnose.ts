// Probes every node, and says what fails and why. A diagnosis takes no lock, and leaves no object behind.
import { type StepContext, unlessStatus } from "../api/client";
import { paths } from "../api/paths";
import { messageOf } from "../failure";
import { labels } from "../names";
import { newTemporaryObjects, temporaryQuery } from "../nodes/temporary-objects";
import type { Attempt } from "../probe/attempts";
import { asBlocked, findBlockingPolicy, ProbeBlocked } from "../probe/blocked";
import { Prober } from "../probe/prober";
import type { ProbeSettings } from "../probe/settings";
import { isLinux, namesOf, type NodeFacts, readNodes } from "../state/nodes";
import { scoped } from "../waiting";
import { type Cause, findCauses, findHazards } from "./causes";
import { type Evidence, type Gap, Gaps } from "./evidence";
import { gatherEvidence } from "./inspection";
import { findUnreached } from "./node-address";
import { sendFromAll, type TrafficResults } from "./traffic";

export interface DiagnosisOptions {
  readonly probe: ProbeSettings;
  /** For a pod to start, which includes pulling its image. */
  readonly startSeconds: number;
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

const noTraffic: TrafficResults = {
  attempts: [],
  podAddresses: new Map(),
  unnetworked: new Map(),
  endpointNodes: [],
  failures: [],
};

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

/** Throws any error but a refusal of the check's pods. */
function withoutTraffic(error: unknown, namespace: string, gaps: Gaps): TrafficResults {
  if (!(error instanceof ProbeBlocked)) throw error;
  gaps.add("traffic", `the check's pods are refused in namespace ${namespace}: ${error.reason}`);
  return noTraffic;
}

async function sendTraffic(
  context: StepContext,
  prober: Prober,
  { probe: { namespace }, startSeconds }: DiagnosisOptions,
  nodes: NodeFacts[],
  gaps: Gaps,
): Promise<TrafficResults> {
  try {
    return await unlessBlocked(context, namespace, await sendFromAll(context, prober, nodes, startSeconds, gaps), gaps);
  } catch (error) {
    return withoutTraffic(error, namespace, gaps);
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
  return isTotal ? { ...traffic, attempts: [], failures: [] } : traffic;
}

async function examine(
  context: StepContext,
  options: DiagnosisOptions,
  ready: NodeFacts[],
  gaps: Gaps,
): Promise<Evidence> {
  const { probe, looksAtHosts } = options;
  const { namespace } = probe;
  const unreached = await findUnreached(context, ready, probe.timeoutSeconds);
  const nodes = ready.filter(({ name }) => !unreached.has(name));
  const byName = new Map(nodes.map((node) => [node.name, node]));
  const run = { ...probe, ...newTemporaryObjects(namespace) };
  const prober = await Prober.open(context, run, looksAtHosts ? { namespace } : undefined, (name) => byName.get(name));
  const lookAfter = (traffic: TrafficResults): Promise<Evidence> => {
    if (!looksAtHosts) gaps.add("the hosts", "the look at them is turned off");
    // Where the check's own pod does not run for some other reason, neither would the one that looks at the host.
    const inspected = namesOf(nodes).filter((node) => traffic.podAddresses.has(node) || traffic.unnetworked.has(node));
    return gatherEvidence(context, prober, traffic, {
      ...options,
      nodes,
      inspected: looksAtHosts ? inspected : [],
      unreached,
      gaps,
    });
  };
  try {
    // Deletes nothing, but fails for credentials that could not clean up, before anything is created.
    await context.api.delete(paths.pods(namespace), temporaryQuery(run));
  } catch (error) {
    return lookAfter(withoutTraffic(asBlocked(namespace, error), namespace, gaps));
  }
  return sendTraffic(context, prober, options, nodes, gaps)
    .then(lookAfter)
    .finally(() => cleanUp(context, prober, gaps));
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
    const evidence = await examine(context, options, ready, gaps);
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
