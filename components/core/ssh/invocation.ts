import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { quote } from "shlex";
import { withoutComments } from "../../../cluster/scripts";
import type { Login } from "./logins";

export interface HostScript {
  /** A bash script. The files beside it that it names with `source` travel with it. */
  readonly file: string;
  /** Visible to every user of the host, and in errors. */
  readonly args: readonly string[];
  /** What the script reads from standard input. Secrets go here. */
  readonly input: string;
  readonly timeoutSeconds: number;
}

/**
 * The script travels on standard input, ahead of its own input, because a failed Command prints its whole command line.
 * What comes before it is dropped: that holds the password, if sudo has not asked for it. The script is compressed,
 * because state keeps two copies for every host that has joined, and the engine handles them in every run.
 */
const loader =
  'read -r -d "" && read -r -d "" script && script=$(printf %s "$script" | base64 -d | gzip -d) && eval "$script"';

/** A wrong password is tried once. Given the whole input, sudo would try line after line, and lock the account. */
const sudoWithPassword =
  'IFS= read -r password; printf "%s\\n" "$password" | sudo -Skp "" true && ' +
  '{ printf "%s\\n" "$password"; cat; } | sudo -Skp "" "$@"';

/** Passes sudo's errors, in English, through the sed program that is the input's first line. */
function advising(sudo: string): string {
  const filtered = `{ ${sudo}; } 2>&1 >&3 3>&- | sed "$advice" >&2`;
  return `IFS= read -r advice; export LANGUAGE=C; exec 3>&1; ${filtered}; exit "\${PIPESTATUS[0]}"`;
}

/** A sed program that adds a remedy to sudo's refusals. In the command line, every failed Command would print it. */
function adviceOnSudo(user: string): string {
  const remedies = {
    "must have a tty to run sudo": `Weft has no terminal. Add this line to the sudoers there: Defaults:${user} !requiretty`,
    "a password is required": "Set weft:ssh.sudoPassword as a secret.",
  };
  return Object.entries(remedies)
    .map(([refusal, remedy]) => `s/^sudo: .*${refusal}/&. ${remedy.replace(/[\\/&]/g, "\\$&")}/`)
    .join(";");
}

/** Long enough for a script to undo its work after it is told to stop. */
const graceSeconds = 30;

export type Arguments = Readonly<Record<string, string | number | boolean | undefined | readonly string[]>>;

/** The `NAME=VALUE` words that arguments.sh reads. */
export function words(args: Arguments): string[] {
  return Object.entries(args).flatMap(([name, value]) =>
    value ? [value].flat().map((item) => `${name}=${item}`) : [],
  );
}

function within(seconds: number): string[] {
  return ["timeout", "-k", String(graceSeconds), String(seconds)];
}

function readScript(file: string): string {
  return withoutComments(readFileSync(file, "utf8")).replace(/^source (\S+)$/gm, (_, name: string) =>
    readScript(join(dirname(file), name)),
  );
}

/**
 * What to send over SSH to run a script as root. The provider would let it run for ever.
 * @param run A random line, which makes Pulumi run the script again even if nothing else has changed.
 */
export function invocation(
  { file, args, input, timeoutSeconds }: HostScript,
  { user, sudoPassword }: Pick<Login, "user" | "sudoPassword">,
  run: string = randomUUID(),
): { command: string; stdin: string } {
  const isRoot = user === "root";
  const sudo = ["bash", "-c", advising(sudoPassword === undefined ? 'sudo -n "$@"' : sudoWithPassword), "sudo"];
  const line = [
    // sudo may hang as well, on a directory server.
    ...(isRoot ? [] : [...within(timeoutSeconds + 2 * graceSeconds), ...sudo]),
    ...within(timeoutSeconds),
    ...["bash", "-c", loader, basename(file), ...args],
  ];
  const preamble = [...(isRoot ? [] : [adviceOnSudo(user), sudoPassword ?? ""]), run].join("\n");
  const script = gzipSync(readScript(file), { level: 9 }).toString("base64");
  return { command: line.map(quote).join(" "), stdin: [preamble, script, input].join("\0") };
}

export interface HostWork<LoginType = Login> {
  readonly login: LoginType;
  readonly script: HostScript;
}
