import type * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Part } from "../../cluster/owners";
import type { Survey } from "../checks/survey";
import { type ClusterArgs, clusterSchema, type ClusterSettings } from "../config/cluster";
import { section } from "../config/section";
import { openCluster, Planned } from "../target/open";
import { declareAgent } from "./declare";
import type { AgentPlan } from "./plan";
import { declareProbe } from "./probe";
import { planProbe } from "./probe-plan";

/** An agent's settings, and the cluster to run it on. */
export type AgentArgs<Settings> = Settings & {
  /** Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  readonly cluster?: ClusterArgs;
};

export interface AgentKind<Settings> {
  readonly part: Exclude<Part, "hosts">;
  readonly schema: z.ZodType<Settings>;
  readonly plan: (settings: Settings, survey: Survey) => AgentPlan;
}

/** Puts the agent's settings where a stack file has them, so that errors name them in the same way. */
function schemaFor<Settings>({
  part,
  schema,
}: AgentKind<Settings>): z.ZodType<{ cluster: ClusterSettings; own: Settings }> {
  const shape: z.ZodRawShape = { cluster: clusterSchema.prefault({}), [part]: schema };
  return section(shape).transform((parsed) => ({
    cluster: parsed.cluster as ClusterSettings,
    own: parsed[part] as Settings,
  }));
}

/**
 * The body of an agent's component. Under `ClusterNetwork` it is handed its plan. Used alone it opens the cluster and
 * runs the probe itself.
 */
export async function buildAgent<Settings>(
  name: string,
  parent: pulumi.Resource,
  kind: AgentKind<Settings>,
  args: AgentArgs<object> | Planned<AgentPlan>,
): Promise<void> {
  if (args instanceof Planned) {
    declareAgent(name, args, parent);
    return;
  }

  const { cluster, ...own } = args;
  const { target, plan } = await openCluster(name, parent, {
    schema: schemaFor(kind),
    args: { cluster, [kind.part]: own },
    parts: [kind.part],
    plan: (settings, survey) => {
      const agent = kind.plan(settings.own, survey);
      const canProbe = kind.part === "network" || survey.facts.nodes.some(({ health }) => health === "ready");
      if (!canProbe) survey.findings.skip("traffic", "the cluster has no pod network yet");
      return { agent, probe: canProbe ? planProbe([agent], [], survey).registered : undefined };
    },
  });
  const daemonSet = declareAgent(name, new Planned(target, plan.agent), parent);
  declareProbe(`${name}-probe`, target, plan.probe, { parent, after: [daemonSet] });
}
