// The user checks of `weft:rollout.checks`, before and after a change.
import { describeByNode, Failure } from "../failure";
import type { Rollout } from "../state/journal";
import { runUserChecks } from "../user-checks/run";
import { listOf } from "../wording";
import { lackedTraffic } from "./baseline";
import type { Policy } from "./policy";

type CheckState = Pick<Rollout, "baselines" | "failedChecks">;

/** Runs the checks before the change. A failure stops it, unless the network is broken on every node already. */
export async function baselineUserChecks(
  { checks = [] }: Policy,
  state: CheckState,
  { signal, report }: { readonly signal: AbortSignal; readonly report: (line: string) => void },
): Promise<void> {
  if (checks.length === 0) return;
  const failures = await runUserChecks(checks, signal);
  const isBroken = state.baselines.length > 0 && state.baselines.every(lackedTraffic);
  if (failures.size > 0 && !isBroken) {
    throw new Failure(`weft:rollout.checks fails before the change.\n${describeByNode(failures)}`);
  }
  state.failedChecks = [...failures.keys()];
  if (failures.size > 0) report(`${listOf(state.failedChecks)} fails already, and counts from when it first passes`);
}

export async function requireUserChecks(
  { checks = [] }: Policy,
  state: CheckState,
  signal: AbortSignal,
): Promise<void> {
  if (checks.length === 0) return;
  const failures = await runUserChecks(checks, signal);
  const stillFailing = (state.failedChecks ?? []).filter((name) => failures.delete(name));
  if (failures.size > 0) throw new Failure(`weft:rollout.checks fails after the change.\n${describeByNode(failures)}`);
  state.failedChecks = stillFailing;
}
