// Who has had the machine's cores, from the kernel's own counts.
import { readFileSync } from "node:fs";
import { cpus } from "node:os";

/** Seconds of one core. */
export interface CoreTime {
  /** The contender's own processes on this machine, such as Pulumi with its plugins and steps. */
  tool: number;
  /** Everything else, which on a quiet machine is the lab's nodes. */
  cluster: number;
  idle: number;
}

const ticksPerSecond = 100;

function soFar(): CoreTime {
  // After the name come the state and twelve more fields, and then the user and system time of children that have ended.
  const [user, system] = readFileSync("/proc/self/stat", "utf8").split(") ")[1]!.split(" ").slice(13, 15).map(Number);
  const tool = (user! + system!) / ticksPerSecond;
  const sum = (...kinds: ("user" | "nice" | "sys" | "irq" | "idle")[]) =>
    cpus().reduce((total, { times }) => kinds.reduce((ms, kind) => ms + times[kind], total), 0) / 1000;
  return { tool, cluster: sum("user", "nice", "sys", "irq") - tool, idle: sum("idle") };
}

/** Returns a function that says how the cores have been spent since this call. */
export function countCoreTime(): () => CoreTime {
  const before = soFar();
  return () => {
    const now = soFar();
    return { tool: now.tool - before.tool, cluster: now.cluster - before.cluster, idle: now.idle - before.idle };
  };
}
