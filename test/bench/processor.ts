// Who has had the machine's cores, from the kernel's own counts.
import { existsSync, readFileSync } from "node:fs";
import { cpus } from "node:os";
import { nodesOf, runningShape } from "../lab/topology";

/** Seconds of one core. */
export interface CoreTime {
  /** Everything outside the nodes, which on a quiet machine is the contender: Pulumi with its plugins and steps, say. */
  tool: number;
  cluster: number;
  idle: number;
}

const root = "/sys/fs/cgroup";

/** What a control group has used, under cgroup v1 or v2. */
function secondsOf(group: string): number {
  if (existsSync(`${root}/cpuacct`)) {
    return Number(readFileSync(`${root}/cpuacct/${group}/cpuacct.usage`, "utf8")) / 1e9;
  }
  return Number(/usage_usec (\d+)/.exec(readFileSync(`${root}/${group}/cpu.stat`, "utf8"))?.[1]) / 1e6;
}

function soFar(): CoreTime {
  const cluster = nodesOf(runningShape()!).reduce((total, { namespace }) => total + secondsOf(namespace), 0);
  const idle = cpus().reduce((total, { times }) => total + times.idle, 0) / 1000;
  return { tool: secondsOf("") - cluster, cluster, idle };
}

/** Returns a function that says how the cores have been spent since this call. */
export function countCoreTime(): () => CoreTime {
  const before = soFar();
  return () => {
    const now = soFar();
    return { tool: now.tool - before.tool, cluster: now.cluster - before.cluster, idle: now.idle - before.idle };
  };
}
