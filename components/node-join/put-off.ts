// Joins and removals that a run leaves for later, because it has work that needs no SSH and cannot log in.
import { namesOf } from "../../cluster/nodes";
import { listOf } from "../../cluster/wording";
import type { Survey } from "../checks/survey";
import { describeProblem, Findings, type Problem } from "../config/findings";
import { excuseLacks } from "../remote/lacks";
import { Logins } from "../remote/logins";
import type { MachineSettings } from "../remote/machines";
import { takeRoster, withAllPutOff } from "./roster";

const problemsShown = 3;

/** What keeps Weft from logging in to the hosts that are due. */
export function loginProblems({ hosts, ssh }: MachineSettings, { facts, isPreview }: Survey): Problem[] {
  const { first, late, removed } = takeRoster(hosts, facts);
  const findings = new Findings();
  const logins = new Logins(ssh, findings);
  for (const host of [...first, ...late, ...removed]) logins.to(host);
  if (isPreview) excuseLacks(findings);
  return findings.problems;
}

export function warnOfPutOff(
  problems: readonly Problem[],
  { hosts }: MachineSettings,
  { facts, findings }: Survey,
): void {
  const { putOff } = withAllPutOff(takeRoster(hosts, facts));
  const heading = `hosts: not joined or removed in this run, which only changes the network: ${listOf(namesOf(putOff))}. Fix this, and run it again.`;
  findings.warn([heading, ...problems.slice(0, problemsShown).map(describeProblem)].join("\n"));
}
