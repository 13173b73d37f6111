// The contract between a plugin's folder and the rest of Weft, and how a stack chooses among the plugins.
import type { V1DaemonSet } from "@kubernetes/client-node";
import { z } from "zod";
import type { Api } from "../../../cluster/api/client";
import { isMap } from "../../../cluster/json";
import type { Facts } from "../../../cluster/state/facts";
import { adoptedDaemonSet } from "../adoption/detect";
import { type Description, type Reader, snapshotOf } from "../adoption/reader";
import { Template } from "../adoption/template";
import { complain, delegate, isBlank, section } from "../config/section";
import { choice, Invalid, setting } from "../config/values";
import { handoverOf } from "../plan/agent";
import type { PlanContext, PluginContext } from "../plan/context";
import { checkNoOtherNetwork } from "../plan/other-networks";
import type { Metrics } from "../plan/pod-settings";
import type { After, Graph } from "../resources/graph";
import type { PluginPlan } from "../rollout/plugin-plan";

const networkState = setting(choice("present", "removed")).default("present");

type NetworkState = z.output<typeof networkState>;

export interface StateArgs {
  /** `removed` uninstalls the network plugin and cleans the nodes. See docs/reference/adoption.md#leaving-weft. Default: `present`. */
  readonly state?: NetworkState;
}

interface PluginArgs<Name> extends StateArgs {
  /** The network plugin. It decides which other settings there are. */
  readonly plugin: Name;
}

type SettingsOf<Shape extends z.ZodRawShape> = z.output<z.ZodObject<Shape>>;

interface Definition<Name extends string, Shape extends z.ZodRawShape, Inspected, Plan> {
  /** The value of `weft:network.plugin`. The agent that gives pods their network has this name too. */
  readonly name: Name;
  /** The settings that stand beside `plugin`. */
  readonly shape: Shape;
  /** The settings that hold a secret, or name a file or a URL. `weft images` leaves them unread. */
  readonly suppliedKeys?: readonly (keyof Shape & string)[];
  /** Reads what the plugin needs beyond the facts of every run. `unread` stands in where no cluster can be asked. */
  readonly inspect?: {
    readonly read: (settings: SettingsOf<Shape>, api: Api) => Promise<Inspected>;
    readonly unread: Inspected;
  };
  readonly plan: (settings: SettingsOf<Shape>, context: PluginContext<Inspected>) => Plan;
  /** The component's Pulumi type, and its resources. Unset for a plugin that another tool installs. */
  readonly component?: { readonly type: string; readonly declare: (graph: Graph, plan: Plan) => After };
  /** The API paths of the collections that hold policies of the plugin's own kinds. */
  readonly policyKinds?: readonly string[];
  readonly metrics?: Metrics;
  /** Unset for a plugin that Weft does not adopt. */
  readonly reader?: Reader<unknown, Inspected>;
}

/** What `definePlugin` makes of a definition. */
export interface Plugin<Args = unknown> {
  readonly name: string;
  readonly suppliedKeys: readonly string[];
  /** Parses all of `weft:network`. */
  readonly schema: z.ZodType<ChosenPlugin, Args>;
  /** Parses the same without `plugin`, for the component when it is used alone. */
  readonly ownSchema: z.ZodType<ChosenPlugin>;
}

/** A plugin together with the stack's settings for it. */
export interface ChosenPlugin {
  readonly name: string;
  readonly state: NetworkState;
  /** Weft installs and changes the plugin. */
  readonly isManaged: boolean;
  readonly policyKinds: readonly string[];
  /** Returns the plugin with what it has read of the cluster. */
  inspect(api: Api): Promise<ChosenPlugin>;
  withInspected(inspected: unknown): ChosenPlugin;
  /** Describes a running install as stack settings, or throws `Unadoptable`. Unset if Weft does not adopt the plugin. */
  readonly describe: ((daemonSet: V1DaemonSet, facts: Facts) => Description) | undefined;
  plan(context: PlanContext): PlannedPlugin;
}

/** A plugin's plan, ready to be declared. */
export interface PlannedPlugin extends PluginPlan {
  readonly name: string;
  readonly component: { readonly type: string; readonly declare: (graph: Graph) => After } | undefined;
}

function choose<Shape extends z.ZodRawShape, Inspected, Plan extends PluginPlan>(
  definition: Definition<string, Shape, Inspected, Plan>,
  settings: SettingsOf<Shape>,
  state: NetworkState,
  inspected = definition.inspect?.unread as Inspected,
): ChosenPlugin {
  const { name, inspect, component, reader, metrics, policyKinds = [] } = definition;
  const withInspected = (read: unknown): ChosenPlugin => choose(definition, settings, state, read as Inspected);
  return {
    name,
    state,
    isManaged: component !== undefined,
    policyKinds,
    inspect: async (api) => withInspected(await inspect?.read(settings, api)),
    withInspected,
    describe:
      reader &&
      ((daemonSet, facts) =>
        reader.describe(new Template(snapshotOf(daemonSet, reader, settings, { facts, inspected })), inspected)),
    plan(context) {
      const plan = definition.plan(settings, { ...context, inspected, metrics });
      if (component) {
        const handsOver = plan.agents.some(({ agent }) => handoverOf(agent));
        const adopted = reader && adoptedDaemonSet(name, context.facts);
        checkNoOtherNetwork(name, adopted, handsOver, context);
      }
      const declared = component && { type: component.type, declare: (graph: Graph) => component.declare(graph, plan) };
      return { ...plan, name, component: declared };
    },
  };
}

export function definePlugin<
  const Name extends string,
  Shape extends z.ZodRawShape,
  Inspected,
  Plan extends PluginPlan,
>(definition: Definition<Name, Shape, Inspected, Plan>): Plugin<PluginArgs<Name> & z.input<z.ZodObject<Shape>>> {
  const { name, shape, suppliedKeys = [] } = definition;
  const schemaWith = (more: z.ZodRawShape): z.ZodType<ChosenPlugin> =>
    section({ ...shape, ...more, state: networkState }).transform((parsed) => {
      const { plugin: _plugin, state, ...settings } = parsed as { plugin?: unknown; state: NetworkState };
      return choose(definition, settings as SettingsOf<Shape>, state);
    });
  // TypeScript cannot work out a spread of a generic shape.
  return { name, suppliedKeys, schema: schemaWith({ plugin: z.unknown() }) as never, ownSchema: schemaWith({}) };
}

/** `plugin` decides which other settings may stand beside it. Messages give the first plugin as an example. */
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
