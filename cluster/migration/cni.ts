// Where the two plugins keep their CNI configurations on a node, and the jobs that choose between them.
import { join } from "node:path";
import { cniConfDir, hostStore } from "../names";
import { hostScript, type Job } from "../state/job";
import type { Sides } from "../state/migration";

/** Where the new plugin writes its CNI configuration, so that no runtime uses it unasked. */
export function stagedDir(plugin: string): string {
  return `${hostStore}/cni/${plugin}`;
}

/** All that switch-cni.sh and the staged plugin leave on a node. */
export function stagedPaths(plugin: string): string[] {
  return [`${cniConfDir}/00-0-weft-migration.conflist`, stagedDir(plugin), `${stagedDir(plugin)}.closed`];
}

const purposes = {
  check: "check the node for a migration",
  show: "read the CNI configuration",
  close: "close the node to new pods",
  open: "switch the CNI configuration",
  finish: "put the CNI configuration in its usual place",
} as const;

export function cniJob(verb: keyof typeof purposes, image: string, { to }: Sides, side?: keyof Sides): Job {
  const args = [cniConfDir, stagedDir(to.plugin), verb, ...(side ? [side] : [])];
  return { purpose: purposes[verb], containers: [hostScript(image, join(__dirname, "switch-cni.sh"), args)] };
}
