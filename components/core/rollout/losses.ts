// The paths that a change is known to close, and what the stack has chosen to do about them.
import { acceptCommand } from "../../../cluster/probe/verdict";
import type { Policy } from "../../../cluster/rollout/policy";
import { agentOf, type LiveAgent } from "../../../cluster/state/agents";
import type { Journal } from "../../../cluster/state/journal";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import type { Agent, Loss } from "../plan/agent";
import type { PlanContext } from "../plan/context";

/** A node that an earlier rollout has skipped may come from another mode than the others. */
export function knownLosses(agent: Agent, from: LiveAgent | undefined, journal: Journal): Loss[] {
  const before = journal.rollout ? agentOf(journal.rollout.origin) : from;
  if (!before) return [];
  const modes = new Set(journal.behind.map(({ mode }) => mode));
  const losses = [before.settings, ...[...modes].map((mode) => ({ ...before.settings, mode }))]
    .flatMap((settings) => agent.effects?.(settings) ?? [])
    .filter((effect) => typeof effect !== "string");
  return losses.filter(({ path }, index) => losses.findIndex((other) => other.path === path) === index);
}

function isMetByDrain({ path }: Loss, { drainTimeoutMs }: Policy): boolean {
  return path === "connection" && drainTimeoutMs !== undefined;
}

/** The probe's own pods stay on a drained node, so the gate must not expect their connections to outlive the change. */
export function withDrainedLosses(policy: Policy, known: readonly Loss[]): Policy {
  const drained = known.filter((loss) => isMetByDrain(loss, policy)).map(({ path }) => path);
  return drained.length > 0 ? { ...policy, accepted: [...new Set([...(policy.accepted ?? []), ...drained])] } : policy;
}

function checkLoss(loss: Loss, policy: Policy, { diagnostics }: PlanContext): void {
  const { change = "", accepted = [], gate } = policy;
  const command = acceptCommand(change, [...accepted, loss.path]);
  if (isMetByDrain(loss, policy)) {
    diagnostics.warn(
      `This change ${loss.words}. The drain moves each node's workloads away first. Connections still end for its ` +
        "DaemonSet pods, static pods and own programs, and for outside clients that enter the cluster there.",
    );
  } else if (accepted.includes(loss.path)) {
    diagnostics.warn(`This change ${loss.words}.`);
  } else if (loss.path === "connection") {
    // No rollback brings a connection back, so the gate is no guard against this loss.
    diagnostics.refuse({
      path: settingPath("rollout", "drain"),
      reason: `This change ${loss.words}.`,
      remedy: `Set it to true, and each node's workloads move away first. Or accept the loss: ${command}`,
    });
  } else {
    const remedy = gate === "traffic" ? ` The gate will roll it back, unless you accept that loss: ${command}` : "";
    diagnostics.warn(`This change ${loss.words}.${remedy}`);
  }
}

/** Says which paths a change is known to close, and which it is accepted to close. */
export function checkLosses(policy: Policy, known: readonly Loss[], context: PlanContext): void {
  const { change = "", accepted = [] } = policy;
  const { diagnostics, rollout } = context;
  for (const loss of known) checkLoss(loss, policy, context);
  if (accepted.length > 0) {
    diagnostics.warn(`${change} may close ${accepted.join(", ")}, as weft:rollout.acceptLoss asks.`);
  }
  const isAlike = (name: string): boolean => name.replace(/[\da-f]+$/, "") === change.replace(/[\da-f]+$/, "");
  const stale = Object.keys(rollout.acceptLoss).filter((name) => name !== change && isAlike(name));
  if (stale.length > 0) {
    diagnostics.announce(`weft:rollout.acceptLoss has ${listOf(stale)}, which is not this change (${change}).`);
  }
}
