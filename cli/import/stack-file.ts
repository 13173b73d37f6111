import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Document, isScalar, visit } from "yaml";
import { Failure, messageOf } from "../../cluster/failure";
import type { Json } from "../../cluster/json";

const order = ["cluster", "network", "kubeProxy", "etcd", "images", "hosts", "ssh", "join"];

export function fileContents(settings: Json): Json {
  const sections = [...new Set([...order, ...Object.keys(settings)])].filter((name) => name in settings);
  return { config: Object.fromEntries(sections.map((name) => [`weft:${name}`, settings[name]])) };
}

/** Text is quoted wherever YAML 1.1 or 1.2 would read it as something else. */
export function render(contents: Json): string {
  const document = new Document(contents, { compat: "yaml-1.1", aliasDuplicateObjects: false });
  visit(document, {
    Seq(_key, list) {
      list.flow = list.items.length <= 3 && list.items.every(isScalar);
    },
  });
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}

function taken(file: string): Failure {
  return new Failure(
    `${file} exists, and is left as it is. Choose another name, or leave --stack out to print the stack.`,
  );
}

/** Refuses a name that Pulumi would, or that has a file already. */
export function stackFile(folder: string, name: string): string {
  if (!/^\w[\w.-]{0,99}$/.test(name)) {
    throw new Failure(
      "A stack's name has up to 100 letters, digits, hyphens, underscores and dots. Write it like prod.",
    );
  }
  const fileWith = (extension: string): string => join(folder, `Pulumi.${name}.${extension}`);
  const existing = ["yaml", "yml", "json"].map(fileWith).find((file) => existsSync(file));
  if (existing) throw taken(existing);
  return fileWith("yaml");
}

export function writeStack(file: string, contents: Json): void {
  try {
    writeFileSync(file, render(contents), { flag: "wx" });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "EEXIST") throw taken(file);
    throw new Failure(`${file} cannot be written: ${messageOf(error)}`);
  }
}
