import { lt } from "semver";
import { liveAgent } from "../../cluster/state/agents";
import type { Api } from "../../cluster/api/client";
import type { Facts } from "../../cluster/state/facts";
import { findAdoption, inspectInheritance } from "../core/adoption/detect";
import type { PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import { type AgentPlan, planAgent } from "../core/rollout/plan";
import { lastAppliedSettings } from "../core/rollout/live-state";
import { flannelReader } from "./adoption";
import { planAdoptedFlannel } from "./adoption";
import { flannelAgent, flannelNetwork, name } from "./agent";
import { checkFlannel } from "./checks";
import { defaults, type FlannelSettings } from "./settings";

const oldestInstalled = "v0.26.4";

export function inspectFlannel(_settings: FlannelSettings, api: Api, facts: Facts): Promise<Partial<Facts>> {
  return inspectInheritance(name, api, facts);
}

export function planFlannel(settings: FlannelSettings, context: PlanContext): AgentPlan {
  const { facts, diagnostics } = context;
  const adoption = findAdoption(name, flannelReader, settings.handover, context);
  // A newer default in a newer Weft must not restart anything.
  const version =
    settings.version ?? lastAppliedSettings(facts, name)?.version ?? adoption?.found.version ?? defaults.version;
  const network = flannelNetwork({ ...settings, version }, context);
  checkFlannel(network, !adoption && settings.handover !== undefined && !liveAgent(facts, name), context);
  if (adoption) return planAdoptedFlannel(network, adoption, context);

  if (lt(version, oldestInstalled, { loose: true })) {
    diagnostics.refuse({
      path: settingPath("network", "version"),
      value: version,
      reason: `Weft installs Flannel ${oldestInstalled} and later.`,
      remedy: `Leave it out to get ${defaults.version}.`,
    });
  }
  return planAgent(flannelAgent(network), context);
}
