import { readFileSync } from "node:fs";
import type { V1Container, V1Volume } from "@kubernetes/client-node";
import { inlineScript, literal } from "../scripts";

/** Work on a node itself, done by a privileged pod on the host's network, which runs while the pod network is down. */
export interface Job {
  /** Completes "could not …" in an error message. */
  readonly purpose: string;
  /** The containers run in parallel, and all but a toolbox must succeed. */
  readonly containers: readonly V1Container[];

  readonly volumes?: readonly V1Volume[];
  /** The job's output is its first container's log, since a termination message holds only 4 kB. */
  readonly answersInLog?: boolean;
}

export const scriptContainer = "script";
/** A container whose programs the job's others use. It needs only to start, and ends with the pod. */
export const toolboxContainer = "toolbox";

/** A container that runs a script with the host's own shell, programs and files. `image` is a busybox. */
export function hostScript(
  image: string,
  file: string,
  args: readonly string[],
  { variables, answersInLog }: { variables?: Readonly<Record<string, string>>; answersInLog?: boolean } = {},
): V1Container {
  const output = answersInLog ? "2>/dev/termination-log" : ">/dev/termination-log 2>&1";
  const enterHost = ["sh", "-c", `nsenter -t 1 -m -- "$@" ${output}`, "enter-host"].map(literal);
  const command = [...enterHost, ...inlineScript("weft", readFileSync(file, "utf8"), args)];
  const env = variables && Object.entries(variables).map(([name, value]) => ({ name, value: literal(value) }));
  return { name: scriptContainer, image, command, ...(env && { env }) };
}
