// The plan as a comment on a pull request. All text in it may hold a user's, and none of that may act as Markdown.
import { count, listOf } from "../../cluster/wording";
import type { Plan } from "./plan";

/** The items of a section that show before it is unfolded. */
const itemsShown = 6;
/** GitHub takes comments of up to 65,536 characters. The JSON has everything. */
const sectionCharacters = 12_000;
const itemCharacters = 1000;

function cut(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most)}…` : text;
}

function fenceFor(text: string, least: number): string {
  return "`".repeat(Math.max(least, ...(text.match(/`+/g) ?? []).map(({ length }) => length + 1)));
}

function code(text: string): string {
  const [fence, padding] = [fenceFor(text, 1), text.includes("`") ? " " : ""];
  return fence + padding + text + padding + fence;
}

/** No escape stops a mention, a reference or a bare link, and a code span does. So all but plain words go into one. */
export function inline(text: string): string {
  const pieces = cut(text, itemCharacters).match(/(?<=^|\s)`[^`\s][^`\p{Cc}]*`[.,;:]?(?=$|\s)|[^\s\p{Cc}]+/gu) ?? [];
  const written = pieces.map((piece, index) => {
    const [, open = "", word = "", close = ""] = /^(\(?)(.+?)([).,;:]*)$/su.exec(piece) ?? [];
    // At the start of a line, `1.` would begin a list.
    const isPlain = /^(\p{L}+(['-]\p{L}+)*'?|→)$/u.test(word) || (index > 0 && /^\d{1,5}$/.test(word));
    return open + (isPlain ? word : code(word.replace(/^`([^`]+)`$/, "$1"))) + close;
  });
  return written.join(" ");
}

function section(title: string, items: readonly string[], shown = itemsShown): string[] {
  if (items.length === 0) return [];
  let room = sectionCharacters;
  const fitting = items.filter(({ length }) => (room -= length + 3) > 0);
  const list = (some: readonly string[]): string => some.map((item) => `- ${item}`).join("\n");
  const lost = items.length > fitting.length ? [`and ${items.length - fitting.length} more; see the JSON`] : [];
  const [first, rest] = [fitting.slice(0, shown), [...fitting.slice(shown), ...lost]];
  const summary = shown > 0 ? `${items.length - first.length} more` : title;
  return [
    ...(shown > 0 ? [`**${title}**`, list(first)] : []),
    ...(rest.length > 0 ? [`<details><summary>${summary}</summary>`, list(rest), "</details>"] : []),
  ];
}

function describeChange({ text, nodes = [], waves = [] }: Plan["changes"][number]): string {
  if (waves.length === 0) return inline(text);
  const sizes = waves.length > 1 ? ` (${waves.join(", then ")})` : "";
  return `${inline(text)}\n  - ${inline(`In ${count(waves.length, "wave")}${sizes}, among ${listOf(nodes)}`)}`;
}

function headline({ verdict, hasChanges, changes }: Plan): string {
  if (verdict === "refused") return "the preview has failed";
  if (!hasChanges) return "no changes";
  return changes.some(({ cannotBeUndone }) => cannotBeUndone) ? "changes, and not all can be undone" : "changes";
}

export function asMarkdown(plan: Plan): string {
  const { stack, errors, changes, warnings, unchecked, resources } = plan;
  const final = changes.filter(({ cannotBeUndone }) => cannotBeUndone);
  const named = (some: Plan["resources"]): string[] =>
    some.map(({ op, type, name }) => inline(`${op} ${type} ${name}`));
  const own = resources.filter(({ isWefts, type }) => isWefts || type === "pulumi:pulumi:Stack");
  const error = cut(errors.join("\n\n"), sectionCharacters);
  const blocks = [
    `### Weft${stack === null ? "" : `, stack ${inline(stack)}`}: ${headline(plan)}`,
    ...(error ? [`${fenceFor(error, 3)}text\n${error}\n${fenceFor(error, 3)}`] : []),
    ...section("Cannot be undone", final.map(describeChange), Infinity),
    ...section("What happens", changes.filter((each) => !final.includes(each)).map(describeChange), 2 * itemsShown),
    ...section("Other resources of the program", named(resources.filter((each) => !own.includes(each)))),
    ...section("Warnings", warnings.map(inline)),
    ...section(
      "Not checked",
      unchecked.map((text) => inline(text.replace(/^Not checked: /, ""))),
    ),
    ...section(`${count(own.length, "resource")} of Weft's`, named(own), 0),
  ];
  return `${blocks.join("\n\n")}\n`;
}
