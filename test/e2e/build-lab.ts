import { spawnSync } from "node:child_process";

/** Fills the lab's cache first, so that a cold one shows its progress and counts against no test's time. */
export function setup() {
  const { status } = spawnSync("npm", ["run", "--silent", "lab", "--", "build"], { stdio: "inherit" });
  if (status !== 0) throw new Error("The lab could not be built.");
}
