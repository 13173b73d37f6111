// The probe before and after a node's move, with peers on both plugins.
import type { Failures } from "../failure";
import { systemNamespace } from "../names";
import { mapInBatches } from "../nodes/each-node";
import { newTemporaryObjects } from "../nodes/temporary-objects";
import { failuresByNode } from "../probe/attempts";
import { type CheckResult, faultsAmong, withoutAccepted, workingIn } from "../probe/checks";
import { choosePeerNodes } from "../probe/peers";
import { Prober } from "../probe/prober";
import { adviceOnLoss, explainFaults } from "../probe/verdict";
import type { Working } from "../state/journal";
import { type Moving, movingOf, sideOf, type Sides } from "../state/migration";
import { isUnverified, namesOf } from "../state/nodes";
import type { Switching } from "./switch-node";

const peersPerSide = 2;

interface Outcome {
  readonly results: readonly CheckResult[];
  /** The nodes that have no pod of the probe, and those that fail a check that counts. */
  readonly failures: Failures;
}

async function probe(
  { context, nodes, policy }: Switching,
  batch: readonly string[],
  peers: readonly string[],
  signal: AbortSignal,
  expected?: (node: string) => Working,
): Promise<Outcome> {
  // With a grace period the API keeps a pod until its network is down, which a switch must wait for.
  const run = { ...policy.probe, needsGrace: true, ...newTemporaryObjects(policy.probe.namespace) };
  const prober = await Prober.open(context, run, { namespace: systemNamespace }, (name) => nodes.get(name));
  try {
    const failures: Failures = new Map();
    const timeoutMs = Math.min(policy.nodeTimeoutMs, 4 * run.timeoutSeconds * 1000);
    await mapInBatches([...batch, ...peers], async (node) => {
      const { pod } = await prober.nodes.startProbePods(node, { timeoutMs, signal });
      if (pod) failures.set(node, `a new pod does not run: ${pod.reason}`);
    });
    if (batch.every((node) => failures.has(node))) return { results: [], failures };

    const options = { signal, references: peers, expected, isQuick: true };
    const results = await prober.probe(prober.nodes.names, options);
    for (const [node, failed] of failuresByNode(results)) {
      const faults = faultsAmong(failed, expected?.(node) ?? {});
      const words = [explainFaults(faults, policy.transport, run), adviceOnLoss(faults, policy.change ?? "")];
      if (faults.length > 0) failures.set(node, words.filter(Boolean).join("\n"));
    }
    return { results, failures };
  } finally {
    await prober.close();
  }
}

function peersOn(side: keyof Sides, batch: readonly string[], { nodes, sides, policy }: Switching): string[] {
  const usable = nodes.all.filter(
    (node) =>
      node.health === "ready" &&
      sideOf(node, sides) === side &&
      !movingOf(node) &&
      !isUnverified(node) &&
      ![...batch, ...policy.exclude].includes(node.name),
  );
  return namesOf(choosePeerNodes(usable).slice(0, peersPerSide));
}

export interface Baselines {
  readonly byNode: ReadonlyMap<string, Moving>;
  /** What fails already, and so keeps the batch from moving. */
  readonly failures: Failures;
}

/** A network that is broken keeps nodes from moving to the new plugin. It never keeps them from moving back. */
export async function takeBaselines(switching: Switching, batch: string[], side: keyof Sides): Promise<Baselines> {
  const old = peersOn("from", batch, switching);
  const all = [...old, ...peersOn("to", batch, switching)];
  const { results, failures } =
    switching.policy.gate === "traffic"
      ? await probe(switching, batch, all, switching.interrupted)
      : { results: [], failures: new Map<string, string>() };
  const peers = failures.size > 0 ? old : all;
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
  const peers = [...new Set([...batch.values()].flatMap((each) => each.peers))].filter(
    (peer) => !batch.has(peer) && !nodes.isDown(peer),
  );
  const expected = (node: string): Working => {
    const { working } = batch.get(node) ?? {};
    return withoutAccepted(
      working ? { ...working, ...(sides[side].enforcesPolicy && enforced) } : {},
      policy.accepted ?? [],
    );
  };
  const { failures } = await probe(switching, names, peers, context.signal, expected);
  const own = [...failures].filter(([node]) => batch.has(node));
  if (own.length > 0 || failures.size === 0) return new Map(own);
  // The peers passed before, so what they fail now, they fail because of this batch.
  const seen = [...failures].map(([peer, reason]) => `on ${peer}, ${reason}`).join("\n");
  return new Map(names.map((node) => [node, seen]));
}
