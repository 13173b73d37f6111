import * as pulumi from "@pulumi/pulumi";
import type { z } from "zod";
import type { Part } from "../../../cluster/state/owners";
import type { Verification } from "../../../cluster/steps/verify";
import type { CommonSettings, PlanContext } from "../plan/context";
import { type ClusterArgs, clusterSchema } from "../config/cluster";
import { section } from "../config/section";
import { type ImagesArgs, imagesSchema } from "../config/images";
import { outlineOf, type PluginPlan } from "../rollout/plugin-plan";
import { type MachineSettings, machinesShape, withMachinesAlone } from "../plan/machines";
import { type Inspector, openCluster, Planned } from "./connect";
import { Unrecorded } from "./arguments";
import { declareUninstall } from "./agent";
import { planUninstall, withoutDiagnostics, type UninstallPlan } from "../uninstall/plan";
import { refuseUnfinishedUninstall } from "../uninstall/refusals";
import { type NetworkState, type StateArgs, withState } from "../config/state";
import { afterRepair, declareRecord } from "./agent";
import { type AgentPlan, isDue } from "../rollout/plan";
import { declareProbe } from "./agent";
import { nobodyJoins, planProbe, planWithoutProbe } from "../rollout/probe";
import { planRecord } from "../rollout/record";
import { withLostObjects } from "../rollout/repair";
import { type RolloutArgs, rolloutSchema } from "../config/rollout";
import { type Rollouts, rolloutsAfter } from "./outputs";

/** An agent's settings, and the cluster to run it on. */
export type AgentArgs<Settings> = Settings & {
  /** How to reach the cluster. Default: the current context of `$KUBECONFIG` or `~/.kube/config`. */
  readonly cluster?: ClusterArgs;
  /** How a change reaches the nodes. */
  readonly rollout?: RolloutArgs;
  /** Where its images come from. */
  readonly images?: ImagesArgs;
} & StateArgs;

export interface AgentKind<Settings, Plan extends PluginPlan> {
  readonly part: Exclude<Part, "hosts">;
  readonly schema: z.ZodType<Settings>;
  readonly plan: (settings: Settings, context: PlanContext) => Plan;
  /** Returns what comes last. */
  readonly declare: (name: string, planned: Planned<Plan>, parent: pulumi.Resource) => pulumi.Resource[];
  readonly inspect?: Inspector<Settings>;
  /** Used alone, it takes `hosts`, `ssh` and `etcd` too. */
  readonly worksOnHosts?: boolean;
}

type Alone<Settings> = CommonSettings & Partial<MachineSettings> & { own: Settings; state?: NetworkState };

/** Puts the agent's settings where a stack file has them, so that errors name them in the same way. */
function schemaFor<Settings>(
  { part, schema }: Pick<AgentKind<Settings, never>, "part" | "schema">,
  shape: z.ZodRawShape,
): z.ZodType<Alone<Settings>> {
  const own = part === "network" ? withState(schema) : schema.transform((settings) => ({ own: settings }));
  return section({ ...shape, [part]: own }).transform((parsed) => ({
    ...(parsed as unknown as CommonSettings),
    ...(parsed[part] as z.output<typeof own>),
  }));
}

interface PlanAlone<Plan> {
  readonly whole: Plan;
  readonly probe?: Verification | undefined;
  readonly uninstall?: UninstallPlan | undefined;
}

function planAlone<Settings, Plan extends PluginPlan>(
  kind: AgentKind<Settings, Plan>,
  settings: Alone<Settings>,
  found: PlanContext,
): PlanAlone<Plan> {
  const heard = settings.state === "removed" ? withoutDiagnostics(found) : found;
  const context = kind.worksOnHosts ? withMachinesAlone(settings as MachineSettings, heard) : heard;
  const whole = kind.plan(settings.own, context);
  const outline = outlineOf(whole);
  if (settings.state === "removed") return { whole, uninstall: planUninstall(outline, found) };
  if (kind.part === "network") refuseUnfinishedUninstall(context);
  else if (!context.facts.nodes.some(({ health }) => health === "ready")) {
    context.diagnostics.skip("traffic", "the cluster has no pod network yet");
    return { whole, probe: planWithoutProbe(outline.agents, context) };
  }
  return { whole, probe: planProbe(outline.agents, nobodyJoins, context, outline.probing).first };
}

/**
 * The body of an agent's component. Under `ClusterNetwork` it is handed its plan. Used alone it opens the cluster and
 * runs the probe itself, and reports its own rollout.
 */
async function buildAgent<Settings, Plan extends PluginPlan>(
  name: string,
  parent: pulumi.Resource,
  kind: AgentKind<Settings, Plan>,
  args: AgentArgs<object> | Planned<Plan>,
): Promise<pulumi.Output<Rollouts> | undefined> {
  if (args instanceof Planned) {
    kind.declare(name, args, parent);
    return undefined;
  }

  const shape = {
    cluster: clusterSchema.prefault({}),
    rollout: rolloutSchema.prefault({}),
    images: imagesSchema.prefault({}),
    ...(kind.worksOnHosts && machinesShape),
  };
  const given = Object.entries(args);
  const own = Object.fromEntries(given.filter(([key]) => !(key in shape)));
  const { target: claimed, plan } = await openCluster(name, parent, {
    schema: schemaFor(kind, shape),
    args: { ...Object.fromEntries(given.filter(([key]) => key in shape)), [kind.part]: own },
    parts: [kind.part],
    inspect: async ({ own: settings }, api, facts) => (await kind.inspect?.(settings, api, facts)) ?? {},
    plan: (settings, found) => planAlone(kind, settings, withLostObjects(found, [kind.part])),
  });
  const { uninstall } = plan;
  if (uninstall) {
    const step = declareUninstall(name, new Planned(claimed, uninstall), { parent, after: [] });
    return rolloutsAfter(step, {
      target: claimed,
      plans: [],
      changes: uninstall.work !== undefined,
      removed: uninstall.plugin,
    });
  }
  const { agents } = outlineOf(plan.whole);
  const target = afterRepair(name, claimed, agents, parent);
  const after = kind.declare(name, new Planned(target, plan.whole), parent);
  declareRecord(name, target, planRecord(agents, [kind.part], target.facts), { parent, after });
  const probe = declareProbe(`${name}-probe`, target, plan.probe, { parent, after });
  return rolloutsAfter(probe, { target, plans: agents, changes: agents.some(isDue) });
}

type Build = (name: string, parent: pulumi.Resource) => Promise<pulumi.Output<Rollouts> | undefined>;

/** What the components of all agents share. */
export abstract class AgentComponent<Settings, Plan extends PluginPlan = AgentPlan> extends pulumi.ComponentResource<
  pulumi.Output<Rollouts> | undefined
> {
  /** Whether its rollout is complete, and which nodes are updated, pending or skipped, under the agent's name. */
  readonly rollouts: pulumi.Output<Rollouts | undefined>;

  protected constructor(
    { type, ...kind }: AgentKind<Settings, Plan> & { readonly type: string },
    name: string,
    args: AgentArgs<object> | Planned<Plan>,
    opts: pulumi.ComponentResourceOptions | undefined,
  ) {
    super(type, name, new Unrecorded<Build>((own, parent) => buildAgent(own, parent, kind, args)), opts);
    this.rollouts = pulumi.output(this.getData());
  }

  protected override initialize({ value: build }: Unrecorded<Build>, _opts: unknown, name: string): ReturnType<Build> {
    return build(name, this);
  }
}
