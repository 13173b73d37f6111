import { type Alias, type Document, isAlias, isMap, isScalar, isSeq, LineCounter } from "yaml";
import { type ParsedNode, parseDocument, visit, type YAMLMap, type YAMLSeq } from "yaml";
import { Failure } from "../../../cluster/failure";
import { Entry, recordLine, encrypted } from "./entry";
import { megabyte, type TextFile, tooLarge } from "./text";

const maxBytes = 2 * megabyte;
/** Limits on the document with every alias expanded. */
const limits = { values: 500_000, characters: 32 * megabyte, depth: 64 };

function integer(digits: string): number | undefined {
  if (/^0[0-7]+$/.test(digits)) return parseInt(digits, 8);
  if (/^(0|[1-9]\d*|0b[01]+|0x[\da-fA-F]+)$/.test(digits)) return Number(digits);
  return /^[1-9]\d*(:[0-5]?\d)+$/.test(digits)
    ? digits.split(":").reduce((sum, part) => sum * 60 + Number(part), 0)
    : undefined;
}

/** An unquoted value as Ansible's YAML reads it. That is YAML 1.1, except that `y`, `n` and `1e3` are text. */
function plainScalar(text: string): unknown {
  if (/^(~|null|Null|NULL|)$/.test(text)) return null;
  if (/^(yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (!/^[-+]?\d|^\.\d/.test(text)) return text;
  const digits = text.replace(/^[-+]|_/g, "");
  const number = /^\d*\.\d*([eE][-+]\d+)?$/.test(digits) ? Number(digits) : integer(digits);
  if (number === undefined) return text;
  return text.startsWith("-") ? -number : number;
}

/** YAML forbids tabs as indentation, but they are unambiguous where no line is indented with spaces. */
function withoutTabs(text: string): string {
  return /^\t* +[^\s#]/m.test(text) ? text : text.replace(/^\t+/gm, (tabs) => "  ".repeat(tabs.length));
}

/** The library's own look-up reads the whole document for each alias. */
function targetsOf(document: Document.Parsed): Map<Alias, ParsedNode | undefined> {
  const anchors = new Map<string, ParsedNode>();
  const targets = new Map<Alias, ParsedNode | undefined>();
  visit(document, {
    Node(_key, node) {
      if (isAlias(node)) targets.set(node, anchors.get(node.source));
      else if (node.anchor) anchors.set(node.anchor, node as ParsedNode);
    },
  });
  return targets;
}

/**
 * YAML takes a no-break space for text, so one that indents or separates would silently change the structure.
 * Returns the offset of the first that is not in a comment, in quotes, in a block scalar or between two words.
 */
function strayNoBreakSpace(text: string, document: Document.Parsed): number | undefined {
  const isQuoted = new Uint8Array(text.length);
  visit(document, {
    Scalar(_key, { type, range }) {
      if (type !== "PLAIN" && range) isQuoted.fill(1, range[0], range[1]);
    },
  });
  const matches = text.matchAll(/(?<=^|[ \t])#.*|(?<=[\p{L}\d])\u00a0(?=[\p{L}\d])|(\u00a0)/gmu);
  for (const { 1: space, index } of matches) if (space && !isQuoted[index]) return index;
  return undefined;
}

class Builder {
  private readonly used = { values: 0, characters: 0 };

  constructor(
    private readonly name: string,
    private readonly counter: LineCounter,
    private readonly targets: ReadonlyMap<Alias, ParsedNode | undefined>,
  ) {}

  build(node: ParsedNode | null, depth: number): unknown {
    if (node === null) return null;
    if (++this.used.values > limits.values || this.used.characters > limits.characters || depth > limits.depth) {
      this.refuse(node, "With its aliases written out, this is too large or too deep for an inventory.");
    }
    if (isMap(node)) return this.map(node, depth + 1);
    if (isSeq(node)) return this.list(node, depth + 1);
    if (isAlias(node)) {
      const target = this.targets.get(node) ?? this.refuse(node, "No anchor has this name. If it is text, quote it.");
      return this.build(target, depth + 1);
    }
    this.used.characters += node.source.length;
    if (node.tag?.startsWith("!vault")) return encrypted;
    return node.type === "PLAIN" && !/(unsafe|str)$/.test(node.tag ?? "") ? plainScalar(node.source) : node.source;
  }

  private list(node: YAMLSeq.Parsed, depth: number): unknown[] {
    const items = node.items.map((item) => this.build(item, depth));
    node.items.forEach((item, index) => recordLine(items, String(index), this.lineOf(item)));
    return items;
  }

  private map(node: YAMLMap.Parsed, depth: number): object {
    const merged: Entry[] = [];
    const own: Entry[] = [];
    for (const { key, value } of node.items) {
      const name = isScalar(key)
        ? key.source
        : this.refuse(key, "A key must be text. If this is a value that starts with {{, quote it.");
      const entry = new Entry(this.build(value, depth), this.name, this.lineOf(key), name);
      if (name !== "<<") own.push(entry);
      else {
        for (const map of Array.isArray(entry.value) ? entry.parts().reverse() : [entry]) merged.push(...map.parts());
      }
    }
    // As in Ansible, the later of two equal keys counts.
    const entries = [...merged, ...own];
    const map = Object.fromEntries(entries.map(({ key, value }) => [key, value]));
    for (const { key, line } of entries) recordLine(map, key, line);
    return map;
  }

  private lineOf(node: ParsedNode): number {
    return this.counter.linePos(node.range[0]).line;
  }

  private refuse(node: ParsedNode, reason: string): never {
    throw new Failure(`${this.name}:${this.lineOf(node)}: ${reason}`);
  }
}

export function parseYaml({ name, text }: TextFile): Entry {
  if (text.length > maxBytes) throw tooLarge(name, maxBytes);
  const lineCounter = new LineCounter();
  const options = { schema: "failsafe", uniqueKeys: false, prettyErrors: false, logLevel: "error" } as const;
  const source = withoutTabs(text);
  const document = parseDocument(source, { ...options, lineCounter });
  const stray = strayNoBreakSpace(source, document);
  if (stray !== undefined) {
    const remedy = "Replace it with a space, or quote the value that it belongs to.";
    throw new Failure(`${name}:${lineCounter.linePos(stray).line}: This line has a no-break space (U+00A0). ${remedy}`);
  }
  const [error] = document.errors;
  if (error) {
    // The message may quote the file, which may hold passwords.
    const kind = error.code.toLowerCase().replaceAll("_", " ");
    const remedy = error.code === "TAB_AS_INDENT" ? " Beside spaces a tab's width is unclear: indent with spaces." : "";
    throw new Failure(`${name}:${lineCounter.linePos(error.pos[0]).line}: This is not valid YAML (${kind}).${remedy}`);
  }
  return new Entry(new Builder(name, lineCounter, targetsOf(document)).build(document.contents, 0), name);
}
