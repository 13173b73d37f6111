// Runs that would outgrow the cluster or a ConfigMap half-way.
import { kibibytes } from "../../../cluster/wording";
import { type Diagnostics, type Problem, settingPath } from "../config/diagnostics";
import { limits } from "../config/limits";
import type { PlanContext } from "./context";

/** For a run that starts something. A cluster that has grown too large can still finish, go back and shrink. */
export function checkNodeCount({ facts, joining, leaving, diagnostics }: PlanContext): void {
  const gone = new Set(leaving);
  const nodes = facts.nodes.filter(({ name }) => !gone.has(name)).length + joining.length;
  if (nodes <= limits.nodes) return;
  diagnostics.refuse({
    path: settingPath(joining.length > 0 ? "hosts" : "cluster"),
    reason: `The cluster would have ${nodes} nodes. Kubernetes supports ${limits.nodes}, and so does Weft.`,
    remedy: joining.length > 0 ? "Join fewer hosts, or remove some." : "Remove some nodes first.",
  });
}

/** Counts the keys too, which the API server's own limit leaves out and etcd's does not. */
export function dataBytes(data: Readonly<Record<string, string>>): number {
  return Object.entries(data).reduce((sum, [key, value]) => sum + Buffer.byteLength(key + value), 0);
}

/** @param subject What would be stored, as the start of a sentence. */
export function checkFitsConfigMap(
  subject: string,
  bytes: number,
  problem: Pick<Problem, "path" | "remedy">,
  diagnostics: Diagnostics,
): void {
  if (bytes <= limits.configMapBytes) return;
  const reason = `${subject} may need ${kibibytes(bytes)}, and a ConfigMap holds ${kibibytes(limits.configMapBytes)}.`;
  diagnostics.refuse({ ...problem, reason });
}
