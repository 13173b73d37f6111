import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cache } from "../paths";
import { run } from "../process";
import { step } from "../progress";

export interface Artifact {
  directory: string;
  isBuilt(): boolean;
  /** Builds it unless the cache holds it whole, and returns its directory. */
  ensure(): Promise<string>;
}

interface Recipe {
  name: string;
  title: string;
  /** Whatever should cause a rebuild when it changes. */
  inputs: unknown;
  needs?: Artifact[];
  build(directory: string): Promise<void>;
}

/** A cached build product. It is marked complete last, so an interrupted build is redone and the others are kept. */
export function artifact(recipe: Recipe): Artifact {
  const needs = recipe.needs ?? [];
  const key = createHash("sha256").update(JSON.stringify([recipe.inputs, needs.map((need) => need.directory)]));
  const directory = join(cache, "built", `${recipe.name}-${key.digest("hex").slice(0, 8)}`);
  const mark = `${directory}.complete`;

  const isBuilt = () => existsSync(mark) && existsSync(directory);

  async function build() {
    if (isBuilt()) return directory;
    await Promise.all(needs.map((need) => need.ensure()));
    await run(["rm", "-rf", "--one-file-system", directory]);
    mkdirSync(join(cache, "built"), { recursive: true });
    await step(recipe.title, () => recipe.build(directory));
    writeFileSync(mark, "");
    return directory;
  }

  let building: Promise<string> | undefined;
  return { directory, isBuilt, ensure: () => (building ??= build()) };
}

/** An artifact for each version. Asking twice gives the same one, so it is not built twice at once. */
export function perVersion(make: (version: string) => Artifact) {
  const made = new Map<string, Artifact>();
  return (version: string) => {
    const result = made.get(version) ?? make(version);
    made.set(version, result);
    return result;
  };
}

/** A folder's files as an artifact's input, the same in every checkout. */
export function contentsOf(folder: string): [string, string][] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name))
    .sort()
    .map((file) => [file.slice(folder.length), readFileSync(file, "utf8")]);
}

/** A file of this folder as an input, for artifacts that are quick enough to rebuild on any edit. */
export const recipeFile = (name: string) => readFileSync(join(__dirname, name), "utf8");
