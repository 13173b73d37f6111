import type { Cause } from "../../cluster/diagnosis/causes";
import { count, indent } from "../../cluster/wording";
import { nameNodes, type Paint, rowsByNode, table, verdictLine } from "../terminal";
import { type CheckReport, type FailedPath, type Layer, layers, type LayerStatus } from "./report";

/** The layers that always have a column. Any other gets one only if it fails. */
const layerNames: Readonly<Partial<Record<Layer, string>>> = {
  pod: "pod",
  fullSize: "full-size",
  service: "Service",
  nodePort: "NodePort",
  dns: "DNS",
  api: "API",
};
const statusWords: Readonly<Record<LayerStatus, string>> = { ok: "ok", failed: "FAIL", unknown: "-" };
const arrow = "--x-->";
const linesShown = 6;

function firstFew(lines: readonly string[], all: boolean): string[] {
  if (all || lines.length <= linesShown + 1) return [...lines];
  return [...lines.slice(0, linesShown), `and ${lines.length - linesShown} more, which --all shows`];
}

function hasStatus({ nodes }: CheckReport, layer: Layer, status: LayerStatus): boolean {
  return nodes.some((node) => node.layers[layer] === status);
}

function alsoPassed(report: CheckReport): string[] {
  const passed = layers.filter(
    (layer) => !layerNames[layer] && hasStatus(report, layer, "ok") && !hasStatus(report, layer, "failed"),
  );
  return passed.length > 0 ? [`Also passed: ${passed.join(", ")}.`] : [];
}

function grid(report: CheckReport, paint: Paint, all: boolean): string[] {
  const shown = layers.filter((layer) => layerNames[layer] ?? hasStatus(report, layer, "failed"));
  const cells = report.nodes.map(
    ({ name, layers: statuses }) => [name, shown.map((each) => statusWords[statuses[each]])] as const,
  );
  const rows = [[...shown.map((layer) => layerNames[layer] ?? layer), "nodes"], ...rowsByNode(cells, all)];
  return table(rows, (cell, row) => {
    if (row === 0) return paint("bold", cell);
    return cell === statusWords.failed ? paint("red", cell) : cell === statusWords.ok ? paint("green", cell) : cell;
  });
}

/** One line for the paths that share the end that is at fault. */
function groupedPaths(failures: readonly FailedPath[]): string[] {
  const groups = new Map<string, FailedPath[]>();
  for (const failure of failures) {
    const { from, to, address, fault, layer } = failure;
    const far = to ?? (layer === "dns" ? "the cluster's DNS" : address);
    const key = to === undefined || fault === "receiver" ? `to ${far}` : `from ${from}`;
    groups.set(key, [...(groups.get(key) ?? []), { ...failure, to: far }]);
  }
  const ends = (group: FailedPath[], end: "from" | "to"): string =>
    nameNodes([...new Set(group.flatMap((failure) => failure[end] ?? []))]);
  return [...groups.values()].map((group) => `${ends(group, "from")} ${arrow} ${ends(group, "to")}`);
}

function paths({ failures }: CheckReport, paint: Paint, all: boolean): string[] {
  // When pods do not reach each other, most other paths fail with them, and the grid shows those.
  const isBrief = !all && failures.some(({ layer }) => layer === "pod");
  const rows = layers.flatMap((layer) => {
    if (isBrief && !layerNames[layer]) return [];
    const lines = firstFew(groupedPaths(failures.filter((failure) => failure.layer === layer)), all);
    return lines.map((line, index) => [index === 0 ? (layerNames[layer] ?? layer) : "", line]);
  });
  const lines = table(rows, (cell) => cell.replace(arrow, paint("red", arrow)));
  return rows.length === 0 ? [] : [paint("bold", "Paths that fail"), ...lines.map((line) => indent(line))];
}

function describeCause(heading: string, { nodes, evidence, remedy }: Cause, all: boolean): string[] {
  const seen = evidence.map((each) => `${nodes.length > 1 ? `${nameNodes(each.nodes)}: ` : ""}${each.seen}`);
  return [heading, ...[...firstFew(seen, all).map((line) => `- ${line}`), remedy].map((line) => indent(line))];
}

function summary({ verdict, nodes, tried, failures, causes, gaps }: CheckReport): string {
  const failing = nodes.filter((node) => Object.values(node.layers).includes("failed")).length;
  if (verdict === "healthy") return `traffic flows on ${count(nodes.length, "node")} (${count(tried, "check")}).`;
  if (verdict === "incomplete") {
    return tried > 0 ? `${count(tried, "check")} passed, but not everything was looked at.` : "no traffic was sent.";
  }
  const rest = gaps.length > 0 ? ", and not everything was looked at" : "";
  if (failing === 0) {
    const unreached = new Set(causes.flatMap((cause) => cause.nodes)).size;
    return `the API server does not reach the kubelet on ${unreached} of ${count(nodes.length, "node")}${rest}.`;
  }
  return `traffic fails on ${failing} of ${count(nodes.length, "node")} (${failures.length} of ${count(tried, "check")})${rest}.`;
}

/** @param all Leaves out no node and no line. */
export function draw(report: CheckReport, paint: Paint, all: boolean): string[][] {
  const { context, networks, nodes, causes, hazards, gaps } = report;
  const causeHeading = ({ kind, nodes: where, title }: Cause): string =>
    kind === "unknown" ? `No cause found on ${nameNodes(where)}.` : `Cause on ${nameNodes(where)}: ${title}.`;
  const hazardHeading = ({ nodes: where, title }: Cause): string =>
    `Not found to break anything, on ${nameNodes(where)}: ${title}.`;
  const notChecked = gaps.map(({ subject, reason, nodes: where }) => {
    return `${paint("yellow", "Not checked")}: ${subject}${where.length > 0 ? ` on ${nameNodes(where)}` : ""}: ${reason}.`;
  });
  return [
    [`${context}: ${[count(nodes.length, "node"), ...networks].join(", ")}`],
    grid(report, paint, all),
    alsoPassed(report),
    paths(report, paint, all),
    ...causes.map((cause) => describeCause(paint("bold", causeHeading(cause)), cause, all)),
    ...hazards.map((hazard) => describeCause(paint("yellow", hazardHeading(hazard)), hazard, all)),
    firstFew(notChecked, all),
    [verdictLine(paint, report.verdict, summary(report))],
  ];
}
