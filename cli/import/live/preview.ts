// Plans the first run of the imported settings, to report a stack that would do more than adopt.
import { liveAgent } from "../../../cluster/state/agents";
import type { Api } from "../../../cluster/api/client";
import type { Facts } from "../../../cluster/state/facts";
import { patchOf } from "../../../cluster/json";
import { reconcile } from "../../../cluster/global/reconcile";
import { createPlanContext } from "../../../components/core/plan/context";
import type { Problem } from "../../../components/core/config/diagnostics";
import { stackSchema } from "../../../components/cluster-network/settings";
import { parseSettings } from "../../../components/core/config/section";
import { inspectStack } from "../../../components/cluster-network/inspect";
import { planNetwork } from "../../../components/cluster-network/plan";
import type { AgentPlan } from "../../../components/core/rollout/plan";
import type { Claim, Note } from "../draft";

function refused({ path, reason, remedy }: Problem): Note {
  return { level: "lost", where: path, text: `\`pulumi up\` would refuse this. ${reason} ${remedy}` };
}

function changesOf({ agent, install, waves }: AgentPlan, facts: Facts): string[] {
  const restarts = waves.some(Boolean) || (install !== undefined && install.action !== "takeOver");
  const entries = (agent.globals ?? []).flatMap((change) => change.entries).filter(({ inEtcd }) => !inEtcd);
  const verb = liveAgent(facts, agent.name) ? "changes" : "restarts";
  return [
    ...(restarts ? [`${agent.name} ${verb}`] : []),
    ...reconcile(entries, [], agent.liveObjects ?? []).edits.map(({ words }) => words),
  ];
}

export async function previewFirstRun(claims: readonly Claim[], api: Api, facts: Facts): Promise<Note[]> {
  const parsed = parseSettings(stackSchema, patchOf(claims));
  // The import reports by itself a value that the schema refuses.
  if (parsed.problems) return [];
  const settings = await inspectStack(parsed.settings, api);
  const context = createPlanContext(settings, facts);
  const changes = planNetwork(settings, context).agents.flatMap((plan) => changesOf(plan, facts));
  const text = `The first \`pulumi up\` would do more than adopt: ${changes.join("; ")}. Read its preview first.`;
  return [
    ...context.diagnostics.problems.map(refused),
    ...(changes.length > 0 ? [{ level: "lost" as const, text }] : []),
  ];
}
