import type { z } from "zod";
import { choice, setting } from "./values";

export const networkState = setting(choice("present", "removed")).default("present");

export type NetworkState = z.output<typeof networkState>;

export interface StateArgs {
  /** `removed` uninstalls the network plugin and cleans the nodes. See docs/leaving.md. Default: `present`. */
  readonly state?: NetworkState;
}
