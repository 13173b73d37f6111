// The report of `weft status`, which `--json` prints unchanged.
import type { LockState } from "../../cluster/state/lease";
import { agentFindings } from "./agent-findings";
import { type AgentStatus, agentStatuses } from "./agents";
import { clusterFindings, stacksOf } from "./cluster-findings";
import { driftFindings } from "./drift-findings";
import type { Finding } from "./finding";
import { migrationFindings, type MigrationStatus, statusOfMigration } from "./migration";
import { isBusy, type Snapshot } from "./snapshot";

export interface StatusReport {
  readonly verdict: "healthy" | Finding["verdict"];
  readonly context: string;
  /** The stacks that manage the cluster. */
  readonly stacks: readonly string[];
  readonly nodeCount: number;
  readonly agents: readonly AgentStatus[];
  /** Set while the cluster is in a migration. */
  readonly migration?: MigrationStatus;
  readonly lock: LockState | null;
  /** Faults first. */
  readonly findings: readonly Finding[];
}

export function reportOn(snapshot: Snapshot): StatusReport {
  const { migration } = snapshot;
  const agents = agentStatuses(snapshot);
  const findings = [
    ...agents.flatMap((agent) => agentFindings(snapshot, agent)),
    ...driftFindings(snapshot),
    ...clusterFindings(snapshot),
    ...(migration ? migrationFindings(migration, snapshot, isBusy(snapshot)) : []),
  ].sort((a, b) => Number(b.verdict === "faulty") - Number(a.verdict === "faulty"));
  return {
    verdict: findings[0]?.verdict ?? "healthy",
    context: snapshot.context,
    stacks: stacksOf(snapshot),
    nodeCount: snapshot.nodes.length,
    agents,
    ...(migration && { migration: statusOfMigration(migration, snapshot) }),
    lock: typeof snapshot.lock === "object" ? snapshot.lock : null,
    findings,
  };
}
