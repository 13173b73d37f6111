// What a migration does to the cluster's policies. Nothing changes for them unless the stack has chosen it.
import type { KubernetesObject, V1NetworkPolicy } from "@kubernetes/client-node";
import { pathOf } from "../../../cluster/api/paths";
import { satisfies } from "../../../cluster/json";
import { isException } from "../../../cluster/migration/exceptions";
import { labels, managedByWeft, migrationAgent } from "../../../cluster/names";
import { otherSide, type Sides } from "../../../cluster/state/migration";
import { listOf } from "../../../cluster/wording";
import { settingPath } from "../../core/config/diagnostics";
import { contentHash } from "../../core/kube/encoding";
import { hasAny, rulesWithPods, rulesWithRanges } from "../../core/kube/network-policies";
import type { PlanContext } from "../../core/plan/context";
import type { Usage } from "../inspect";
import type { Pair } from "./checks";
import type { MigrationSettings } from "./settings";

export interface PolicyPlan {
  /** Unset if the cluster has the right ones. */
  readonly exceptions: KubernetesObject[] | undefined;
  /** Unset if a change of the NetworkPolicies needs no run. */
  readonly policyHash: string | undefined;
}

export function hashOfPolicies(policies: readonly V1NetworkPolicy[]): string {
  return contentHash(policies.map(({ metadata }) => `${metadata?.uid ?? ""}/${metadata?.generation ?? 0}`).sort());
}

function namesOf(policies: readonly KubernetesObject[]): string {
  const nameOf = ({ kind, metadata }: KubernetesObject): string =>
    [kind, [metadata?.namespace, metadata?.name].filter(Boolean).join("/")].filter(Boolean).join(" ");
  // Every one is named, since the choice is about each of them.
  return policies.map(nameOf).join(", ");
}

const inexactChoices =
  "Choose what holds meanwhile. With `byPort`, a rule that admits some pods admits all of the other plugin's, on the rule's ports.\n" +
  "With `open`, all traffic between the two plugins' pods passes. See docs/guides/migration.md#policies.";
const exactChoice = "Set it to `exact`: each policy holds in full for a pod from the moment that it has moved.";

function checkChoice(
  { policies: choice }: MigrationSettings,
  { from, to }: Pair,
  standard: readonly V1NetworkPolicy[],
  own: readonly KubernetesObject[],
  { diagnostics }: PlanContext,
): void {
  const path = settingPath("migration", "policies");
  const blind = [from, to].find(({ coexistence }) => coexistence.exceptions);
  const fresh = to.coexistence.enforcesPolicy && !from.coexistence.enforcesPolicy ? standard : [];
  const withPeers = standard.filter((policy) => hasAny(rulesWithPods(policy)));
  const ranges = [...from.coexistence.ranges, ...to.coexistence.ranges];
  const withBlocks = standard.filter((policy) => hasAny(rulesWithRanges(policy, ranges)));
  const across = [...(blind ? withPeers : []), ...(blind === from ? own : [])];
  const findings = [
    fresh.length > 0 &&
      `${to.name} enforces these policies for the first time, on each pod that moves: ${namesOf(fresh)}.`,
    across.length > 0 &&
      `${blind?.name ?? ""} cannot tell the other plugin's pods apart, so these are not exact across the two: ${namesOf(across)}.`,
    withBlocks.length > 0 &&
      `These have an ipBlock in a pod range, and will admit other pods than they do now: ${namesOf(withBlocks)}.`,
  ].filter((each) => each !== false);
  const remedy = blind ? inexactChoices : exactChoice;
  if (choice && (choice === "exact") !== (blind === undefined)) {
    const reason = `Between ${from.name} and ${to.name} policies ${blind ? "cannot be" : "are always"} exact.`;
    diagnostics.refuse({ path, value: choice, reason, remedy });
  }
  if (findings.length === 0) return;
  if (!choice) diagnostics.refuse({ path, reason: findings.join("\n"), remedy });
  else diagnostics.warn(`migration: ${findings.join(" ")} Meanwhile ${path} is ${choice}.`);

  if (choice === "byPort" && blind === from && own.length > 0) {
    const reason = `It covers only NetworkPolicies, and these would deny the pods that have moved: ${namesOf(own)}.`;
    diagnostics.refuse({ path, value: choice, reason, remedy: "Rewrite them as NetworkPolicies, or choose `open`." });
  }
}

function checkDropped(
  { dropPolicies }: MigrationSettings,
  { to }: Pair,
  dropped: readonly KubernetesObject[],
  { diagnostics }: PlanContext,
): void {
  if (dropped.length === 0) return;
  const reason = `${to.name} does not enforce these policies, so they stop holding for each pod that moves: ${namesOf(dropped)}.`;
  if (dropPolicies) diagnostics.warn(`migration: ${reason}`);
  else {
    const remedy = `Replace them with policies that ${to.name} enforces, and delete them. Or set this to true.`;
    diagnostics.refuse({ path: settingPath("migration", "dropPolicies"), reason, remedy });
  }
}

function labelled(object: KubernetesObject): KubernetesObject {
  return { ...object, metadata: { ...object.metadata, labels: { ...managedByWeft, [labels.agent]: migrationAgent } } };
}

/** @param ownKinds The collections of the old plugin's own kinds of policy. */
export function planPolicies(
  settings: MigrationSettings,
  pair: Pair,
  sides: Sides,
  { policies, ownKinds }: Pick<Usage, "policies"> & { readonly ownKinds: readonly string[] },
  context: PlanContext,
): PolicyPlan {
  if (policies === "forbidden") {
    context.diagnostics.refuse({
      path: settingPath("migration"),
      reason:
        "These credentials may not list the cluster's policies, so Weft cannot tell what the migration does to them.",
      remedy: "Allow `list` on NetworkPolicies and on both plugins' own kinds, as the role in examples/pipelines does.",
    });
    return { exceptions: undefined, policyHash: undefined };
  }
  const { standard, ofPlugins } = policies;
  const live: KubernetesObject[] = ofPlugins.map(({ object }) => object).filter(isException);
  const own = ofPlugins.flatMap(({ collection, object }) =>
    ownKinds.includes(collection) && !isException(object) ? [object] : [],
  );
  const losesAll = sides.from.enforcesPolicy && !sides.to.enforcesPolicy;
  checkChoice(settings, pair, standard, own, context);
  checkDropped(settings, pair, [...(losesAll ? standard : []), ...own], context);

  const choice = settings.policies === "exact" ? undefined : settings.policies;
  const wanted = (["from", "to"] as const)
    .flatMap((side) => (choice && pair[side].coexistence.exceptions?.(choice, standard, sides[otherSide(side)])) ?? [])
    .map(labelled);
  const byPath = new Map(live.map((object) => [pathOf(object), object]));
  const isWritten = live.length === wanted.length && wanted.every((it) => satisfies(byPath.get(pathOf(it)), it));
  if (!isWritten) {
    context.diagnostics.announce(
      `migration: its exceptions from policies become: ${listOf(wanted.map((it) => namesOf([it]))) || "none"}.`,
    );
  }
  return {
    exceptions: isWritten ? undefined : wanted,
    policyHash: settings.policies === "open" || settings.policies === "exact" ? undefined : hashOfPolicies(standard),
  };
}
