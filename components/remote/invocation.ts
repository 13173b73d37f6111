import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { quote } from "shlex";
import { withoutComments } from "../../cluster/scripts";

export interface HostScript {
  /** A bash script. */
  readonly file: string;
  /** Visible to every user of the host, and in errors. */
  readonly args: readonly string[];
  /** What the script reads from standard input. Secrets go here. */
  readonly input: string;
  readonly timeoutSeconds: number;
}

/** The script travels on standard input, ahead of its own input, because a failed Command prints its whole command line. */
const loader = 'IFS= read -r -d "" script && eval "$script"';

/** Long enough for a script to undo its work after it is told to stop. */
const graceSeconds = 30;

/** What to send over SSH to run a script as root. The provider would let it run for ever. */
export function invocation(
  { file, args, input, timeoutSeconds }: HostScript,
  user: string,
): { command: string; stdin: string } {
  const words = [
    ...(user === "root" ? [] : ["sudo", "-n"]),
    ...["timeout", "-k", String(graceSeconds), String(timeoutSeconds)],
    ...["bash", "-c", loader, basename(file), ...args],
  ];
  return { command: words.map(quote).join(" "), stdin: `${withoutComments(readFileSync(file, "utf8"))}\0${input}` };
}
