// The gate's checks from every node. With no baseline to go by, a path that no node has may be missing by design.
import type { StepContext } from "../api/client";
import { probeBatchSize } from "../nodes/each-node";
import { type Attempt, attemptOf } from "../probe/attempts";
import { type CheckResult, hasPassed, noProbePod, type Path, throughEndpoints } from "../probe/checks";
import type { Obstacle } from "../probe/pods";
import { NoEndpoints } from "../probe/probed-nodes";
import type { Prober } from "../probe/prober";
import { addressesOf } from "../probe/senders";
import { namesOf, type NodeFacts } from "../state/nodes";
import { allFinished, inBatches } from "../waiting";
import type { Gaps } from "./evidence";

/** Works on the nodes batch by batch, and reports its progress. */
export async function forEachNode(
  { signal, report }: StepContext,
  label: string,
  nodes: readonly string[],
  work: (node: string) => Promise<void>,
): Promise<void> {
  for (const [index, batch] of inBatches(nodes, probeBatchSize).entries()) {
    signal.throwIfAborted();
    report(nodes.length > probeBatchSize ? `${label} (${index * probeBatchSize} of ${nodes.length} nodes)` : label);
    await allFinished(batch.map(work));
  }
}

export interface TrafficResults {
  readonly attempts: readonly Attempt[];
  /** The addresses that a new pod got, by node. */
  readonly podAddresses: ReadonlyMap<string, readonly string[]>;
  /** The nodes that cannot give a new pod a network, with the runtime's message. */
  readonly unnetworked: ReadonlyMap<string, string>;
  /** Where the Services' endpoints were. */
  readonly endpointNodes: readonly string[];
  /** The failed attempts as the prober can repeat them. */
  readonly failures: readonly CheckResult[];
}

export function podAddressesIn({ nodes }: Prober): Map<string, string[]> {
  return new Map(nodes.names.map((node) => [node, addressesOf(nodes.get(node)?.pod ?? {})]));
}

const vanished = "the check's pod was stopped meanwhile, as a run of Weft or a drain does";
const closedPorts = "no node has it; a firewall may close the check's TCP ports, 61000 to 65499";
/** Why a path may fail on every node of a healthy cluster. */
const absences: Partial<Record<Path, string>> = {
  hostPort: `${closedPorts}, or the plugin may have no host ports`,
  podToNode: closedPorts,
  egress: closedPorts,
};

function withoutAbsent(results: readonly CheckResult[], hasDns: boolean, gaps: Gaps): CheckResult[] {
  const isAbsent = (holds: (result: CheckResult) => boolean): boolean =>
    results.some(holds) && !results.some((result) => holds(result) && hasPassed(result));
  const absent = new Set<Path>();
  for (const [path, reason] of Object.entries(absences) as [Path, string][]) {
    if (!isAbsent((result) => result.path === path)) continue;
    absent.add(path);
    gaps.add(path, reason);
  }
  // A plugin that enforces no policy is no fault.
  if (isAbsent(({ key }) => key.endsWith("/denies"))) absent.add("policy");
  if (!hasDns && isAbsent(({ path }) => path === "dns")) {
    absent.add("dns");
    gaps.add("DNS", "nothing answers, and kube-system has no Service labelled k8s-app=kube-dns");
  }
  return results.filter(({ path }) => !absent.has(path));
}

export async function sendFromAll(
  context: StepContext,
  prober: Prober,
  nodes: readonly NodeFacts[],
  startSeconds: number,
  gaps: Gaps,
): Promise<TrafficResults> {
  const { signal, report } = context;
  const starting = { timeoutMs: startSeconds * 1000, signal };
  const unnetworked = new Map<string, string>();
  const lackingPod = new Set<string>();
  const noteNoPod = (node: string, { kind, reason }: Obstacle): void => {
    lackingPod.add(node);
    if (kind === "network") unnetworked.set(node, reason);
    else gaps.add("traffic", `a new pod does not run: ${reason}`, node);
  };
  await forEachNode(context, "starting pods on each node", namesOf(nodes), async (node) => {
    const { pod, host } = await prober.nodes.startProbePods(node, starting);
    // The second pod takes the role of a rollout's new pod, and checks traffic within a node.
    const obstacle = pod ?? (await prober.nodes.startPod(node, "new", starting));
    if (obstacle) noteNoPod(node, obstacle);
    else if (host) gaps.add("the host's paths", host.reason.replace(/(violates PodSecurity "[^"]+").*/, "$1"), node);
  });

  const probed = prober.nodes.names;
  const podAddresses = podAddressesIn(prober);
  if (probed.length === 0) return { attempts: [], podAddresses, unnetworked, endpointNodes: [], failures: [] };
  report("sending traffic");
  const results = await prober.probe(probed, { signal, retriesAll: true }).catch((error: unknown) => {
    if (!(error instanceof NoEndpoints)) throw error;
    gaps.add("traffic", error.message);
    return [];
  });

  const present = new Set(prober.nodes.names);
  for (const node of probed.filter((each) => !present.has(each))) gaps.add("traffic", vanished, node);
  const isIntact = prober.nodes.endpointNodes.every((node) => present.has(node));
  if (!isIntact) gaps.add("Services and NodePorts", vanished);
  const isValid = ({ from, to, path }: CheckResult): boolean =>
    present.has(from) && present.has(to ?? from) && (isIntact || !throughEndpoints.includes(path));
  const valid = results.filter(isValid);
  const unmade = valid.filter(({ outcome, detail }) => outcome === "no-result" && detail !== noProbePod);
  for (const { node, detail = "" } of unmade) if (!lackingPod.has(node)) gaps.add("traffic", detail, node);
  for (const { node, path, detail } of prober.pods.home ? valid : []) {
    if (path === "hostPort" && detail === noProbePod) gaps.add(path, "no pod with a host port runs there", node);
  }
  for (const [what, reason] of prober.services.refusals) gaps.add(what, reason);
  for (const { name, addresses } of nodes) {
    if (addresses.length === 0) gaps.add("NodePorts", "the Node has no InternalIP", name);
  }

  const { hasDns } = await prober.services.setUp();
  // Where small packets do not pass, the loss of large ones says nothing of their size.
  const endsOf = ({ from, to, family }: CheckResult): string => [from, to, family].join();
  const unreached = new Set(valid.filter((each) => each.path === "pod" && !hasPassed(each)).map(endsOf));
  const isMoot = (each: CheckResult): boolean => each.path === "fullSize" && unreached.has(endsOf(each));
  const made = withoutAbsent(
    valid.filter((each) => each.outcome !== "no-result" && !isMoot(each)),
    hasDns,
    gaps,
  );
  const failures = made.filter((each) => !hasPassed(each));
  return {
    attempts: made.map(attemptOf),
    podAddresses,
    unnetworked,
    endpointNodes: prober.nodes.endpointNodes,
    failures,
  };
}
