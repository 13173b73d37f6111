import { homedir } from "node:os";
import { join, resolve } from "node:path";

export const checkout = resolve(__dirname, "../..");

/** Everything the lab downloads or builds. It survives `down`. */
export const cache = resolve(
  process.env.WEFT_LAB_CACHE ?? join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "weft-lab"),
);

/** Everything that belongs to the running cluster. `down` removes it. */
export const state = join(cache, "running");

/** `$HOME` under `lab exec`, so the kubeconfig and the SSH files are where a user would have them. */
export const home = join(state, "home");

export const logFile = join(cache, "lab.log");
