// Joins and removals that a run leaves for later, because it has work that needs no SSH and cannot log in.
import { namesOf } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import type { PlanContext } from "../core/plan/context";
import { describeProblem, Diagnostics, type Problem } from "../core/config/diagnostics";
import { allowMissingCredentials } from "../core/ssh/missing-credentials";
import { Logins } from "../core/ssh/logins";
import type { MachineSettings } from "../core/plan/machines";
import { takeInventory, withAllPostponed } from "./inventory";

const problemsShown = 3;

/** What keeps Weft from logging in to the hosts that are due. */
export function loginProblems({ hosts, ssh }: MachineSettings, { facts, isPreview }: PlanContext): Problem[] {
  const { first, late, removed } = takeInventory(hosts, facts);
  const diagnostics = new Diagnostics();
  const logins = new Logins(ssh, diagnostics);
  for (const host of [...first, ...late, ...removed]) logins.to(host);
  if (isPreview) allowMissingCredentials(diagnostics);
  return diagnostics.problems;
}

export function warnOfPostponed(
  problems: readonly Problem[],
  { hosts }: MachineSettings,
  { facts, diagnostics }: PlanContext,
): void {
  const { postponed } = withAllPostponed(takeInventory(hosts, facts));
  const heading = `hosts: not joined or removed in this run, which only changes the network: ${listOf(namesOf(postponed))}. Fix this, and run it again.`;
  diagnostics.warn([heading, ...problems.slice(0, problemsShown).map(describeProblem)].join("\n"));
}
