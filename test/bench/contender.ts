import type { Job } from "./ratios";

/** Only the work that is handed to this counts. */
export type Timer = <T>(job: Job, work: () => Promise<T>) => Promise<T>;

/** Does the jobs that it can, on a new lab whose workers have not joined. */
export type Entrant = (time: Timer) => Promise<void>;
