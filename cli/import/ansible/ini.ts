// No message here quotes a line, which may hold a password.
import { split } from "shlex";
import { Failure } from "../../../cluster/failure";
import { Entry } from "../files/entry";
import { megabyte, type TextFile, tooLarge } from "../files/text";
import { addHosts } from "./host-pattern";
import { type Group, Inventory } from "./inventory";
import { literal } from "./literal";

const maxBytes = 2 * megabyte;
const maxLineLength = 20_000;

/** On a host's line, as for Ansible, `#` starts a comment even inside a word. */
const hostComment = /"(?:[^"\\]|\\.)*"|'[^']*'|\\.|(#|(?<=\s);)/g;
/** Ansible would make a trailing comment part of an unquoted value, which nobody means. */
const trailingComment = /"(?:[^"\\]|\\.)*"|'[^']*'|((?<=\s)[#;])/g;
/** A no-break space outside quotes separates a host's variables, as a space does. */
const noBreakSpace = /("(?:[^"\\]|\\.)*"|'[^']*'|\\.)|\u00a0/g;

function without(comment: RegExp, line: string): string {
  const start = [...line.matchAll(comment)].find(([, mark]) => mark)?.index;
  return line.slice(0, start).trim();
}

function variable(assignment: string, { file, line, where }: Entry): Entry {
  const equals = assignment.indexOf("=");
  if (equals < 1) throw new Failure(`${where}: A variable must be written name=value, with quotes around any spaces.`);
  return new Entry(literal(assignment.slice(equals + 1).trim()), file, line, assignment.slice(0, equals).trim());
}

function wordsOf(text: string, where: string): string[] {
  try {
    return split(without(hostComment, text).replace(noBreakSpace, (_, quoted?: string) => quoted ?? " "));
  } catch {
    throw new Failure(`${where}: A quote on this line is not closed.`);
  }
}

type LineReader = (text: string, place: Entry, group: Group, inventory: Inventory) => void;

const readHost: LineReader = (text, place, group, inventory) => {
  const [pattern = "", ...assignments] = wordsOf(text, place.where);
  if (pattern.includes("=")) {
    throw new Failure(`${place.where}: A host's name must come first. A group's variables go under [GROUP:vars].`);
  }
  const variables = assignments.map((assignment) => variable(assignment, place));
  addHosts(inventory, group.name, new Entry(null, place.file, place.line, pattern), variables);
};

const readVariable: LineReader = (text, place, group, inventory) =>
  inventory.setGroupVariable(group, variable(without(trailingComment, text), place));

const readChild: LineReader = (text, { where }, group, inventory) => {
  const name = without(trailingComment, text);
  if (!/^[^:\]\s=]+$/.test(name)) throw new Failure(`${where}: Each line under [${group.name}:children] is one group.`);
  inventory.group(name, where).parents.add(group.name);
};

export function readIni({ name: file, text }: TextFile): Inventory {
  if (text.length > maxBytes) throw tooLarge(file, maxBytes);
  const inventory = new Inventory();
  let group = inventory.group("ungrouped", "");
  let read = readHost;
  for (const [index, untrimmed] of text.split("\n").entries()) {
    const line = untrimmed.trim();
    if (/^($|[#;])/.test(line)) continue;
    const place = new Entry(null, file, index + 1);
    if (line.length > maxLineLength) throw new Failure(`${place.where}: This line is too long for an inventory.`);
    const [, name, kind] = /^\[([^:\]\s]+)(?::(vars|children|hosts))?\]\s*(?:[#;].*)?$/.exec(line) ?? [];
    if (name) {
      group = inventory.group(name, place.where);
      if (kind !== "vars") group.declared = true;
      read = kind === "vars" ? readVariable : kind === "children" ? readChild : readHost;
    } else if (/^\[[^\]]*\]?$/.test(without(trailingComment, line))) {
      throw new Failure(`${place.where}: A section is [GROUP], [GROUP:vars] or [GROUP:children], with no spaces.`);
    } else read(line, place, group, inventory);
  }
  return inventory;
}
