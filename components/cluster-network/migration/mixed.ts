// A run in which both plugins run.
import { overlaps } from "../../../cluster/cidr";
import { isProven, type MigrationRecord, type Side, type Sides } from "../../../cluster/state/migration";
import { namesOf } from "../../../cluster/state/nodes";
import type { UninstallRecord } from "../../../cluster/state/uninstall-record";
import { listOf } from "../../../cluster/wording";
import { Diagnostics, settingPath } from "../../core/config/diagnostics";
import type { PlannedPlugin } from "../../core/contract/plugin";
import { stableJson } from "../../core/kube/encoding";
import type { Agent } from "../../core/plan/agent";
import { neighbourOf } from "../../core/plan/coexistence";
import { type PlanContext, stayingNodes, withoutDiagnostics } from "../../core/plan/context";
import { jobOptions, policyFor, policyForChange, probeSettings } from "../../core/plan/policy";
import { migratedTo } from "../../core/plan/ranges";
import { planAgent } from "../../core/rollout/plan";
import { singleAgent } from "../../core/rollout/plugin-plan";
import { uninstallRecordOf } from "../../core/uninstall/inventory";
import type { InspectedStack } from "../inspect";
import { rulesAgent } from "./agent";
import { checkPair, type Coexisting, type Pair, triedPair } from "./checks";
import { rulesComponent } from "./declare";
import { planMoves } from "./moves";
import type { MigrationPlan, Phase } from "./phase";
import { planPolicies } from "./policies";
import type { MigrationSettings } from "./settings";

/** A plugin names its settings as those of `weft:network`. */
function inMigration(text: string): string {
  return text
    .replaceAll(settingPath("cluster", "podCidr"), settingPath("migration", "podCidr"))
    .replaceAll(settingPath("network", "state"), settingPath("migration", "state"))
    .replaceAll(settingPath("network"), settingPath("migration", "to"));
}

function planNewPlugin({ to, podCidr }: MigrationSettings, from: PlannedPlugin, context: PlanContext): PlannedPlugin {
  const neighbour = neighbourOf(from.name, from.coexistence);
  const migration = { neighbour, takenPorts: from.coexistence?.udpPorts ?? [], isStaged: true };
  const diagnostics = new Diagnostics();
  const planned = to.plan({ ...context, ranges: migratedTo(podCidr, context), migration, diagnostics });
  for (const { path, remedy, ...rest } of diagnostics.problems) {
    context.diagnostics.refuse({ ...rest, path: inMigration(path), remedy: inMigration(remedy) });
  }
  for (const { level, text } of diagnostics.notices) {
    context.diagnostics[level === "info" ? "announce" : "warn"](inMigration(text));
  }
  return planned;
}

function sideFor({ name, coexistence: { ranges, udpPorts, enforcesPolicy } }: Coexisting): Side {
  return { plugin: name, ranges, udpPorts, enforcesPolicy };
}

/** A plugin's clean-up may flush a whole range, which must never be the one that the other plugin has. */
function removalOf(plugin: Coexisting, other: Coexisting, rules: Agent, { facts }: PlanContext): UninstallRecord {
  const isOwn = (route: string): boolean => !other.coexistence.ranges.some((range) => overlaps(range, route));
  const agents = plugin.agents.map(({ agent }) => {
    const { hostArtifacts } = agent;
    return hostArtifacts
      ? { ...agent, hostArtifacts: { ...hostArtifacts, routes: hostArtifacts.routes?.filter(isOwn) ?? [] } }
      : agent;
  });
  return uninstallRecordOf(plugin.name, [...agents, rules], facts.daemonSets);
}

function planBoth(
  stack: InspectedStack,
  settings: MigrationSettings,
  pair: Pair,
  stored: MigrationRecord | undefined,
  context: PlanContext,
): MigrationPlan {
  const { from, to } = pair;
  const { pods = [], policies = "forbidden" } = stack.usage ?? {};
  const sides: Sides = { from: sideFor(from), to: sideFor(to) };
  const rules = planAgent(rulesAgent(pair, context.ranges.services, stack.rollout.probe.image), context);
  const planned = [rules, ...to.agents].map(({ agent }) => agent);
  const common = policyFor(context, planned.map(({ transport }) => transport).find(Boolean));
  const probe = probeSettings(
    context,
    planned.map(({ daemonSet }) => daemonSet),
  );
  const policy = policyForChange({ ...common, probe }, `migration-to-${to.name}`, context);

  const ownKinds = stack.network.policyKinds;
  const { exceptions, policyHash } = planPolicies(settings, pair, sides, { policies, ownKinds }, context);
  const { goal, resume, waves } = planMoves(settings, { sides, earlier: stored?.goal, pods }, policy, context);
  const policyKinds = [...ownKinds, ...settings.to.policyKinds];
  const removals = { from: removalOf(from, to, rules.agent, context), to: removalOf(to, from, rules.agent, context) };
  const record: MigrationRecord = { ...sides, goal, removals, policyKinds, policyHash };

  const ready = stayingNodes(context).filter(({ health }) => health === "ready");
  const unproven = [...namesOf(ready.filter((node) => !isProven(node))), ...context.joining];
  if (unproven.length > 0 && policy.gate === "traffic") {
    context.diagnostics.announce(
      `migration: before any pod moves there, ${to.name} must carry traffic on ${listOf(unproven)}.`,
    );
  }
  const preparation = { sides, policy, exceptions: exceptions && { objects: exceptions, policyKinds } };
  return {
    plugins: [{ ...singleAgent(rules, context), name: "migration", component: rulesComponent(rules) }, to],
    mixed: {
      resume,
      opening: stableJson(record) === stableJson(stored) ? undefined : { ...jobOptions(context), record },
      preparation: exceptions || unproven.length > 0 ? preparation : undefined,
      waves,
    },
  };
}

/** Unset if the two plugins cannot run together. */
export function mixedPhase(
  stack: InspectedStack,
  settings: MigrationSettings,
  stored: MigrationRecord | undefined,
  found: PlanContext,
): Phase | undefined {
  // Each plugin must know the other's links and ports, so both are first planned only to learn those.
  const quiet = withoutDiagnostics(found);
  const oldPlugin = stack.network.plan(quiet);
  const sketch = triedPair(oldPlugin, planNewPlugin(settings, oldPlugin, quiet), found);
  if (!sketch) return undefined;
  const { from, to } = sketch;
  return {
    context: found,
    role: { neighbour: neighbourOf(to.name, to.coexistence) },
    proxyRanges: from.coexistence.servesPods ? migratedTo(to.coexistence.ranges, found) : found.ranges,
    plan(chosen, context) {
      const pair = {
        from: { ...chosen, coexistence: from.coexistence },
        to: { ...planNewPlugin(settings, chosen, context), coexistence: to.coexistence },
      };
      checkPair(pair, context);
      return planBoth(stack, settings, pair, stored, context);
    },
  };
}
