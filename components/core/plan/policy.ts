import type { V1DaemonSet } from "@kubernetes/client-node";
import type { JobOptions } from "../../../cluster/nodes/node-work";
import type { PullSecrets } from "../../../cluster/nodes/pull-secrets";
import type { ProbeSettings } from "../../../cluster/probe/settings";
import type { TransportNeeds } from "../../../cluster/probe/verdict";
import type { Policy } from "../../../cluster/rollout/policy";
import { isLinux, namesOf, type NodeFacts } from "../../../cluster/state/nodes";
import { selects, tolerates } from "../../../cluster/state/placement";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../config/diagnostics";
import { defaultProbeSeconds } from "../config/rollout";
import type { NodeChoice } from "../config/selector";
import { nearest } from "../config/values";
import type { PlanContext } from "./context";
import { networksAmong, quirksOf, traitsOf } from "./known-networks";

export function nodesChosenBy(choice: NodeChoice | undefined, nodes: readonly NodeFacts[]): string[] {
  if (!choice) return [];
  return "names" in choice ? choice.names : namesOf(nodes.filter(({ labels }) => selects(choice.selector, labels)));
}

function pulling({ images: { settings } }: PlanContext): PullSecrets {
  return settings.pullSecrets.length > 0 ? { pullSecrets: settings.pullSecrets } : {};
}

/** @param planned DaemonSets that the cluster may not have yet. */
export function probeSettings(context: PlanContext, planned: readonly V1DaemonSet[] = []): ProbeSettings {
  const { rollout, facts, servesNodes } = context;
  const { timeout = defaultProbeSeconds, ...probe } = rollout.probe;
  return {
    ...probe,
    ...pulling(context),
    timeoutSeconds: timeout,
    ...quirksOf([...facts.daemonSets, ...planned]),
    traits: traitsOf([...facts.daemonSets, ...planned]),
    ...(servesNodes && { servesNodes }),
  };
}

export function jobOptions(context: PlanContext): JobOptions {
  const { probe, nodeTimeout } = context.rollout;
  return { image: probe.image, ...pulling(context), timeoutMs: nodeTimeout * 1000 };
}

export function policyFor(context: PlanContext, transport?: TransportNeeds): Policy {
  const { waves, maxUnavailable, onFailure, canary, exclude, soak, nodeTimeout, gate, checks } = context.rollout;
  return {
    waves,
    maxUnavailable,
    onFailure,
    canary: nodesChosenBy(canary, context.facts.nodes),
    exclude: [...nodesChosenBy(exclude, context.facts.nodes), ...context.leaving],
    failsFirstBatchEarly: context.rollout.probe.timeout === undefined,
    soakMs: soak * 1000,
    nodeTimeoutMs: nodeTimeout * 1000,
    ...(context.rollout.drain && { drainTimeoutMs: context.rollout.drainTimeout * 1000 }),
    gate,
    probe: probeSettings(context),
    transport,
    ...(checks.length > 0 && { checks }),
  };
}

/** Before a cluster has any pod network there is no traffic to lose, and the run's last probe judges the whole. */
export function withGateFor(policy: Policy, { facts }: PlanContext): Policy {
  const hasNetwork = networksAmong(facts.daemonSets).length > 0 || facts.nodes.some(({ health }) => health === "ready");
  return hasNetwork ? policy : { ...policy, gate: "readiness", checks: [], drainTimeoutMs: undefined };
}

/** The policy for the change of this name, with the losses that the stack accepts for it. */
export function policyForChange(policy: Policy, change: string, { rollout }: PlanContext): Policy {
  return { ...policy, change, accepted: rollout.acceptLoss[change] ?? [] };
}

export function checkChosenNodes(
  path: string,
  choice: NodeChoice,
  known: readonly string[],
  { facts, diagnostics }: PlanContext,
): void {
  const names = nodesChosenBy(choice, facts.nodes);
  if ("selector" in choice && names.length === 0) diagnostics.warn(`${path} selects no node.`);
  for (const name of "names" in choice ? names.filter((each) => !known.includes(each)) : []) {
    const guess = nearest(name, known);
    diagnostics.refuse({
      path,
      value: name,
      reason: "The cluster has no Node of this name.",
      remedy: guess ? `Did you mean ${guess}?` : "Use the name that `kubectl get nodes` shows.",
    });
  }
}

/** A misspelt name would restart the very node that it was meant to spare. Only a run that restarts pods checks this. */
export function checkNodeChoices(context: PlanContext): void {
  for (const key of ["canary", "exclude"] as const) {
    const choice = context.rollout[key];
    if (choice) checkChosenNodes(settingPath("rollout", key), choice, namesOf(context.facts.nodes), context);
  }
}

/** The probe's pods bypass the scheduler, so only a taint that evicts keeps them off. */
export function checkProbeTolerates(nodes: readonly NodeFacts[], { rollout, diagnostics }: PlanContext): void {
  if (rollout.gate !== "traffic") return;
  const pod = { containers: [], tolerations: rollout.probe.tolerations };
  const untolerated = nodes
    .filter(isLinux)
    .flatMap(({ name, taints }) => taints.map((taint) => ({ name, taint })))
    .filter(
      ({ taint }) =>
        taint.effect === "NoExecute" && !taint.key.startsWith("node.kubernetes.io/") && !tolerates(pod, taint),
    );
  if (untolerated.length === 0) return;
  diagnostics.refuse({
    path: settingPath("rollout", "probe", "tolerations"),
    reason: `The probe's pods cannot run on ${listOf(untolerated.map(({ name, taint }) => `${name} (taint ${taint.key})`))}.`,
    remedy: "Tolerate those taints, or leave the setting out to tolerate all.",
  });
}
