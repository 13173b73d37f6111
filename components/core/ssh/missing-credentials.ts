// A preview connects to no host, so it can be made on a machine that could not.
import { listOf } from "../../../cluster/wording";
import type { Diagnostics, Problem } from "../config/diagnostics";

/** A problem of the machine that Weft runs on, and not of the stack. */
export interface MissingCredential extends Problem {
  readonly lacking: "SSH key" | "host key";
}

function isLack(problem: Problem): problem is MissingCredential {
  return "lacking" in problem;
}

/** Turns them into a check that was not made. Only for a preview: the logins that were planned cannot be used. */
export function allowMissingCredentials(diagnostics: Diagnostics): void {
  const lacks = diagnostics.problems.filter(isLack);
  if (lacks.length === 0) return;
  const others = diagnostics.problems.filter((problem) => !isLack(problem));
  diagnostics.problems.splice(0, Infinity, ...others);

  const missing = [...new Set(lacks.map(({ lacking }) => lacking))].map((kind) => {
    const paths = new Set(lacks.filter(({ lacking }) => lacking === kind).map(({ path }) => path));
    return `no ${kind} (${listOf([...paths])})`;
  });
  diagnostics.skip("the SSH logins that `pulumi up` needs", `this machine has ${missing.join(" and ")}`);
}
