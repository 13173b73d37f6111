import { z } from "zod";
import { delegate, isBlank } from "./section";
import { choice, setting } from "./values";

export const networkState = setting(choice("present", "removed")).default("present");

export type NetworkState = z.output<typeof networkState>;

export interface StateArgs {
  /** `removed` uninstalls the network plugin and cleans the nodes. See docs/leaving.md. Default: `present`. */
  readonly state?: NetworkState;
}

/** For a plugin's component that is used alone: `state` stands beside its own settings. */
export function withState<Settings>(schema: z.ZodType<Settings>): z.ZodType<{ own: Settings; state: NetworkState }> {
  return z.custom<Record<string, unknown>>().transform(({ state: given, ...rest }, context) => {
    const state = delegate(networkState, isBlank(given) ? undefined : given, context, ["state"]);
    const own = delegate(schema, rest, context);
    return own === undefined || state === undefined ? z.NEVER : { own, state };
  });
}
