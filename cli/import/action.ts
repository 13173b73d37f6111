import { existsSync, fstatSync } from "node:fs";
import type { Access } from "../../cluster/api/kubeconfig";
import { Failure } from "../../cluster/failure";
import { conclude, connect } from "../action";
import type { CommonOptions } from "../command";
import type { Verdict } from "../exit";
import { type Paint, paintFor, printJson } from "../terminal";
import type { Note } from "./draft";
import { readLive } from "./live";
import { type Imported, importStack } from "./run";
import { render, stackFile, writeStack } from "./stack-file";

export interface ImportOptions extends CommonOptions, Access {
  readonly stack?: string;
  readonly helmRelease?: string;
}

const colours = { lost: "red", warning: "yellow", info: "dim" } as const;

function describe({ level, where, text }: Note, paint: Paint): string {
  // A file's own text must not steer the terminal.
  const line = `${where ? `${where}: ` : ""}${text}`.replace(/[^\P{Cc}\n]/gu, "?");
  return `${paint(colours[level], `${level}:`)} ${line.replaceAll("\n", "\n    ")}\n`;
}

export function printNotes(notes: readonly Note[]): void {
  const paint = paintFor(process.stderr);
  process.stderr.write(notes.map((note) => describe(note, paint)).join(""));
}

function nextSteps(file: string, name: string): string {
  const place = existsSync("Pulumi.yaml") ? "" : "Move it to your project, beside Pulumi.yaml. ";
  return `\nWrote ${file}. ${place}Next:\n  pulumi stack init ${name}\n  pulumi preview\n  pulumi up\n`;
}

export function importAsAsked(
  inventory: string | undefined,
  { kubeconfig, context, helmRelease }: ImportOptions,
): Promise<Imported> {
  // Reading it unasked would hang where a CI runner leaves a pipe open.
  if (inventory === undefined && fstatSync(0).isFIFO()) {
    const text = "Standard input is not read, but only the cluster. For a piped inventory, run `weft import -`.";
    printNotes([{ level: "warning", text }]);
  }
  if (helmRelease !== undefined && inventory !== undefined && (kubeconfig ?? context) === undefined) {
    throw new Failure("--helm-release names a release in the cluster. Add --kubeconfig or --context.");
  }
  return importStack(inventory, { kubeconfig, context }, async (access) =>
    readLive(await connect(access), helmRelease),
  );
}

async function run(inventory: string | undefined, options: ImportOptions): Promise<Verdict> {
  const { stack: name, json } = options;
  const file = name === undefined ? undefined : stackFile(".", name);
  const imported = await importAsAsked(inventory, options);
  if (file) writeStack(file, imported.stack);
  if (json) printJson({ ...imported, file });
  else {
    if (!file) process.stdout.write(render(imported.stack));
    printNotes(imported.notes);
    if (file && name) process.stderr.write(nextSteps(file, name));
  }
  return imported.verdict;
}

export function act(inventory: string | undefined, options: ImportOptions): Promise<void> {
  return conclude(options, () => run(inventory, options));
}
