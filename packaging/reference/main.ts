// `npm run docs`: writes the settings reference and the JSON Schema of a stack file.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { generatedFiles } from "./files";
import { Library } from "./library";
import { root } from "./markdown";

void generatedFiles(new Library()).then((files) => {
  for (const [name, text] of files) writeFileSync(join(root, name), text);
  console.log(`Wrote ${[...files.keys()].join(" and ")}.`);
});
