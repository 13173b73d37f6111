import { namesOf } from "../../../cluster/state/nodes";
import { uninstallRecord, type UninstallRecord } from "../../../cluster/state/uninstall-record";
import type { UninstallWork } from "../../../cluster/steps/uninstall";
import { notCleaned, runsPods, uncleaned, unfinishedUninstall } from "../../../cluster/uninstall/progress";
import { count, listOf } from "../../../cluster/wording";
import { type PlanContext, stayingNodes } from "../plan/context";
import { isInstalled } from "../plan/other-networks";
import { jobOptions } from "../plan/policy";
import type { PluginPlan } from "../rollout/plugin-plan";
import { hostJob, uninstallRecordOf } from "./inventory";
import { checkUninstall, refuseExternal, refuseOtherNetworks, refuseUnfinishedUninstall } from "./refusals";

export interface UninstallPlan {
  readonly plugin: string;
  /** Unset unless the uninstall step is due. */
  readonly work: UninstallWork | undefined;
}

function announceBeginning(plugin: string, { agents, usesEtcd }: PluginPlan, context: PlanContext): void {
  const { diagnostics } = context;
  diagnostics.warn(
    `${plugin}: uninstalled, and cleaned off ${count(stayingNodes(context).length, "node")} at once. ` +
      "Every pod loses its network and is stopped, except those on a host's own. This cannot be undone.",
    { kind: "uninstall", subject: plugin, nodes: namesOf(stayingNodes(context)), cannotBeUndone: true },
  );
  const staying = [
    ...(agents.some(({ agent }) => agent.crds?.length ?? agent.runtimeState?.length)
      ? ["its CRDs with your policies and pools"]
      : []),
    ...(usesEtcd ? ["its data in etcd"] : []),
    "kube-proxy's rules",
  ];
  diagnostics.announce(`${plugin}: what stays: ${staying.join("; ")}.`);
  diagnostics.skip("that every node can be cleaned", "that takes a pod; the run checks it before it removes anything");
}

/** Returns whether there is anything to do now. */
function announceRemaining(removal: UninstallRecord, begins: boolean, context: PlanContext): boolean {
  const { plugin, stage } = removal;
  const left = uncleaned(removal, stayingNodes(context));
  const [reachable, down] = [left.filter(runsPods), left.filter((node) => !runsPods(node))];
  const isDue = stage === "objects" || reachable.length > 0;
  if (isDue && !begins) {
    context.diagnostics.warn(
      `${plugin}: the removal goes on, with ${listOf(namesOf(reachable)) || "no node"} to clean.`,
      { kind: "uninstall", subject: plugin, nodes: namesOf(reachable), cannotBeUndone: true },
    );
  }
  if (down.length > 0) {
    context.diagnostics.warn(`${plugin}: ${notCleaned(namesOf(down))}.`);
  }
  return isDue;
}

/** A pipeline's canary must not do what only its approved run may. */
function isHeldBack(
  plugin: string,
  { rollout: { stopAfterWave = Infinity, waves }, diagnostics }: PlanContext,
): boolean {
  if (stopAfterWave >= waves.length) return false;
  diagnostics.warn(
    `${plugin}: not removed in this run, because weft:rollout.stopAfterWave is ${stopAfterWave} and a removal has no waves. ` +
      "A run without it takes the network from every pod, and cannot be undone.",
  );
  return true;
}

function warnOfNetwork(plugin: string, context: PlanContext): void {
  const ready = stayingNodes(context).filter(({ health }) => health === "ready");
  if (ready.length === 0) return;
  context.diagnostics.warn(
    `${plugin}: nothing of it is Weft's to remove, and yet these nodes are Ready: ${listOf(namesOf(ready))}. ` +
      "Something else gives them a pod network, or their runtime has not noticed that it is gone.",
  );
}

/** containerd 1.6 ends no pod while it has no CNI configuration, even one whose network is down. */
function warnOfDrains({ facts, leaving, diagnostics }: PlanContext): void {
  const drained = facts.nodes.filter(({ name, health }) => leaving.includes(name) && health === "notReady");
  if (drained.length === 0) return;
  diagnostics.warn(
    `With no plugin, pods on ${listOf(namesOf(drained))} may stay Terminating and hold up the drain. They have stopped, so \`kubectl delete pod --force\` is safe there.`,
  );
}

function workFor(removal: UninstallRecord, begins: boolean, context: PlanContext): UninstallWork {
  const options = jobOptions(context);
  const check = begins ? hostJob("check", removal, options) : undefined;
  return { ...options, removal, check, clean: hostJob("clean", removal, options) };
}

function dueUninstall(plugin: string, plan: PluginPlan, context: PlanContext): UninstallWork | undefined {
  const { facts, diagnostics } = context;
  const agents = plan.agents.map(({ agent }) => agent);
  const unfinished = unfinishedUninstall({ ...facts, nodes: stayingNodes(context) });
  if (unfinished || agents.some(({ name }) => isInstalled(name, facts))) {
    const [removal, begins] = [unfinished ?? uninstallRecordOf(plugin, agents, facts.daemonSets), !unfinished];
    if (begins) checkUninstall(agents, context);
    if (isHeldBack(plugin, context)) return undefined;
    if (begins) announceBeginning(plugin, plan, context);
    return announceRemaining(removal, begins, context) ? workFor(removal, begins, context) : undefined;
  }
  warnOfNetwork(plugin, context);
  const removal = uninstallRecord.findIn(facts.configMaps);
  if (removal) {
    diagnostics.announce(`${removal.plugin}: no node is left to clean, so the record of its removal is deleted.`);
  }
  return removal && workFor(removal, false, context);
}

/** No traffic can pass without a plugin, so this is one step and no rollout. */
export function planUninstall(plugin: string, plan: PluginPlan, context: PlanContext): UninstallPlan | undefined {
  if (plan.agents.length === 0) {
    refuseExternal(context);
    return undefined;
  }
  refuseOtherNetworks(plugin, context);
  refuseUnfinishedUninstall(context, plugin);
  const work = dueUninstall(plugin, plan, context);
  if (!plan.agents.some(({ agent }) => isInstalled(agent.name, context.facts))) warnOfDrains(context);
  return { plugin, work };
}
