// The checks of `weft:images` that need the whole run's plan.
import { systemNamespace } from "../../../cluster/names";
import { listOf } from "../../../cluster/wording";
import type { PlanContext } from "../plan/context";
import { settingPath } from "../config/diagnostics";
import { nearest } from "../config/values";
import type { AgentPlan } from "./plan";
import { type ImageUse, isPin, overridesOf } from "../plan/images";
import { nameOf, repositoryOf } from "../config/image-reference";
import type { Override } from "../config/images";

function pathOf({ key }: Override): string {
  return settingPath("images", "overrides", key);
}

/** Whoever has pinned one version does not expect the next to run unpinned. */
function checkPinned({ wanted, override }: ImageUse, { images, diagnostics }: PlanContext): void {
  const isIdle = (each: Override): boolean => !images.needs.some((need) => need.override === each && !need.isOutgoing);
  const idle = overridesOf(wanted, images.settings).filter(isIdle);
  const needed = nameOf({ ...wanted, digest: undefined });
  // Beside a pin for this version, pins for other versions do no harm: they are there for going back.
  const stale = override && isPin(override) ? undefined : idle.find((each) => !override || isPin(each));
  if (!stale) return;
  const version = stale.from.tag ?? stale.to.tag;
  diagnostics.refuse({
    path: pathOf(stale),
    reason: `${version ? `This is for ${version}` : "A digest is one version, and this does not say which"}. The stack needs ${needed}.`,
    remedy: `Give that version's image or digest under the key ${needed}, or leave the override out.`,
  });
}

export function checkOverrides(context: PlanContext): void {
  const { images, diagnostics } = context;
  const used = [...new Set(images.needs.map(({ wanted }) => repositoryOf(wanted)))].sort();
  for (const override of images.settings.overrides) {
    const repository = repositoryOf(override.from);
    if (used.includes(repository)) continue;
    const lastPart = repository.slice(repository.lastIndexOf("/"));
    const guess = used.find((each) => each.endsWith(lastPart)) ?? nearest(repository, used);
    diagnostics.refuse({
      path: pathOf(override),
      reason: `The stack has no image from ${repository}. It has: ${used.join(", ")}.`,
      remedy: guess ? `Did you mean ${guess}? If not, leave it out.` : "Name one of those, or leave it out.",
    });
  }
  for (const need of images.needs) if (!need.isOutgoing) checkPinned(need, context);
}

/** Where Weft runs pods, and so where each pull secret must be. Jobs outside a rollout run in kube-system. */
export function podNamespaces(agents: readonly AgentPlan[], { rollout }: PlanContext): string[] {
  const own = agents.flatMap(({ agent }) => agent.daemonSet.metadata?.namespace ?? []);
  return [...new Set([systemNamespace, rollout.probe.namespace, ...own])].sort();
}

/** For a run that starts pods. A preview must work with credentials that can read no Secret. */
export function remindOfPullSecrets(agents: readonly AgentPlan[], context: PlanContext): void {
  const { images, facts, diagnostics } = context;
  const secrets = listOf(images.settings.pullSecrets, " and ");
  if (!secrets) return;
  const namespaces = listOf(podNamespaces(agents, context), " and ");
  diagnostics.skip(
    `that the pull secret ${secrets} is in ${namespaces}`,
    "Weft looks for it only once a pull has failed",
  );
  for (const { kind, metadata: { name = "" } = {} } of agents.flatMap(({ agent }) => Object.values(agent.objects))) {
    if (kind !== "Namespace" || facts.daemonSets.some(({ metadata }) => metadata?.namespace === name)) continue;
    diagnostics.warn(
      `Namespace ${name} needs ${secrets} before its first pod starts. If it is not there yet, run \`kubectl create namespace ${name}\` and add the Secret; Weft adopts the namespace.`,
    );
  }
}
