import type { Survey } from "../checks/survey";
import type { Host } from "../config/hosts";
import type { HostWork } from "../remote/command";
import type { Logins } from "../remote/logins";
import type { HostTerms } from "./host-scripts";
import type { Ledger } from "./ledger";
import type { Roster } from "./roster";
import type { HostJoinSettings } from "./settings";

/** What the plans of the joins and of the removals are both made from. */
export interface HostPlanning {
  readonly survey: Survey;
  readonly roster: Roster;
  readonly ledger: Ledger;
  readonly logins: Logins;
  readonly terms: HostTerms;
  readonly settingsOf: (host: Host) => HostJoinSettings;
}

export interface HostCommand {
  readonly name: string;
  /** Unset for a host that has the resource from an earlier run. */
  readonly work: HostWork | undefined;
}
