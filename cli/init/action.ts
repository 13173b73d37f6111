import { spawnSync } from "node:child_process";
import { appendFileSync, cpSync, existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { name as packageName, version } from "#package";
import { Failure, messageOf } from "../../cluster/failure";
import { listOf } from "../../cluster/wording";
import { conclude } from "../action";
import { Unreachable, type Verdict } from "../exit";
import { importAsAsked, type ImportOptions, printNotes } from "../import/action";
import type { Note } from "../import/draft";
import { type Imported, newStack } from "../import/run";
import { stackFile } from "../import/stack-file";
import { printJson } from "../terminal";
import { filesOf, packageRoot, type Project } from "./project";

export interface InitOptions extends ImportOptions, Pick<Project, "pipeline"> {
  readonly stack: string;
  readonly plugin?: string;
  readonly package?: string;
  readonly install: boolean;
}

const tarball = `${packageName}-${version}.tgz`;
const vendored = `vendor/${tarball}`;

async function settingsFor(inventory: string | undefined, options: InitOptions): Promise<Imported> {
  const { plugin } = options;
  if (plugin !== undefined && inventory !== undefined) throw new Failure("Give an inventory or --plugin, not both.");
  if (plugin !== undefined) return newStack(plugin, options);
  return importAsAsked(inventory, options).catch((error: unknown) => {
    if (!(error instanceof Unreachable)) throw error;
    throw new Unreachable(`${error.message}\nFor a cluster that has no network yet, give --plugin.`);
  });
}

/** npm's output goes to standard error, which leaves standard output to --json. */
function npm(...args: string[]): boolean {
  return spawnSync("npm", args, { stdio: ["ignore", 2, 2] }).status === 0;
}

/** The package is in no registry, so the project keeps its own copy, which a pipeline then has too. */
function vendor(): void {
  const scratch = mkdtempSync(join(tmpdir(), "weft-init-"));
  try {
    if (!npm("pack", packageRoot, "--silent", "--ignore-scripts=false", "--pack-destination", scratch)) {
      throw new Failure(`\`npm pack ${packageRoot}\` has failed. Give --package with a git URL or a file.`);
    }
    cpSync(join(scratch, tarball), vendored);
  } finally {
    rmSync(scratch, { recursive: true });
  }
}

function write(files: Readonly<Record<string, string>>): void {
  try {
    for (const [file, text] of Object.entries(files)) {
      mkdirSync(dirname(file), { recursive: true });
      writeFileSync(file, text, { flag: "wx" });
    }
    appendFileSync(".gitignore", `${existsSync(".gitignore") ? "\n" : ""}node_modules/\n`);
  } catch (error) {
    throw new Failure(`The project cannot be written: ${messageOf(error)}`);
  }
}

function nextSteps({ stack, pipeline }: InitOptions, files: readonly string[]): string {
  const setUp = pipeline
    ? `The pipeline needs its secrets: see node_modules/${packageName}/docs/guides/pipelines.md.\n`
    : "";
  return `\nWrote ${files.join(", ")}.\n${setUp}Read Pulumi.${stack}.yaml. Then:\n  pulumi stack init ${stack}\n  pulumi up\n`;
}

async function init(inventory: string | undefined, options: InitOptions): Promise<Verdict> {
  const project = { ...options, folder: process.cwd() };
  const dependency = options.package ?? `file:${vendored}`;
  const written = [...Object.keys(filesOf(project, {}, dependency)), ...(options.package ? [] : [vendored])];
  const taken = [...written, "Pulumi.yml", "Pulumi.json"].filter((file) => existsSync(file));
  if (taken.length > 0) {
    throw new Failure(
      `This folder has ${listOf(taken)}. Use an empty one, or add a stack with \`weft import --stack\`.`,
    );
  }
  stackFile(".", options.stack);
  const imported = await settingsFor(inventory, options);
  if (!options.package) vendor();
  write(filesOf(project, imported.stack, dependency));

  const isInstalled = !options.install || npm("install", "--no-audit", "--no-fund", "--prefer-offline");
  const uninstalled: Note = { level: "lost", text: "`npm install` has failed. Fix the cause, and run it again." };
  const notes = [...imported.notes, ...(isInstalled ? [] : [uninstalled])];
  const verdict = isInstalled ? imported.verdict : "incomplete";
  if (options.json) printJson({ verdict, files: written, notes });
  else {
    printNotes(notes);
    process.stderr.write(nextSteps(options, written));
  }
  return verdict;
}

export function act(inventory: string | undefined, options: InitOptions): Promise<void> {
  return conclude(options, () => init(inventory, options));
}
