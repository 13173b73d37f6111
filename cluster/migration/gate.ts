// The probe before and after a node's move, with peers on both plugins.
import { withCauses } from "../diagnosis/failed-gate";
import type { Failures } from "../failure";
import { systemNamespace } from "../names";
import { mapInBatches } from "../nodes/each-node";
import { newTemporaryObjects } from "../nodes/temporary-objects";
import { failuresByNode } from "../probe/attempts";
import { type CheckResult, faultsAmong, isFault, withoutAccepted, workingIn } from "../probe/checks";
import { choosePeerNodes } from "../probe/peers";
import type { Obstacle } from "../probe/pods";
import { type ProbeOptions, Prober } from "../probe/prober";
import { adviceOnLoss, describeFaults } from "../probe/verdict";
import type { Working } from "../state/journal";
import { type Moving, movingOf, sideOf, type Sides } from "../state/migration";
import { isUnverified, namesOf } from "../state/nodes";
import type { Switching } from "./switch-node";

const bothSides = ["from", "to"] as const;
const peersPerSide = 2;
/** Nodes that are asked in turn, in case some have no room for a pod. */
const candidatesPerSide = 6;

interface Outcome {
  readonly results: readonly CheckResult[];
  /** The peers that have had a pod of the probe. */
  readonly peers: readonly string[];
  /** The nodes that have no pod of the probe, and those that fail a check that counts. */
  readonly failures: Failures;
}

interface GateOptions extends Pick<ProbeOptions, "signal" | "expected" | "isQuick" | "holding"> {
  /** A diagnosis takes time, which is wasted where no failure is reported. */
  readonly findsCauses: boolean;
}

type Start = (node: string) => Promise<Obstacle | undefined>;

/** Starts pods on a side's first candidates. A node that is full or slow counts only if no other takes its place. */
export async function enlistPeers(candidates: readonly string[], start: Start): Promise<Map<string, Obstacle>> {
  const [waiting, obstacles] = [[...candidates], new Map<string, Obstacle>()];
  let running = 0;
  while (running < peersPerSide && waiting.length > 0) {
    await mapInBatches(waiting.splice(0, peersPerSide - running), async (node) => {
      const obstacle = await start(node);
      if (obstacle) obstacles.set(node, obstacle);
      if (obstacle?.kind !== "unavailable") running++;
    });
  }
  return new Map([...obstacles].filter(([, { kind }]) => kind !== "unavailable" || running === 0));
}

/** @param candidates For each side, the nodes that may serve as peers. */
async function probe(
  { context, nodes, policy }: Switching,
  batch: readonly string[],
  candidates: readonly (readonly string[])[],
  options: GateOptions,
): Promise<Outcome> {
  // With a grace period the API keeps a pod until its network is down, which a switch must wait for.
  const run = { ...policy.probe, needsGrace: true, ...newTemporaryObjects(policy.probe.namespace) };
  const prober = await Prober.open(context, run, { namespace: systemNamespace }, (name) => nodes.get(name));
  try {
    const starting = {
      timeoutMs: Math.min(policy.nodeTimeoutMs, 4 * run.timeoutSeconds * 1000),
      signal: options.signal,
    };
    const start: Start = async (node) => (await prober.nodes.startProbePods(node, starting)).pod;
    const groups = [...batch.map((node) => [node]), ...candidates];
    const obstacles = (await mapInBatches(groups, (group) => enlistPeers(group, start))).flatMap((each) => [...each]);
    const failures = new Map(obstacles.map(([node, { reason }]) => [node, `a new pod does not run: ${reason}`]));
    const peers = prober.nodes.names.filter((node) => !batch.includes(node));
    if (batch.every((node) => failures.has(node))) return { results: [], peers, failures };

    const results = await prober.probe(prober.nodes.names, { ...options, references: peers });
    for (const [node, failed] of failuresByNode(results)) {
      const faults = faultsAmong(failed, options.expected?.(node) ?? {});
      const words = [describeFaults(faults), adviceOnLoss(faults, policy.change ?? "")];
      if (faults.length > 0) failures.set(node, words.filter(Boolean).join("\n"));
    }
    if (!options.findsCauses) return { results, peers, failures };
    const faults = results.filter((result) => isFault(result, options.expected?.(result.node) ?? {}));
    const gate = { prober, results, faults, transport: policy.transport };
    return { results, peers, failures: await withCauses({ ...context, signal: options.signal }, failures, gate) };
  } finally {
    await prober.close();
  }
}

