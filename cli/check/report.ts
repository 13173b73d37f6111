// The report of `weft check`, which `--json` prints unchanged.
import { type Attempt, blameAt, crosses, failedAt, suspectsOf } from "../../cluster/probe/attempts";
import { type Path, pathNames } from "../../cluster/probe/checks";
import type { Diagnosis } from "../../cluster/diagnosis/diagnose";
import { byName } from "../terminal";

export type Layer = Exclude<Path, "sourceAddress" | "connection">;

/** The gate's paths, without the two that only compare before and after a change. */
export const layers = pathNames.filter((path): path is Layer => path !== "sourceAddress" && path !== "connection");
/** At these layers a pass proves only the receiving node. */
const inboundLayers: readonly Layer[] = ["nodePort", "localNodePort", "hostPort", "policy"];

/** A node whose every attempt failed through another node's fault is `unknown`, as is one that was not tried. */
export type LayerStatus = "ok" | "failed" | "unknown";
type LayerStatuses = Readonly<Record<Layer, LayerStatus>>;

export interface FailedPath extends Pick<Attempt, "from" | "to" | "address"> {
  readonly layer: Layer;
  /** The end that fails with its other partners too. */
  readonly fault: "sender" | "receiver" | "both" | "between";
}

export interface CheckReport extends Pick<Diagnosis, "causes" | "hazards" | "gaps"> {
  readonly verdict: "healthy" | "incomplete" | "faulty";
  readonly context: string;
  readonly networks: readonly string[];
  readonly nodes: readonly { readonly name: string; readonly layers: LayerStatuses }[];
  readonly tried: number;
  readonly failures: readonly FailedPath[];
}

function judgeLayer(
  { attempts, unnetworked }: Diagnosis,
  layer: Layer,
): { statuses: Map<string, LayerStatus>; failures: FailedPath[] } {
  const blame = blameAt(attempts, layer);
  const statuses = new Map<string, LayerStatus>();
  // Traffic within a node counts only where there is no other node.
  const isAlone = !attempts.some(crosses);
  const passes = attempts.filter(({ passed, from, to }) => passed && (isAlone || from !== to || layer === "podToNode"));
  for (const { from, to = from } of passes.filter((attempt) => attempt.layer === layer)) {
    statuses.set(inboundLayers.includes(layer) ? to : from, "ok").set(to, "ok");
  }
  const failed = failedAt(attempts, layer);
  for (const node of failed.flatMap((failure) => suspectsOf(failure, blame))) statuses.set(node, "failed");
  if (layer === "pod") for (const node of unnetworked) statuses.set(node, "failed");

  const failures = failed.map(({ from, to, address }): FailedPath => {
    const [sender, receiver] = [blame.senders.has(from), to !== undefined && to !== from && blame.receivers.has(to)];
    const fault = sender ? (receiver ? "both" : "sender") : receiver ? "receiver" : "between";
    return { layer, from, to, address, fault };
  });
  return { statuses, failures: failures.sort((a, b) => byName(a.from, b.from) || byName(a.to ?? "", b.to ?? "")) };
}

export function reportOn(diagnosis: Diagnosis, about: Pick<CheckReport, "context" | "networks">): CheckReport {
  const { attempts, causes, hazards, gaps } = diagnosis;
  const judged = layers.map((layer) => ({ layer, ...judgeLayer(diagnosis, layer) }));
  const failures = judged.flatMap((each) => each.failures);
  const isFaulty = failures.length + diagnosis.unnetworked.length + diagnosis.unreached.length > 0;
  const statusesOf = (node: string): LayerStatuses =>
    Object.fromEntries(judged.map(({ layer, statuses }) => [layer, statuses.get(node) ?? "unknown"])) as LayerStatuses;
  return {
    verdict: isFaulty ? "faulty" : gaps.length > 0 ? "incomplete" : "healthy",
    ...about,
    nodes: diagnosis.nodes.toSorted(byName).map((name) => ({ name, layers: statusesOf(name) })),
    tried: attempts.length,
    failures,
    causes,
    hazards,
    gaps,
  };
}
