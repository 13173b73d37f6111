// The settings as a tree of keys.

/** The kinds of value, in the order in which the reference lists them. */
export const kinds = [
  "word",
  "number",
  "share",
  "boolean",
  "text",
  "secret",
  "list",
  "map",
  "group",
  "anything",
] as const;

/** One way to write a value. */
export type Form =
  | { readonly kind: Exclude<(typeof kinds)[number], "word" | "list" | "map" | "group"> }
  | { readonly kind: "word"; readonly word: string }
  | { readonly kind: "list" | "map"; readonly of: readonly Form[] }
  | Group;

export interface Group {
  readonly kind: "group";
  /** Equal for every use of one zod schema. */
  readonly id: string;
  readonly keys: readonly Key[];
}

export interface Described {
  readonly name: string;
  /** The doc comment, up to a last sentence that starts with `Default:`. */
  readonly meaning: string;
  /** The text after `Default:`. */
  readonly fallback: string | undefined;
}

export interface Key extends Described {
  readonly required: boolean;
  readonly forms: readonly Form[];
}

export const isGroup = (form: Form): form is Group => form.kind === "group";

/** The groups among these forms, each with its path. `NAME` stands for any key of a map. */
export function groupsIn(forms: readonly Form[], path = ""): [string, Group][] {
  return forms.flatMap((form): [string, Group][] => {
    if (isGroup(form)) return [[path, form]];
    return "of" in form ? groupsIn(form.of, path + (form.kind === "map" ? ".NAME" : "[]")) : [];
  });
}

/** Every key at any depth, with its path. */
export function flatten(keys: readonly Key[], prefix = ""): [string, Key][] {
  return keys.flatMap((key): [string, Key][] => [
    [prefix + key.name, key],
    ...groupsIn(key.forms).flatMap(([path, group]) => flatten(group.keys, `${prefix}${key.name}${path}.`)),
  ]);
}

export function wordsIn(forms: readonly Form[]): string[] {
  return forms.flatMap((form) => (form.kind === "word" ? form.word : [])).sort();
}

/** The groups of a section whose key `plugin` chooses one of them, by that word. */
export function pluginsIn({ forms }: Key): Map<string, Group> {
  const branches = forms.filter(isGroup).flatMap((group) => {
    const words = wordsIn(group.keys.find(({ name }) => name === "plugin")?.forms ?? []);
    return words.map((word) => [word, group] as const);
  });
  return new Map(branches.sort(([a], [b]) => a.localeCompare(b)));
}