function candidatesOn(side: keyof Sides, batch: readonly string[], { nodes, sides, policy }: Switching): string[] {
  const usable = nodes.all.filter(
    (node) =>
      node.health === "ready" &&
      sideOf(node, sides) === side &&
      !movingOf(node) &&
      !isUnverified(node) &&
      ![...batch, ...policy.exclude].includes(node.name),
  );
  return namesOf(choosePeerNodes(usable).slice(0, candidatesPerSide));
}

export interface Baselines {
  readonly byNode: ReadonlyMap<string, Moving>;
  /** What fails already, and so keeps the batch from moving. */
  readonly failures: Failures;
}

/** A network that is broken keeps nodes from moving to the new plugin. It never keeps them from moving back. */
export async function takeBaselines(switching: Switching, batch: string[], side: keyof Sides): Promise<Baselines> {
  const { policy, interrupted: signal } = switching;
  const [old = [], fresh = []] = bothSides.map((each) => candidatesOn(each, batch, switching));
  const outcome: Outcome =
    policy.gate === "traffic"
      ? await probe(switching, batch, [old, fresh], { signal, isQuick: true, findsCauses: side === "to" })
      : { results: [], peers: [], failures: new Map() };
  const { results, failures } = outcome;
  const peers = outcome.peers.filter((peer) => failures.size === 0 || old.includes(peer));
  const baselineOf = (node: string): Moving => ({
    working: workingIn(results.filter((result) => result.node === node && result.path !== "policy")),
    peers,
  });
  return {
    byNode: new Map(batch.map((node) => [node, baselineOf(node)])),
    failures: side === "to" ? failures : new Map<string, string>(),
  };
}

const enforced: Working = { "policy/4/allows": true, "policy/4/denies": true };

/** Every path that worked before must work on this side. Returns the nodes of the batch that fail. */
export async function judge(
  switching: Switching,
  batch: ReadonlyMap<string, Moving>,
  side: keyof Sides,
): Promise<Failures> {
  const { context, nodes, policy, sides } = switching;
  const names = [...batch.keys()];
  if (policy.gate !== "traffic" || names.length === 0) return new Map();
  const proven = [...batch.values()].flatMap((each) => each.peers);
  // The drain may have filled the baseline's peers, so others of their side stand by.
  const candidates = bothSides.map((each) => {
    const isOnSide = (peer: string): boolean => {
      const node = nodes.get(peer);
      return node !== undefined && !batch.has(peer) && !nodes.isDown(peer) && sideOf(node, sides) === each;
    };
    const first = proven.filter(isOnSide);
    return first.length > 0 ? [...new Set([...first, ...candidatesOn(each, names, switching)])] : [];
  });
  const expected = (node: string): Working => {
    const { working } = batch.get(node) ?? {};
    return withoutAccepted(
      working ? { ...working, ...(sides[side].enforcesPolicy && enforced) } : {},
      policy.accepted ?? [],
    );
  };
  const holding = policy.accepted?.includes("connection") ? [] : names;
  const options = { signal: context.signal, expected, holding, findsCauses: true };
  const { failures } = await probe(switching, names, candidates, options);
  const own = [...failures].filter(([node]) => batch.has(node));
  if (own.length > 0 || failures.size === 0) return new Map(own);
  // The peers passed before, so what they fail now, they fail because of this batch.
  const seen = [...failures].map(([peer, reason]) => `on ${peer}, ${reason}`).join("\n");
  return new Map(names.map((node) => [node, seen]));
}
