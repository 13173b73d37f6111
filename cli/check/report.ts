// What `weft check` has to say. `--json` prints this as it is.
import { type Attempt, blameAt, crosses, failedAt, suspectsOf } from "../../cluster/probe/attempts";
import { type Path, pathNames } from "../../cluster/probe/checks";
import type { Diagnosis } from "../../cluster/diagnosis/diagnose";
import { byName } from "../node-groups";

export type Layer = Exclude<Path, "sourceAddress" | "connection">;

/** The gate's paths, without the two that only compare before and after a change. */
export const layers = pathNames.filter((path): path is Layer => path !== "sourceAddress" && path !== "connection");
/** What is checked at these layers is the receiver's. */
const inward: readonly Layer[] = ["nodePort", "localNodePort", "hostPort", "policy"];

/** A node whose every attempt failed through another's fault is `unknown`, as is one that was not tried. */
export type Mark = "ok" | "failed" | "unknown";

export interface FailedPath extends Pick<Attempt, "from" | "to" | "address"> {
  readonly layer: Layer;
  /** The end that fails with its other partners too. */
  readonly fault: "sender" | "receiver" | "both" | "between";
}

export interface CheckReport extends Pick<Diagnosis, "causes" | "hazards" | "gaps"> {
  readonly verdict: "healthy" | "incomplete" | "faulty";
  readonly context: string;
  readonly networks: readonly string[];
  readonly nodes: readonly { readonly name: string; readonly layers: Readonly<Record<Layer, Mark>> }[];
  readonly tried: number;
  readonly failures: readonly FailedPath[];
}

function judgeLayer(
  { attempts, unnetworked }: Diagnosis,
  layer: Layer,
): { marks: Map<string, Mark>; failures: FailedPath[] } {
  const blame = blameAt(attempts, layer);
  const marks = new Map<string, Mark>();
  // Traffic within a node counts only where there is no other node.
  const isAlone = !attempts.some(crosses);
  const passes = attempts.filter(({ passed, from, to }) => passed && (isAlone || from !== to || layer === "podToNode"));
  for (const { from, to = from } of passes.filter((attempt) => attempt.layer === layer)) {
    marks.set(inward.includes(layer) ? to : from, "ok").set(to, "ok");
  }
  const failed = failedAt(attempts, layer);
  for (const node of failed.flatMap((failure) => suspectsOf(failure, blame))) marks.set(node, "failed");
  if (layer === "pod") for (const node of unnetworked) marks.set(node, "failed");

  const failures = failed.map(({ from, to, address }): FailedPath => {
    const [sender, receiver] = [blame.senders.has(from), to !== undefined && to !== from && blame.receivers.has(to)];
    const fault = sender ? (receiver ? "both" : "sender") : receiver ? "receiver" : "between";
    return { layer, from, to, address, fault };
  });
  return { marks, failures: failures.sort((a, b) => byName(a.from, b.from) || byName(a.to ?? "", b.to ?? "")) };
}

export function reportOn(diagnosis: Diagnosis, about: Pick<CheckReport, "context" | "networks">): CheckReport {
  const { attempts, causes, hazards, gaps } = diagnosis;
  const judged = layers.map((layer) => ({ layer, ...judgeLayer(diagnosis, layer) }));
  const failures = judged.flatMap((each) => each.failures);
  const isFaulty = failures.length + diagnosis.unnetworked.length > 0;
  const labelsAndTaintsOf = (node: string): Record<Layer, Mark> =>
    Object.fromEntries(judged.map(({ layer, marks }) => [layer, marks.get(node) ?? "unknown"])) as Record<Layer, Mark>;
  return {
    verdict: isFaulty ? "faulty" : gaps.length > 0 ? "incomplete" : "healthy",
    ...about,
    nodes: diagnosis.nodes.toSorted(byName).map((name) => ({ name, layers: labelsAndTaintsOf(name) })),
    tried: attempts.length,
    failures,
    causes,
    hazards,
    gaps,
  };
}
