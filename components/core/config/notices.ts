// What a run says before it starts. `weft plan --json` prints these types, so their keys never change.

export interface SettingChange {
  readonly name: string;
  readonly from: string | null;
  readonly to: string | null;
}

/** What a notice says, for a policy to decide on. */
export interface Action {
  readonly kind:
    | "install"
    | "adopt"
    | "restart"
    | "rollBack"
    | "clusterWide"
    | "uninstall"
    | "join"
    | "remove"
    | "move"
    | "finishMigration";
  /** An agent, a plugin, or `hosts`. */
  readonly subject: string;
  readonly settings?: readonly SettingChange[];
  readonly nodes?: readonly string[];
  /** How many nodes each wave of this run changes. */
  readonly waves?: readonly number[];
  readonly cannotBeUndone?: true;
}

export interface Notice {
  readonly level: "info" | "warning";
  readonly text: string;
  readonly action?: Action;
  /** The notice names a check that was not made. */
  readonly isUnchecked?: true;
}

/**
 * With this variable set, the program logs its notices as JSON behind `planMarker`. They go through Pulumi's log, and
 * not into a file, because the engine masks the stack's secrets there.
 */
export const planVariable = "WEFT_PLAN";
export const planMarker = "weft-plan: ";
