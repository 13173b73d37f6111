// What keeps a plugin from being uninstalled, and what cannot be done without one.
import { contains } from "../../../cluster/cidr";
import { annotations } from "../../../cluster/names";
import { agentOf, liveAgent } from "../../../cluster/state/agents";
import { qualifiedName } from "../../../cluster/state/daemon-set";
import { namesOf } from "../../../cluster/state/nodes";
import { uninstallRecord } from "../../../cluster/state/uninstall-record";
import type { Undo } from "../../../cluster/steps/rollout";
import { uncleaned } from "../../../cluster/uninstall/progress";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import type { Agent } from "../plan/agent";
import type { PlanContext } from "../plan/context";
import { networksAmong } from "../plan/known-networks";
import { policyFor } from "../plan/policy";
import { lastAppliedSettings } from "../rollout/live-state";
import type { AgentPlan } from "../rollout/plan";

const state = { path: settingPath("network", "state"), value: "removed" };

export function refuseExternal({ diagnostics }: PlanContext): void {
  diagnostics.refuse({
    ...state,
    reason: "With `plugin: external` the network is another tool's, and Weft removes nothing of it.",
    remedy: "Uninstall it with that tool. If it is Weft's, name it in weft:network.plugin.",
  });
}

export function refuseOtherNetworks(plugin: string, { facts, diagnostics }: PlanContext): void {
  const subject = { path: settingPath("network", "plugin"), value: plugin };
  for (const daemonSet of networksAmong(facts.daemonSets)) {
    const running = agentOf(daemonSet)?.name;
    if (running === plugin) continue;
    diagnostics.refuse(
      running
        ? {
            ...subject,
            reason: `The cluster runs ${running}, and Weft removes only the plugin that the stack names.`,
            remedy: `To remove ${running}, name it here.`,
          }
        : {
            ...state,
            reason: `DaemonSet ${qualifiedName(daemonSet)} runs a network that Weft has neither installed nor adopted.`,
            remedy:
              "Adopt it first, with `weft import` and `pulumi up`. Or uninstall it with the tool that installed it.",
          },
    );
  }
}

/**
 * Pulumi forgets the plugin's objects only when an uninstall's run succeeds. Before that it would not make them again.
 * @param plugin The plugin that the stack wants removed, if any.
 */
export function refuseUnfinishedUninstall({ facts, diagnostics }: PlanContext, plugin?: string): void {
  const removal = uninstallRecord.findIn(facts.configMaps);
  if (!removal || removal.plugin === plugin) return;
  const left = removal.stage === "hosts" ? namesOf(uncleaned(removal, facts.nodes)) : [];
  const others =
    "\nFor a node that will not return, give its host `state: dead` in that run, or delete its Node." +
    `\nFor one that you clean yourself: kubectl annotate node NAME ${annotations.uncleaned}-`;
  diagnostics.refuse({
    path: settingPath("network"),
    reason: `The removal of ${removal.plugin} cannot be undone, and is unfinished${left.length > 0 ? ` on ${listOf(left)}` : ""}.`,
    remedy: `Finish it first, with \`plugin: ${removal.plugin}\` and \`state: removed\`.${left.length > 0 ? others : ""}`,
  });
}

/** What is cleared from a host follows from the stack's settings, so names and folders must be the running ones. */
function refuseOtherSettings(
  { name, settings, immutable, isAdopted, hostArtifacts }: Agent,
  { facts, diagnostics }: PlanContext,
): void {
  const running = lastAppliedSettings(facts, name) ?? settings;
  for (const key of Object.keys({ ...running, ...settings })) {
    // An adopted agent does not say which of its settings are immutable.
    const matters = isAdopted ?? (key in (immutable ?? {}) || key.endsWith("Dir"));
    if (running[key] === settings[key] || !matters) continue;
    diagnostics.refuse({
      path: immutable?.[key]?.path ?? settingPath("network"),
      reason: `${name} runs with ${key} ${running[key] ?? "unset"}, and the stack has ${settings[key] ?? "it unset"}. The wrong things would be cleared from the hosts.`,
      remedy: "Keep the plugin's settings as they run until it is removed.",
    });
  }
  for (const range of hostArtifacts?.routes ?? []) {
    const inside = facts.nodes.filter(({ addresses }) => addresses.some((address) => contains(range, address)));
    if (inside.length === 0) continue;
    diagnostics.refuse({
      path: settingPath("network"),
      reason: `Clearing ${name}'s range ${range} would take their own addresses from ${listOf(namesOf(inside))}.`,
      remedy: "Correct the range.",
    });
  }
}

function refuseUnfinishedHandover({ name }: Agent, { facts, diagnostics }: PlanContext): void {
  const label = liveAgent(facts, name)?.settings.handoverLabel;
  const waiting = facts.nodes.filter((node) => label && node.labels[label] === "false");
  if (waiting.length === 0) return;
  diagnostics.refuse({
    ...state,
    reason: `The old service still networks ${listOf(namesOf(waiting))}, and would write again what Weft clears.`,
    remedy: "Finish the handover first.",
  });
}

export function checkUninstall(agents: readonly Agent[], context: PlanContext): void {
  for (const agent of agents) {
    refuseOtherSettings(agent, context);
    refuseUnfinishedHandover(agent, context);
  }
  const excluded = policyFor(context).exclude.filter((node) => !context.leaving.includes(node));
  if (excluded.length === 0) return;
  context.diagnostics.refuse({
    path: settingPath("rollout", "exclude"),
    reason: `Removing the plugin takes the network from every node, and cannot spare ${listOf(excluded)}.`,
    remedy: "Leave it out.",
  });
}

/** A join or a rollout needs traffic to pass its gate, so neither can go with an uninstall or follow one. */
export function checkWithoutNetwork(
  kubeProxy: AgentPlan | undefined,
  undo: Undo | undefined,
  { joining, rollout, diagnostics }: PlanContext,
): void {
  if (joining.length > 0) {
    diagnostics.refuse({
      path: settingPath("hosts"),
      reason: `${listOf(joining)} would join a cluster with no pod network, and could never pass the probe.`,
      remedy: "Leave those hosts, or their new `rejoin`, out until weft:network.state is present.",
    });
  }
  const rolls = [undo, kubeProxy?.undo, ...(kubeProxy?.waves ?? [])].some(Boolean);
  if (rolls && rollout.gate === "traffic") {
    diagnostics.refuse({
      path: settingPath("kubeProxy"),
      reason: "kube-proxy would change, and with the plugin removed no traffic can show that it works.",
      remedy: "Change it in a run that has a network. Or set weft:rollout.gate: readiness.",
    });
  } else if (rolls || kubeProxy?.install) {
    diagnostics.skip("traffic through kube-proxy", "weft:network.state is removed");
  }
}
