// The probe for nodes that have no baseline: new ones, and those whose agents have been installed or adopted.
import type { StepContext } from "../api/client";
import { withCauses } from "../diagnosis/failed-gate";
import type { Failures } from "../failure";
import { systemNamespace } from "../names";
import { mapInBatches } from "../nodes/each-node";
import type { LiveNodes } from "../nodes/live-nodes";
import { newTemporaryObjects } from "../nodes/temporary-objects";
import type { Working } from "../state/journal";
import { isUnverified, namesOf, type NodeFacts } from "../state/nodes";
import { allFinished } from "../waiting";
import { listOf } from "../wording";
import { failuresByNode, isBetweenPods } from "../probe/attempts";
import {
  type CheckResult,
  faultsAmong,
  hasPassed,
  isFault,
  type Path,
  sourceKey,
  withoutAccepted,
  workingIn,
} from "../probe/checks";
import { choosePeerNodes, peersWanted } from "../probe/peers";
import { Prober } from "../probe/prober";
import { secondsToReconnect } from "../probe/reconnection";
import type { ProbeSettings } from "../probe/settings";
import { adviceOnLoss, describeFaults, type TransportNeeds } from "../probe/verdict";

/** The probe's image may have to be pulled, and on a new network the DNS pods are still starting. */
const startSeconds = 120;
const dnsSeconds = 120;

export interface FirstProbe {
  readonly probe: ProbeSettings;
  readonly transport: TransportNeeds;
  /** The paths that a new node may lack, under the name of its join. */
  readonly accepted: Readonly<Record<string, readonly Path[]>>;
}

interface FirstVerdict {
  readonly faults: Failures;
  /** Nodes that take workloads already, and have no room for the probe's pods. */
  readonly unchecked: Failures;
}

/** What `weft:rollout.acceptLoss` calls a node's join. */
function joinName(node: string): string {
  return `join-${node}`;
}

async function judgeNodes(
  prober: Prober,
  { probe, transport, accepted }: FirstProbe,
  judged: readonly NodeFacts[],
  peers: readonly NodeFacts[],
  isNoneAdmitted: boolean,
  context: StepContext,
): Promise<Failures> {
  const { api, signal, report } = context;
  const [{ hasDns }, toReconnect] = await allFinished([
    prober.services.setUp(),
    secondsToReconnect(api, namesOf(peers)),
  ]);
  // Where the control plane is no Node, the taint keeps the DNS pods off every node until the first is admitted.
  if (hasDns && isNoneAdmitted) report("not checked: DNS, whose pods have no node yet");
  const required = {
    api: probe.timeoutSeconds,
    ...(hasDns && !isNoneAdmitted && { dns: dnsSeconds }),
    ...(toReconnect > probe.timeoutSeconds && { pod: toReconnect }),
  };
  const all = [...peers, ...judged];
  const admitted = namesOf(all.filter((node) => !isUnverified(node)));
  const options = { signal, required, references: admitted };
  let results = await prober.probe(namesOf(all), options);

  // A new node must have every path that the admitted nodes have.
  // Between pods the source address depends on the sender, so what a new node sends is left out of the reference.
  const isReference = ({ node, from, path }: CheckResult): boolean =>
    admitted.length === 0 || (admitted.includes(node) && (path !== "pod" || admitted.includes(from)));
  const reference = workingIn(results.filter((each) => hasPassed(each) && isReference(each)));
  const joining = new Set(namesOf(judged.filter(isUnverified)));
  const expected = (node: string): Working =>
    joining.has(node) ? withoutAccepted(reference, accepted[joinName(node)] ?? []) : {};
  const failures = failuresByNode(results);
  const faults = new Map(namesOf(judged).map((node) => [node, faultsAmong(failures.get(node) ?? [], expected(node))]));

  // The first probe retried the optional paths only briefly, and did not know which source address to expect.
  const isDoubtful = (node: string): boolean => {
    const own = faults.get(node) ?? [];
    const differs = (result: CheckResult): boolean =>
      result.source !== undefined && ![undefined, true, result.source].includes(expected(node)[sourceKey(result)]);
    return (
      !own.some(({ always }) => always) &&
      (own.length > 0 || results.some((each) => each.node === node && differs(each)))
    );
  };
  const doubtful = [...joining].filter(isDoubtful);
  if (doubtful.length > 0) {
    const again = await prober.probe(doubtful, { ...options, expected });
    const others = results.filter((each) => !doubtful.includes(each.node) && isBetweenPods(each));
    const remaining = failuresByNode([...others, ...again]);
    results = [...results.filter((each) => !doubtful.includes(each.node)), ...again];
    for (const node of doubtful) faults.set(node, faultsAmong(remaining.get(node) ?? [], expected(node)));
  }

  const explain = (node: string, own: readonly CheckResult[]): string =>
    [describeFaults(own), adviceOnLoss(own, joinName(node))].filter(Boolean).join("\n");
  const verdict: Failures = new Map(
    [...faults].flatMap(([node, own]) => (own.length > 0 ? [[node, explain(node, own)]] : [])),
  );
  const present = new Set(prober.nodes.names);
  for (const node of namesOf(judged)) if (!present.has(node)) verdict.set(node, "the probe's pod has been stopped");
  const counting = results.filter((result) => isFault(result, expected(result.node)));
  return withCauses(context, verdict, { prober, results, faults: counting, transport });
}

export async function probeFirstTime(
  context: StepContext,
  input: FirstProbe,
  nodes: LiveNodes,
  { proven, unproven }: { readonly proven: readonly NodeFacts[]; readonly unproven: readonly NodeFacts[] },
): Promise<FirstVerdict> {
  const { signal, report } = context;
  const run = { ...input.probe, ...newTemporaryObjects(input.probe.namespace) };
  const prober = await Prober.open(context, run, { namespace: systemNamespace }, (name) => nodes.get(name));
  const verdict: FirstVerdict = { faults: new Map(), unchecked: new Map() };
  const startProbePods = async (node: NodeFacts): Promise<NodeFacts[]> => {
    const { pod, host } = await prober.nodes.startProbePods(node.name, { timeoutMs: startSeconds * 1000, signal });
    if (host?.kind === "refused") report(`not checked: the paths of the host ${node.name}, since ${host.reason}`);
    if (!pod) return [node];
    const isBusy = pod.kind === "unavailable" && !isUnverified(node);
    if (unproven.includes(node)) {
      verdict[isBusy ? "unchecked" : "faults"].set(node.name, `a new pod does not run: ${pod.reason}`);
    }
    return [];
  };
  try {
    report(`sending traffic from ${listOf(namesOf(unproven))}`);
    const candidates = [...choosePeerNodes(proven).slice(0, peersWanted), ...unproven];
    const enlisted = (await mapInBatches(candidates, startProbePods)).flat();
    const judged = enlisted.filter((node) => unproven.includes(node));
    const peers = enlisted.filter((node) => !unproven.includes(node));
    if (enlisted.length === 0) {
      return { faults: new Map([...verdict.faults, ...verdict.unchecked]), unchecked: new Map() };
    }
    if (judged.length === 0) return verdict;
    const isNoneAdmitted = nodes.all.every(isUnverified);
    for (const [node, fault] of await judgeNodes(prober, input, judged, peers, isNoneAdmitted, context)) {
      verdict.faults.set(node, fault);
    }
    return verdict;
  } finally {
    await prober.close();
  }
}
