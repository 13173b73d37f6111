import type { Api } from "./client";

/** What every step works with. */
export interface StepContext {
  readonly api: Api;
  /** Aborts when the step must stop. The step then starts nothing new, and cleans up. */
  readonly signal: AbortSignal;
  /** Shows a line of progress beside the step in `pulumi up`. */
  readonly report: (line: string) => void;
}
