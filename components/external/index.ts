// A plugin that another tool installs. Weft writes nothing of it, and only sends traffic through it.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { agentOf } from "../../cluster/state/agents";
import { qualifiedName } from "../../cluster/state/daemon-set";
import { settingPath } from "../core/config/diagnostics";
import { nearest } from "../core/config/values";
import { definePlugin } from "../core/contract/plugin";
import { type Capacity, capacityOf } from "../core/plan/capacity";
import { type PlanContext, stayingNodes } from "../core/plan/context";
import { networksAmong } from "../core/plan/known-networks";
import type { PluginPlan } from "../core/rollout/plugin-plan";
import { type ExternalSettings, externalShape } from "./settings";

function findDaemonSet(
  { daemonSet: named }: ExternalSettings,
  { facts, diagnostics }: PlanContext,
): V1DaemonSet | undefined {
  const path = settingPath("network", "daemonSet");
  if (named === undefined) {
    const known = networksAmong(facts.daemonSets);
    if (known.length < 2) return known[0];
    diagnostics.warn(
      `The cluster has several network plugins: ${known.map(qualifiedName).join(", ")}. Name one in ${path}.`,
    );
    return undefined;
  }
  const found = facts.daemonSets.find((each) => qualifiedName(each) === named);
  const guess = nearest(named, facts.daemonSets.map(qualifiedName));
  // No refusal: on a new cluster the plugin may come only once the workers have joined.
  if (!found) diagnostics.warn(`${path}: there is no DaemonSet ${named}.${guess ? ` Did you mean ${guess}?` : ""}`);
  return found;
}

function planExternal(settings: ExternalSettings, context: PlanContext): PluginPlan {
  const { diagnostics, rollout } = context;
  const daemonSet = findDaemonSet(settings, context);
  const own = agentOf(daemonSet)?.name;
  if (own !== undefined) diagnostics.warn(`${own} runs on as Weft installed it, and this stack no longer manages it.`);
  if (!daemonSet && !stayingNodes(context).some(({ health }) => health === "ready")) {
    diagnostics.warn(
      `The cluster has no pod network yet, and the probe fails if none comes within ${rollout.nodeTimeout} s. ` +
        "Workers join all the same; install the plugin and run `pulumi up` again.",
    );
  }
  const capacity = (nodes: number): Capacity | undefined => capacityOf(context.ranges.pods, nodes);
  return { agents: [], daemonSet, version: undefined, usesEtcd: true, isStarting: false, capacity };
}

export const external = definePlugin({ name: "external", shape: externalShape, plan: planExternal });
