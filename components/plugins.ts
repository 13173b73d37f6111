import type * as pulumi from "@pulumi/pulumi";
import { z } from "zod";
import type { Api } from "../cluster/api/client";
import type { Facts } from "../cluster/facts";
import { Calico } from "./calico";
import { inspectCalico } from "./calico/inspect";
import { planCalico } from "./calico/plan";
import { calicoShape } from "./calico/settings";
import { Canal } from "./canal";
import { planCanal } from "./canal/plan";
import { canalShape } from "./canal/settings";
import type { Survey } from "./checks/survey";
import { complain, delegate, isBlank, isMap, section } from "./config/section";
import { choice, Invalid, setting } from "./config/values";
import { Flannel } from "./flannel";
import { planFlannel } from "./flannel/plan";
import { flannelShape } from "./flannel/settings";
import type { AgentPlan } from "./rollout/plan";
import type { Inspector, Planned } from "./target/open";

type PluginComponent = new (
  name: string,
  args: Planned<AgentPlan>,
  opts: pulumi.ComponentResourceOptions,
) => pulumi.Resource;

/** A plugin together with the stack's settings for it. */
export interface ChosenPlugin {
  readonly name: string;
  readonly inspect: (api: Api) => Promise<Partial<Facts>>;
  readonly plan: (survey: Survey) => AgentPlan;
  readonly Component: PluginComponent;
}

function plugin<const Name extends string, Shape extends z.ZodRawShape>(
  name: Name,
  shape: Shape,
  plan: (settings: z.output<z.ZodObject<Shape>>, survey: Survey) => AgentPlan,
  Component: PluginComponent,
  inspect?: Inspector<z.output<z.ZodObject<Shape>>>,
): z.ZodType<ChosenPlugin, { plugin: Name } & z.input<z.ZodObject<Shape>>> {
  const schema = section({ ...shape, plugin: z.unknown() }).transform((settings): ChosenPlugin => ({
    name,
    Component,
    inspect: async (api) => (await inspect?.(settings as z.output<z.ZodObject<Shape>>, api)) ?? {},
    plan: (survey) => plan(settings as z.output<z.ZodObject<Shape>>, survey),
  }));
  // TypeScript cannot work out a spread of a generic shape.
  return schema as never;
}

/** A new plugin is one folder and one line here. */
const plugins = {
  flannel: plugin("flannel", flannelShape, planFlannel, Flannel),
  calico: plugin("calico", calicoShape, planCalico, Calico, inspectCalico),
  canal: plugin("canal", canalShape, planCanal, Canal, inspectCalico),
};

type PluginName = keyof typeof plugins;
const names = Object.keys(plugins) as PluginName[];

function pluginName(value: unknown): PluginName {
  if (isBlank(value)) {
    throw new Invalid(
      "No network plugin is chosen.",
      `Run: pulumi config set --path weft:network.plugin ${names[0] ?? ""}`,
    );
  }
  return choice(...names)(value);
}

/** `plugin` decides which other settings may stand beside it. */
export const networkSchema = z.custom<z.input<(typeof plugins)[PluginName]>>().transform((given: unknown, context) => {
  const value = given ?? {};
  if (!isMap(value)) {
    complain(context, [], "This must be a map of settings.", `Write it like {plugin: ${names[0] ?? ""}}.`);
    return z.NEVER;
  }
  const name = delegate(setting(pluginName), value.plugin, context, ["plugin"]);
  return (name && delegate(plugins[name], value, context)) ?? z.NEVER;
});
