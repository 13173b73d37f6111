// The reference in docs/reference/settings.md.
import { posix } from "node:path";
import { slug } from "github-slugger";
import { type Described, type Form, type Group, groupsIn, type Key, pluginsIn, wordsIn } from "./keys";
import type { Library } from "./library";
import { headingsOf, readPage } from "./markdown";

/** A comment names a page by its path, which is all that a hover can use. */
function withLinks(text: string): string {
  return text.replace(/docs\/([\w/-]+\.md)(?:#([\w-]+))?/g, (whole, page: string, anchor: string | undefined) => {
    const headings = headingsOf(readPage(`docs/${page}`));
    const title = anchor ? headings.get(anchor) : [...headings.values()][0];
    if (!title) throw new Error(`A setting's comment refers to ${whole}, which has no such heading.`);
    return `[${title}](${posix.relative("docs/reference", whole)})`;
  });
}

function table(head: readonly string[], rows: readonly string[][]): string {
  const cell = (text: string): string => text.replaceAll("\n\n", " ").replaceAll("|", "\\|");
  return [head, head.map(() => "-"), ...rows].map((row) => `| ${row.map(cell).join(" | ")} |`).join("\n");
}

function inWords(forms: readonly Form[]): string {
  const words = forms.flatMap((form) => {
    if (form.kind === "list" && wordsIn(form.of).length > 0) return `list of ${inWords(form.of)}`;
    return form.kind === "word" ? [] : form.kind === "group" ? "map" : form.kind;
  });
  return [...wordsIn(forms).map((word) => `\`${word}\``), ...new Set(words)].join(", ");
}

const heading = (name: string): string => `\`${name}\``;

class Reference {
  /** The heading of each group that has one, by id. Other uses of the group link to it. */
  private readonly headings = new Map<string, string>();

  constructor(private readonly library: Library) {}

  write(): string {
    const sections = this.library.keysOf("ClusterNetworkArgs");
    const tables = sections.flatMap(({ name, forms }) => groupsIn(forms).map(([, group]) => ({ name, group })));
    for (const { name, group } of tables) this.headings.set(group.id, heading(`weft:${name}`));
    const shared = this.sharedAmong(tables.map(({ group }) => group));
    for (const [name, group] of shared) this.headings.set(group.id, heading(name));
    return [
      ...sections.flatMap((section) => this.section(section)),
      "## Maps that several sections take",
      ...shared.flatMap(([name, { keys }]) => [`### ${heading(name)}`, this.table(keys)]),
      "## Outputs",
      this.outputs(this.library.outputsOf("ClusterNetwork")),
    ].join("\n\n");
  }

  private sharedAmong(tables: readonly Group[]): [string, Group][] {
    const uses = tables
      .flatMap(({ keys }) => keys)
      .flatMap(({ name, forms }) =>
        groupsIn(forms).flatMap(([, group]): [string, Group][] => {
          if (this.headings.has(group.id)) return [];
          const [first, second] = group.keys;
          if (second) return [[name, group]];
          // One key says more as a row of its own, unless it is only another way to write the value.
          return first && forms.length > 1 ? [[first.name, group]] : [];
        }),
      );
    return uses.filter((use) => uses.filter(([, { id }]) => id === use[1].id)[1] === use);
  }

  private section(section: Key): string[] {
    const top = [`## ${heading(`weft:${section.name}`)}`, withLinks(section.meaning)];
    const plugins = [...pluginsIn(section)];
    const firstPlugin = plugins[0]?.[1];
    if (!firstPlugin) {
      return [...top, ...groupsIn(section.forms).map(([path, { keys }]) => this.table(keys, path && "NAME."))];
    }
    const isCommon = ({ name }: Key): boolean => plugins.every(([, { keys }]) => keys.some((key) => key.name === name));
    const forms = plugins.map(([word]): Form => ({ kind: "word", word }));
    const common = firstPlugin.keys.filter(isCommon).map((key) => (key.name === "plugin" ? { ...key, forms } : key));
    return [
      ...top,
      this.table(common),
      ...plugins.flatMap(([name, { keys }]) => [
        `### ${name.charAt(0).toUpperCase()}${name.slice(1)}`,
        withLinks(this.library.introductionTo(name)),
        this.table(keys.filter((key) => !isCommon(key))),
      ]),
    ];
  }

  private table(keys: readonly Key[], prefix = ""): string {
    return table(["Key", "Takes", "Default", "Meaning"], this.rows(keys, prefix));
  }

  private rows(keys: readonly Key[], prefix: string): string[][] {
    return keys.flatMap(({ name, forms, required, fallback, meaning }) => {
      const groups = groupsIn(forms);
      const linked = groups.map(([, { id }]) => this.headings.get(id)).find(Boolean);
      const takes = linked ? inWords(forms).replace("map", `[map](#${slug(linked)})`) : inWords(forms);
      return [
        [`\`${prefix}${name}\``, takes, required ? "required" : (fallback ?? ""), withLinks(meaning)],
        ...(linked ? [] : groups.flatMap(([path, group]) => this.rows(group.keys, `${prefix}${name}${path}.`))),
      ];
    });
  }

  private outputs(outputs: readonly Described[]): string {
    const rows = outputs.map(({ name, meaning }) => [heading(name), withLinks(meaning)]);
    return table(["Output", "Holds"], rows);
  }
}

export const reference = (library: Library): string => new Reference(library).write();
