import { isMap } from "../../../cluster/json";
import { Entry, recordLine, encrypted } from "./entry";
import type { TextFile } from "./text";
import { parseYaml } from "./yaml";

/** How `ansible-inventory` writes what YAML marks with a tag. */
function untagged(_key: string, value: unknown): unknown {
  if (!isMap(value)) return value;
  return "__ansible_vault" in value ? encrypted : (value.__ansible_unsafe ?? value);
}

/** `JSON.parse` gives no positions, and the YAML parser is too slow for a large listing. */
function recordLines(text: string, root: unknown): void {
  let open = { container: [root] as unknown, key: "0" };
  const outer: (typeof open)[] = [];
  let line = 1;
  for (const [token, quoted, colon] of text.matchAll(/("[^"\\]*(?:\\.[^"\\]*)*")([ \t]*:)?|[{}[\],\n]/g)) {
    const { container, key } = open;
    if (token === "\n") line++;
    else if (token === "," && Array.isArray(container)) open.key = String(Number(key) + 1);
    else if (token === "}" || token === "]") open = outer.pop() ?? open;
    else if (token === "{" || token === "[") {
      outer.push(open);
      open = { container: new Entry(container, "").at(key).value, key: "0" };
    } else if (quoted && colon && isMap(container)) {
      open.key = JSON.parse(quoted) as string;
      recordLine(container, open.key, line);
    }
  }
}

function asJson(text: string): unknown {
  try {
    return JSON.parse(text, untagged);
  } catch {
    return undefined;
  }
}

/** Tries JSON and then YAML, as Ansible does. */
export function parseDocument(file: TextFile): Entry {
  const json = asJson(file.text);
  if (json === undefined) return parseYaml(file);
  recordLines(file.text, json);
  return new Entry(json, file.name);
}

/** Whether the file starts as YAML or JSON does, and as an INI inventory cannot. */
export function isDocument({ text }: TextFile): boolean {
  const first = /^[ \t\u00a0]*([^\s#].{0,300})/m.exec(text)?.[1] ?? "";
  return /^(---|%YAML|- |\{|\[\s*(\{|"|$)|[^\s=;]+[ \t]*:(\s|$))/.test(first);
}
