import { count, indent, listOf } from "../../cluster/wording";
import { type Paint, rowsByNode, table, verdictLine } from "../terminal";
import type { AgentOnNode, AgentStatus } from "./agents";
import type { MigrationStatus } from "./migration";
import type { StatusReport } from "./report";

const podWords = { ready: "Ready", notReady: "not Ready", missing: "missing", unknown: "node down", none: "none" };
const probeWords = { traffic: "yes", readiness: "Ready only", no: "no" };
const summaries = {
  healthy: "nothing is unfinished. `weft check` shows whether traffic flows now.",
  incomplete: "nothing is known to be broken, but see above.",
  faulty: "an agent is not running where it should.",
};

function cellsOf({ version, mode, revision, behind, pod, reason, probed }: AgentOnNode, wanted: string): string[] {
  return [
    version ?? "-",
    mode ?? "-",
    `${revision ?? "-"}${behind && revision !== wanted ? " (behind)" : ""}`,
    podWords[pod] + (reason ? ` (${reason})` : ""),
    probeWords[probed],
  ];
}

function agentTable({ name, daemonSet, revision, nodes }: AgentStatus, paint: Paint, all: boolean): string[] {
  const cells = nodes.map((each) => [each.node, cellsOf(each, revision)] as const);
  const lines = table(
    [["version", "mode", "revision", "pod", "probed", "nodes"], ...rowsByNode(cells, all)],
    (cell, row) => {
      if (row === 0) return paint("dim", cell);
      if (cell.startsWith(podWords.notReady) || cell === podWords.missing) return paint("red", cell);
      return cell.endsWith("(behind)") || cell === podWords.unknown ? paint("yellow", cell) : cell;
    },
  );
  return [`${paint("bold", name)}: DaemonSet ${daemonSet}, revision ${revision}`, ...lines.map((line) => indent(line))];
}

function migrationTable({ from, to, nodes }: MigrationStatus, paint: Paint, all: boolean): string[] {
  const cells = nodes.map(({ node, plugin, moving }) => [node, [plugin + (moving ? " (moving)" : "")]] as const);
  const lines = table([["plugin", "nodes"], ...rowsByNode(cells, all)], (cell, row) =>
    row === 0 ? paint("dim", cell) : cell,
  );
  const pods = nodes.flatMap(({ oldPods }) => oldPods);
  const named = pods.length > 0 ? `: ${all ? pods.join(", ") : listOf(pods)}` : "";
  const old = `${count(pods.length, "pod")} on ${from}'s addresses${named}`;
  return [`${paint("bold", "migration")}: ${from} → ${to}`, ...[...lines, old].map((line) => indent(line))];
}

/** @param all Gives each node a line. */
export function draw(report: StatusReport, paint: Paint, all: boolean): string[][] {
  const { verdict, context, stacks, nodeCount, agents, migration, findings } = report;
  return [
    [`${context}: ${count(nodeCount, "node")}, ${stacks.length > 0 ? `stack ${stacks.join(" and ")}` : "no stack"}`],
    ...agents.map((agent) => agentTable(agent, paint, all)),
    migration ? migrationTable(migration, paint, all) : [],
    findings.flatMap((finding) => [
      paint(finding.verdict === "faulty" ? "red" : "yellow", finding.message),
      indent(finding.remedy),
    ]),
    [verdictLine(paint, verdict, summaries[verdict])],
  ];
}
