// `npm run docs`: writes the settings reference, the JSON Schema of a stack file, and the benchmark's chart.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generatedFiles } from "./files";
import { Library } from "./library";
import { root } from "./markdown";

void generatedFiles(new Library()).then((files) => {
  for (const [name, text] of files) writeFileSync(join(root, name), text);
  console.log(`Wrote ${[...files.keys()].join(", ")}.`);
});
