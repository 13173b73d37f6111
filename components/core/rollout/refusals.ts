// Changes that no rollout can make safely.
import { annotations } from "../../../cluster/names";
import { type LiveAgent, probedRevision, runsOn } from "../../../cluster/state/agents";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import type { Journal } from "../../../cluster/state/journal";
import { namesOf } from "../../../cluster/state/nodes";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import { type Agent, handoverOf } from "../plan/agent";
import type { PlanContext } from "../plan/context";
import { checkFitsConfigMap, dataBytes } from "../plan/size";
import { revisionOf } from "./live-state";

export function refuseSplits(
  { name, settings, immutable = {} }: Agent,
  from: LiveAgent,
  { diagnostics }: PlanContext,
): void {
  for (const [key, { path, because }] of Object.entries(immutable)) {
    const [now, wanted] = [from.settings[key], settings[key]];
    if (now === wanted) continue;
    diagnostics.refuse({
      path,
      reason: `This changes the running ${name}: ${key} ${now ?? "unset"} → ${wanted ?? "unset"}. Made node by node it would split the network, because ${because}.`,
      remedy:
        "Set it back to what runs. Or, if the cluster can take an outage, first uninstall it with weft:network.state: removed.",
    });
  }
}

/** For a DaemonSet that is gone, with no record of it. Another template would reach all nodes at once, with no way back. */
export function refuseUnrecorded(agent: Agent, { facts, diagnostics }: PlanContext): void {
  const { name, section, daemonSet } = agent;
  const passed = facts.nodes.flatMap((node) => probedRevision(name, node) ?? []);
  if (passed.length === 0 || passed.includes(revisionOf(agent) ?? "")) return;
  diagnostics.refuse({
    path: settingPath(section),
    reason: `DaemonSet ${qualifiedName(daemonSet)} has been deleted, and ran with other settings than the stack has. Weft has no record of those.`,
    remedy:
      "Run once with the earlier settings and version, or restore it from a backup.\n" +
      `To start these on all nodes at once, with no gate: kubectl annotate nodes --all ${annotations.probed(name)}-`,
  });
}

/** `OnDelete` does not guard placement: the controller deletes at once a pod that the new template does not want. */
export function refuseEvictions(agent: Agent, from: LiveAgent, { facts, diagnostics }: PlanContext): void {
  const evicted = facts.nodes.filter((node) => runsOn(from, node) && !runsOn(agent, node));
  if (evicted.length === 0) return;
  diagnostics.refuse({
    path: settingPath(agent.section),
    reason: `${agent.name} runs on ${listOf(namesOf(evicted))}, where the stack's template does not place it. It would stop there at once.`,
    remedy: "Change those nodes' labels or taints, or the edited DaemonSet, so that the two agree.",
  });
}

export function refuseOversize({ objects, section }: Agent, { diagnostics }: PlanContext): void {
  for (const object of Object.values(objects)) {
    if (object.kind !== "ConfigMap") continue;
    const problem = { path: settingPath(section), remedy: "Shorten the configuration that goes into it." };
    checkFitsConfigMap(`ConfigMap ${object.metadata?.name ?? ""}`, dataBytes(object.data ?? {}), problem, diagnostics);
  }
}

/** Without the old service's name, a node that still runs it would get both. */
export function refuseDroppedHandover(agent: Agent, journal: Journal, { facts, diagnostics }: PlanContext): void {
  const label = journal.rollout?.move.handover?.label ?? agent.settings.handoverLabel;
  const waiting = facts.nodes.filter((node) => label && node.labels[label] === "false");
  if (waiting.length === 0 || (handoverOf(agent) && agent.settings.handoverLabel === label)) return;
  diagnostics.refuse({
    path: settingPath(agent.section, "handover"),
    reason: `The handover behind the label ${label ?? ""} is unfinished on ${listOf(namesOf(waiting))}.`,
    remedy: "Keep the setting as it was until those nodes are done.",
  });
}
