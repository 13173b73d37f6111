import { Failure } from "../cluster/failure";

/** Pipelines branch on exit codes, so they never change. */
export const exitCodes = {
  healthy: 0,
  faulty: 1,
  /** The arguments or the input files are wrong. */
  refused: 2,
  /** Nothing is known to be broken, but something is unfinished or could not be checked. */
  incomplete: 3,
  unreachable: 4,
} as const;

export type Verdict = keyof typeof exitCodes;

/** The cluster could not be asked. */
export class Unreachable extends Failure {}

/** The command was told to stop, and has cleaned up. */
export class Interrupted extends Failure {}
