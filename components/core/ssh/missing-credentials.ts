// A preview connects to no host, so it can be made on a machine that could not.
import { listOf } from "../../../cluster/wording";
import type { Diagnostics } from "../config/diagnostics";

/** Turns missing credentials into a skipped check. Only for a preview: the planned logins cannot be used. */
export function allowMissingCredentials(diagnostics: Diagnostics): void {
  const credentials = diagnostics.problems.filter(({ lacking }) => lacking);
  if (credentials.length === 0) return;
  const others = diagnostics.problems.filter(({ lacking }) => !lacking);
  diagnostics.problems.splice(0, Infinity, ...others);

  const missing = [...new Set(credentials.flatMap(({ lacking }) => lacking ?? []))].map((kind) => {
    const paths = new Set(credentials.filter(({ lacking }) => lacking === kind).map(({ path }) => path));
    return `no ${kind} (${listOf([...paths])})`;
  });
  diagnostics.skip("the SSH logins that `pulumi up` needs", `this machine has ${missing.join(" and ")}`);
}
