// What a plugin's folder hands to the rest of Weft, and how a stack chooses among those.
import type { V1DaemonSet } from "@kubernetes/client-node";
import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Api } from "../../cluster/api/client";
import type { Facts } from "../../cluster/state/facts";
import { describeInstall, type Description, type Reader } from "./adoption/reader";
import type { PlanContext } from "./plan/context";
import { complain, delegate, isBlank, isMap, section } from "./config/section";
import { choice, Invalid, setting } from "./config/values";
import type { PluginPlan } from "./rollout/plugin-plan";
import type { Inspector, Planned } from "./resources/connect";
import { type NetworkState, networkState, type StateArgs } from "./config/state";

type PluginComponent<Plan> = new (
  name: string,
  args: Planned<Plan>,
  opts: pulumi.ComponentResourceOptions,
) => pulumi.Resource;

type SettingsOf<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

interface Definition<Name extends string, Shape extends z.ZodRawShape, Plan> {
  /** As `weft:network.plugin` has it. The agent that gives pods their network has this name too. */
  readonly name: Name;
  /** The settings that stand beside `plugin`. */
  readonly shape: Shape;
  /** Those of them that hold a secret, or name a file or a URL. `weft images` leaves them unread. */
  readonly suppliedKeys?: readonly (keyof Shape & string)[];
  readonly inspect?: Inspector<SettingsOf<Shape>>;
  readonly plan: (settings: SettingsOf<Shape>, context: PlanContext) => Plan;
  /** Unset for a plugin that Weft does not install. */
  readonly Component?: PluginComponent<Plan>;
  /** Unset for a plugin that Weft does not adopt. */
  readonly reader?: Reader<unknown>;
}

/** A plugin together with the stack's settings for it. */
export interface ChosenPlugin {
  readonly name: string;
  readonly state: NetworkState;
  readonly inspect: (api: Api, facts: Facts) => Promise<Partial<Facts>>;
  /** An install that runs, in the stack's terms. Unset for a plugin that Weft does not adopt. */
  readonly describe: ((daemonSet: V1DaemonSet, facts: Facts) => Description) | undefined;
  readonly plan: (context: PlanContext) => PluginPlan;
  /** It takes the plan that `plan` has made. Unset for a plugin that Weft does not install. */
  readonly Component: PluginComponent<PluginPlan> | undefined;
}

interface PluginArgs<Name> extends StateArgs {
  /** The network plugin. It decides which other settings there are. */
  readonly plugin: Name;
}

export interface Plugin<Args = unknown> {
  readonly name: string;
  readonly suppliedKeys: readonly string[];
  /** Of all of `weft:network`. */
  readonly schema: z.ZodType<ChosenPlugin, Args>;
}

export function definePlugin<const Name extends string, Shape extends z.ZodRawShape, Plan extends PluginPlan>(
  definition: Definition<Name, Shape, Plan>,
): Plugin<PluginArgs<Name> & z.input<z.ZodObject<Shape>>> {
  const { name, shape, suppliedKeys = [], inspect, plan, Component, reader } = definition;
  const schema = section({ ...shape, plugin: z.unknown(), state: networkState }).transform((parsed): ChosenPlugin => {
    // A plugin gets the same settings here as when its component is used alone.
    const { plugin: _plugin, state, ...own } = parsed as { plugin: unknown; state: NetworkState };
    const settings = own as SettingsOf<Shape>;
    return {
      name,
      state,
      Component: Component as ChosenPlugin["Component"],
      inspect: async (api, facts) => (await inspect?.(settings, api, facts)) ?? {},
      describe: reader && ((daemonSet, facts) => describeInstall(daemonSet, reader, facts)),
      plan: (context) => plan(settings, context),
    };
  });
  // TypeScript cannot work out a spread of a generic shape.
  return { name, suppliedKeys, schema: schema as never };
}

/** `plugin` decides which other settings may stand beside it. Messages give the first as an example. */
export function choiceAmong<Each extends Plugin>(
  plugins: readonly Each[],
): z.ZodType<ChosenPlugin, z.input<Each["schema"]>> {
  const names = plugins.map(({ name }) => name);
  const [example = ""] = names;
  const pluginName = setting((value) => {
    if (!isBlank(value)) return choice(...names)(value);
    throw new Invalid("No network plugin is chosen.", `Run: pulumi config set --path weft:network.plugin ${example}`);
  });
  return z.custom<z.input<Each["schema"]>>().transform((given: unknown, context) => {
    const value = given ?? {};
    if (!isMap(value)) {
      complain(context, [], "This must be a map of settings.", `Write it like {plugin: ${example}}.`);
      return z.NEVER;
    }
    const chosen = delegate(pluginName, value.plugin, context, ["plugin"]);
    const plugin = plugins.find(({ name }) => name === chosen);
    return (plugin && delegate(plugin.schema, value, context)) ?? z.NEVER;
  });
}
