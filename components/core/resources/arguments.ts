// Waits for the Outputs among a component's arguments, so that the schema and the plans see only plain values, and keeps
// the arguments out of state.
import * as pulumi from "@pulumi/pulumi";
import { listOf } from "../../../cluster/wording";
import { credentialAt, unknownCredential } from "../config/credentials";
import { type Diagnostics, type Problem, settingPath } from "../config/diagnostics";
import { limits } from "../config/limits";
import { isBlank } from "../config/section";
import { valueIfKnown } from "./engine";

type Path = readonly PropertyKey[];

interface Resolved {
  readonly path: Path;
  readonly given: unknown;
  readonly value?: unknown;
  readonly isUnknown?: true;
  readonly problem?: Problem;
}

interface ResolvedArguments {
  readonly plain: unknown;
  readonly problems: readonly Problem[];
  /** Where `plain` has a stand-in for what the preview does not know. */
  readonly unknown: readonly Path[];
  /** Set if the kubeconfig was given as an Output. */
  readonly kubeconfig: pulumi.Output<unknown> | undefined;
}

/** A copy, with `replace` applied to each Output and Promise. */
function mapOutputs(value: unknown, replace: (given: unknown, path: Path) => unknown, path: Path = []): unknown {
  if (typeof value !== "object" || value === null) return value;
  if (pulumi.Output.isInstance(value) || value instanceof Promise) return replace(value, path);
  // The parser refuses what lies deeper.
  if (path.length >= limits.settingsDepth) return value;
  if (Array.isArray(value)) return value.map((item, index) => mapOutputs(item, replace, [...path, index]));
  if (Object.getPrototypeOf(value) !== Object.prototype) return value;
  const entries = Object.entries(value).map(([key, item]) => [key, mapOutputs(item, replace, [...path, key])]);
  return Object.fromEntries(entries);
}

async function awaitCredential(given: unknown, path: Path): Promise<Resolved> {
  const refused = (reason: string, remedy: string): Resolved => ({
    path,
    given,
    problem: { path: settingPath(...path), reason, remedy },
  });
  const kind = credentialAt(path);
  if (!kind) {
    return refused(
      "It is an Output or a Promise, and Weft needs it to plan which resources exist.",
      "Give a plain value. Only a single credential or a host's address may be an Output, such as cluster.kubeconfig.",
    );
  }
  const known = await valueIfKnown(pulumi.output(given));
  if (!known) {
    return pulumi.runtime.isDryRun()
      ? { path, given, value: kind.standIn ? kind.standIn() : unknownCredential, isUnknown: true }
      : refused("The Output has no value in this run.", "Let the resource that it comes from be created first.");
  }
  // A blank would count as unset, and the run would go to the default cluster, or use the default key.
  if (isBlank(known.value)) return refused("The Output is empty.", "Check where it comes from, or leave it out.");
  if (kind.isPem && !String(known.value).includes("-----BEGIN")) {
    return refused("The Output does not hold PEM text.", "Give the text. A path must be a plain value.");
  }
  return { path, given, value: known.value };
}

export async function awaitArguments(args: unknown): Promise<ResolvedArguments> {
  const waits: Promise<Resolved>[] = [];
  mapOutputs(args, (given, path) => waits.push(awaitCredential(given, path)));
  const all = await Promise.all(waits);
  // One Output may stand in several places, each with a stand-in of its own.
  const values = new Map(all.map(({ path, value }) => [settingPath(...path), value]));
  const kubeconfig = all.find(({ path }) => path.join(".") === "cluster.kubeconfig");
  return {
    plain: all.length > 0 ? mapOutputs(args, (_given, path) => values.get(settingPath(...path))) : args,
    problems: all.flatMap(({ problem }) => problem ?? []),
    unknown: all.filter(({ isUnknown }) => isUnknown).map(({ path }) => path),
    kubeconfig: kubeconfig && pulumi.output(kubeconfig.given),
  };
}

export function skipUnknown({ unknown }: ResolvedArguments, diagnostics: Diagnostics): void {
  for (const check of new Set(unknown.flatMap((path) => credentialAt(path)?.check ?? []))) {
    const paths = unknown.filter((path) => credentialAt(path)?.check === check).map((path) => settingPath(...path));
    diagnostics.skip(check, `this preview does not know ${listOf(paths)}`);
  }
}

/**
 * Carries a component's arguments to `initialize()`. Newer engines save a component's arguments in state and show
 * them in diffs; these may hold a key, and a private field is invisible to the SDK.
 */
export class Unrecorded<T> {
  readonly #value: T;

  constructor(value: T) {
    this.#value = value;
  }

  get value(): T {
    return this.#value;
  }
}
