// How much Weft takes on. docs/reference/runs.md#limits gives the reasons.
import { kibibytes } from "../../../cluster/wording";
import { type Problem, settingPath } from "./diagnostics";

const mebibyte = 1024 * 1024;

export const limits = {
  /** The most that Kubernetes supports. */
  nodes: 5000,
  hosts: 5000,
  /** With the files that they name, this keeps every step's input far below the 400 MiB of a message to Pulumi. */
  settingsBytes: 4 * mebibyte,
  /** The nesting of maps and lists. */
  settingsDepth: 32,
  manifestBytes: 16 * mebibyte,
  /** The API server's limit. */
  configMapBytes: mebibyte,
  /** Linux's limit for the one environment variable in which Pulumi hands a stack's config to the program. */
  stackConfigBytes: 128 * 1024,
} as const;

export function jsonBytes(value: unknown): number {
  return Buffer.byteLength(JSON.stringify(value));
}

function pathTooDeep(value: unknown, path: readonly string[]): readonly string[] | undefined {
  if (typeof value !== "object" || value === null) return undefined;
  if (path.length >= limits.settingsDepth) return path;
  for (const [key, item] of Object.entries(value)) {
    const found = pathTooDeep(item, [...path, key]);
    if (found) return found;
  }
  return undefined;
}

/** Comes before the schema, which would run out of stack. */
export function overnestedSettings(args: unknown): Problem | undefined {
  const path = pathTooDeep(args, []);
  return (
    path && {
      path: settingPath(...path.slice(0, 2)),
      reason: `It is nested more than ${limits.settingsDepth} levels deep.`,
      remedy: "No setting needs that. Look for a map that holds itself, or for what generated it.",
    }
  );
}

/** @param args Settings that the schema has accepted. */
export function oversizeSettings(args: unknown): Problem | undefined {
  const bytes = jsonBytes(args);
  if (bytes <= limits.settingsBytes) return undefined;
  return {
    path: settingPath(),
    reason: `The settings are ${kibibytes(bytes)} as JSON, and Weft takes at most ${kibibytes(limits.settingsBytes)}.`,
    remedy: "Give keys as paths, set what hosts share once in `ssh` and `join`, and leave out hosts that have joined.",
  };
}

/** Beyond the limit the program is never started, so all that it can do is to warn on the way there. */
export function crowdedStack(config: Readonly<Record<string, string>>): string | undefined {
  const bytes = jsonBytes(config);
  if (bytes < limits.stackConfigBytes * 0.75) return undefined;
  return (
    `The stack's config is ${kibibytes(bytes)} as JSON. From ${kibibytes(limits.stackConfigBytes)} on, Pulumi on ` +
    'Linux fails with "argument list too long". Leave out hosts that have joined, or pass them to ClusterNetwork in code.'
  );
}
