import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Part } from "../../cluster/owners";
import type { CommonSettings, Survey } from "../checks/survey";
import { type ClusterArgs, clusterSchema } from "../config/cluster";
import { section } from "../config/section";
import { type Inspector, openCluster, Planned } from "../target/open";
import { Unrecorded } from "../target/unrecorded";
import { declareAgent } from "./declare";
import { type AgentPlan, isDue } from "./plan";
import { declareProbe } from "./probe";
import { planProbe } from "./probe-plan";
import { type RolloutArgs, rolloutSchema } from "./settings";
import { type Rollouts, rolloutsAfter } from "./status";

/** An agent's settings, and the cluster to run it on. */
export type AgentArgs<Settings> = Settings & {
  /** Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  readonly cluster?: ClusterArgs;
  /** How a change reaches the nodes. */
  readonly rollout?: RolloutArgs;
};

export interface AgentKind<Settings> {
  readonly part: Exclude<Part, "hosts">;
  readonly schema: z.ZodType<Settings>;
  readonly plan: (settings: Settings, survey: Survey) => AgentPlan;
  readonly inspect?: Inspector<Settings>;
}

/** Puts the agent's settings where a stack file has them, so that errors name them in the same way. */
function schemaFor<Settings>({ part, schema }: AgentKind<Settings>): z.ZodType<CommonSettings & { own: Settings }> {
  const shape: z.ZodRawShape = {
    cluster: clusterSchema.prefault({}),
    rollout: rolloutSchema.prefault({}),
    [part]: schema,
  };
  return section(shape).transform((parsed) => ({
    ...(parsed as unknown as CommonSettings),
    own: parsed[part] as Settings,
  }));
}

/**
 * The body of an agent's component. Under `ClusterNetwork` it is handed its plan. Used alone it opens the cluster and
 * runs the probe itself, and reports its own rollout.
 */
async function buildAgent<Settings>(
  name: string,
  parent: pulumi.Resource,
  kind: AgentKind<Settings>,
  args: AgentArgs<object> | Planned<AgentPlan>,
): Promise<pulumi.Output<Rollouts> | undefined> {
  if (args instanceof Planned) {
    declareAgent(name, args, parent);
    return undefined;
  }

  const { cluster, rollout, ...own } = args;
  const { target, plan } = await openCluster(name, parent, {
    schema: schemaFor(kind),
    args: { cluster, rollout, [kind.part]: own },
    parts: [kind.part],
    inspect: async ({ own: settings }, api) => (await kind.inspect?.(settings, api)) ?? {},
    plan: (settings, survey) => {
      const agent = kind.plan(settings.own, survey);
      const canProbe = kind.part === "network" || survey.facts.nodes.some(({ health }) => health === "ready");
      if (!canProbe) survey.findings.skip("traffic", "the cluster has no pod network yet");
      return { agent, probe: canProbe ? planProbe([agent], { first: [], late: [] }, survey).first : undefined };
    },
  });
  const after = declareAgent(name, new Planned(target, plan.agent), parent);
  const probe = declareProbe(`${name}-probe`, target, plan.probe, { parent, after });
  return rolloutsAfter(probe, { target, plans: [plan.agent], changes: isDue(plan.agent) });
}

type Build = (name: string, parent: pulumi.Resource) => Promise<pulumi.Output<Rollouts> | undefined>;

/** What the components of all agents share. */
export abstract class AgentComponent<Settings> extends pulumi.ComponentResource<pulumi.Output<Rollouts> | undefined> {
  /** Whether its rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts | undefined>;

  protected constructor(
    { type, ...kind }: AgentKind<Settings> & { readonly type: string },
    name: string,
    args: AgentArgs<object> | Planned<AgentPlan>,
    opts: pulumi.ComponentResourceOptions | undefined,
  ) {
    super(type, name, new Unrecorded<Build>((own, parent) => buildAgent(own, parent, kind, args)), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize({ value: build }: Unrecorded<Build>, _opts: unknown, name: string): ReturnType<Build> {
    return build(name, this);
  }
}
