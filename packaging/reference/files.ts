import { join } from "node:path";
import { format, resolveConfig } from "prettier";
import { chartOf } from "./chart";
import { jsonSchema } from "./json-schema";
import type { Library } from "./library";
import { readPage, root } from "./markdown";
import { reference } from "./page";

const page = "docs/reference/settings.md";
const benchmark = "docs/reference/performance";
const generated = /(?<=<!-- `npm run docs` writes .*? -->).*(?=<!-- End of what it writes. -->)/s;

/** What each generated file should hold, by its path from the project's root. */
export async function generatedFiles(library: Library): Promise<Map<string, string>> {
  const current = readPage(page);
  if (!generated.test(current)) throw new Error(`${page} has lost the two comments between which the reference goes.`);
  const files = new Map([
    [page, current.replace(generated, () => `\n\n${reference(library)}\n\n`)],
    ["stack.schema.json", JSON.stringify(jsonSchema(library.keysOf("ClusterNetworkArgs")))],
  ]);
  for (const [name, text] of files) {
    const filepath = join(root, name);
    files.set(name, await format(text, { ...(await resolveConfig(filepath)), filepath }));
  }
  return files.set(`${benchmark}.svg`, chartOf(readPage(`${benchmark}.md`)));
}
