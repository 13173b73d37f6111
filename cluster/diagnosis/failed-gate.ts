// The diagnosis of `weft check`, for the nodes that have just failed a gate. It comes before their rollback.
import { setTimeout as sleep } from "node:timers/promises";
import type { StepContext } from "../api/client";
import { Failure, type Failures, failuresDetailed, messageOf } from "../failure";
import { cniConfDir, systemNamespace } from "../names";
import { attemptOf } from "../probe/attempts";
import { type CheckResult, hasPassed } from "../probe/checks";
import type { Prober } from "../probe/prober";
import type { TransportNeeds } from "../probe/verdict";
import { readNodes } from "../state/nodes";
import { race } from "../waiting";
import { type Cause, findCauses } from "./causes";
import { Gaps } from "./evidence";
import { gatherEvidence } from "./inspection";
import { podAddressesIn } from "./traffic";

/** The diagnosis is stopped after this time, since a broken node is waiting for its rollback. */
const limitSeconds = 20;

export interface FailedGate {
  /** Still has its pods and Services. */
  readonly prober: Prober;
  readonly results: readonly CheckResult[];
  /** The failed checks that count against a node. What has failed all along is not explained. */
  readonly faults: readonly CheckResult[];
  readonly transport: TransportNeeds;
}

async function causesOf(context: StepContext, gate: FailedGate, failing: readonly string[]): Promise<Cause[]> {
  const { prober, results, transport } = gate;
  const { run, home } = prober.pods;
  const faults = gate.faults.filter(
    ({ from, to = from, outcome }) => outcome !== "no-result" && [from, to].some((end) => failing.includes(end)),
  );
  if (faults.length === 0) return [];
  const ends = faults.flatMap(({ from, to = from }) => [from, to]);
  const traffic = {
    attempts: [...results.filter(hasPassed), ...faults].map(attemptOf),
    podAddresses: podAddressesIn(prober),
    unnetworked: new Map<string, string>(),
    endpointNodes: prober.nodes.endpointNodes,
    failures: faults,
  };
  const evidence = await gatherEvidence(context, prober, traffic, {
    probe: { ...run, namespace: systemNamespace, ...home },
    startSeconds: limitSeconds,
    cniConfDir,
    nodes: await readNodes(context.api),
    inspected: [...new Set([...failing, ...ends])].slice(0, 2 * failuresDetailed),
    unreached: new Map(),
    gaps: new Gaps(),
  });
  return findCauses({ ...evidence, transport });
}

function describe({ kind, title, nodes, evidence, remedy }: Cause, node: string): string {
  const where = nodes.includes(node) ? node : (nodes[0] ?? "");
  const seen = evidence.filter((each) => each.nodes.includes(where)).slice(0, 2);
  const heading = kind === "unknown" ? "No cause found." : `Cause${where === node ? "" : `, on ${where}`}: ${title}.`;
  return [heading, ...seen.map((each) => `  - ${each.seen}`), `  ${remedy}`].join("\n");
}

/** Adds its causes to the failure of each of the first few nodes. It gives up rather than hold up a rollback. */
export async function withCauses(context: StepContext, failures: Failures, gate: FailedGate): Promise<Failures> {
  const failing = [...failures.keys()].slice(0, failuresDetailed);
  if (failing.length === 0) return failures;
  const causes = await race(context.signal, (signal) => [
    causesOf({ ...context, signal, report: () => undefined }, gate, failing),
    sleep(limitSeconds * 1000, undefined, { signal }).then(() => {
      throw new Failure(`it took over ${limitSeconds} s`);
    }),
  ]).catch((error: unknown) => {
    // Even a bug in the diagnosis must not keep the nodes from their rollback.
    if (context.signal.aborted) throw error;
    return `The cause was not found, since the diagnosis has failed: ${messageOf(error)}. Try \`weft check\`.`;
  });
  const linesOn = (node: string): string[] => {
    if (typeof causes === "string") return [causes];
    const isElsewhere = ({ nodes }: Cause): boolean => !nodes.some((each) => failing.includes(each));
    const own = causes.filter((cause) => cause.nodes.includes(node) || (node === failing[0] && isElsewhere(cause)));
    return own.map((cause) => describe(cause, node));
  };
  return new Map(
    [...failures].map(([node, reason]) => [
      node,
      [reason, ...(failing.includes(node) ? linesOn(node) : [])].join("\n"),
    ]),
  );
}
