import { extname, join } from "node:path";
import { Failure } from "../../../cluster/failure";
import { isMap } from "../../../cluster/json";
import type { Note } from "../draft";
import { parseDocument } from "../files/document";
import { isVault, namesIn, readText, statusOf } from "../files/text";
import { listingCommand } from "../kubespray/listing";
import type { Inventory, Variables } from "./inventory";

/** For each name, only the first that exists is read. */
const extensions = ["", ".yml", ".yaml", ".json"];

function miscasedExtension(where: string): Note[] {
  const text = "Not read, by Ansible either: its extension must be in lower case.";
  return /\.(ya?ml|json)$/i.test(where) && /[A-Z]/.test(extname(where)) ? [{ level: "warning", where, text }] : [];
}

function filesAt(path: string, notes: Note[]): string[] {
  const status = statusOf(path);
  if (!status?.isDirectory()) return status?.isFile() ? [path] : [];
  return namesIn(path).flatMap((name) => {
    const inner = join(path, name);
    const isRead = statusOf(inner)?.isDirectory() ? extname(name) === "" : extensions.includes(extname(name));
    notes.push(...miscasedExtension(inner));
    return isRead ? filesAt(inner, notes) : [];
  });
}

function readInto(variables: Variables, path: string): Note[] {
  const file = readText(path);
  if (isVault(file)) {
    const remedy = `If it has network settings, run ${listingCommand()}.`;
    return [{ level: "lost", where: `${path}:1`, text: "Encrypted, and not read.", remedy, about: ["network"] }];
  }
  const document = parseDocument(file);
  if (document.value !== null && !isMap(document.value)) {
    throw new Failure(`${path}:1: This must be a map of variables, written like "name: value".`);
  }
  for (const variable of document.parts()) variables.set(variable.key, variable);
  return [];
}

function readFolder(folder: string, members: ReadonlyMap<string, { readonly fromVarsFiles: Variables }>): Note[] {
  const present = new Set(statusOf(folder)?.isDirectory() ? namesIn(folder) : []);
  return [...members].flatMap(([name, { fromVarsFiles }]) => {
    const [first, ...shadowed] = extensions.map((extension) => name + extension).filter((each) => present.has(each));
    const notes = shadowed.map((each): Note => {
      const text = `Not read, by Ansible either: ${first ?? ""} beside it comes first.`;
      return { level: "warning", where: join(folder, each), text };
    });
    return first
      ? [...filesAt(join(folder, first), notes).flatMap((path) => readInto(fromVarsFiles, path)), ...notes]
      : [];
  });
}

/** Finds files that Ansible skips for their spelling, such as `k8s-cluster` for the group `k8s_cluster`. */
function misspelt(folder: string, kind: "group" | "host", members: ReadonlyMap<string, unknown>): Note[] {
  const plain = (name: string): string => name.toLowerCase().replaceAll("-", "_");
  const spellings = new Map([...members.keys()].map((name) => [plain(name), name]));
  return (statusOf(folder)?.isDirectory() ? namesIn(folder) : []).flatMap((file) => {
    const name = file.replace(/\.(ya?ml|json)$/, "");
    const meant = spellings.get(plain(name));
    const text = `Not read, by Ansible either: the inventory's ${kind} is ${meant ?? ""}.`;
    return meant && !members.has(name)
      ? { level: "warning", where: join(folder, file), text }
      : miscasedExtension(join(folder, file));
  });
}

/** Reads the `group_vars` and `host_vars` of this folder into the inventory. */
export function readVarsFiles(inventory: Inventory, folder: string): Note[] {
  return [
    ...readFolder(join(folder, "group_vars"), inventory.groups),
    ...misspelt(join(folder, "group_vars"), "group", inventory.groups),
    ...readFolder(join(folder, "host_vars"), inventory.hosts),
    ...misspelt(join(folder, "host_vars"), "host", inventory.hosts),
  ];
}
