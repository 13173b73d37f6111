import { isDeepStrictEqual } from "node:util";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { calicoSchema } from "../../../components/calico/settings";
import { canalSchema } from "../../../components/canal/settings";
import { stackSchema } from "../../../components/cluster-network/settings";
import { contivSchema, defaults as contiv } from "../../../components/contiv/settings";
import { haproxyImage } from "../../../components/core/plan/images";
import { defaults as flannel, flannelSchema } from "../../../components/flannel/settings";
import { generatedFiles } from "../../../packaging/reference/files";
import { flatten, isGroup, type Key, pluginsIn } from "../../../packaging/reference/keys";
import { Library } from "../../../packaging/reference/library";
import { pages, readPage } from "../../../packaging/reference/markdown";

const library = new Library();
const sections = library.keysOf("ClusterNetworkArgs");
const section = (name: string) => sections.find((key) => key.name === name)!;

test("the reference and the JSON Schema are what `npm run docs` writes", async () => {
  for (const [name, text] of await generatedFiles(library)) {
    expect(readPage(name), `${name} is stale. Run: npm run docs`).toBe(text);
  }
});

test.each(library.argumentTypes)("every key of %s has a doc comment and a type", (name) => {
  const keys = flatten(library.keysOf(name));
  const isUntyped = ({ forms }: Key) => forms.some(({ kind }) => kind === "anything");
  expect(keys).not.toEqual([]);
  expect(keys.filter(([, key]) => key.meaning === "" || isUntyped(key)).map(([path]) => path)).toEqual([]);
});

test("no required key names a default, which the reference would not show", () => {
  expect(flatten(sections).filter(([, key]) => key.required && key.fallback !== undefined)).toEqual([]);
});

test("every output and every plugin has a doc comment", () => {
  const plugins = [...pluginsIn(section("network")).keys()];
  expect(plugins.filter((name) => library.introductionTo(name) === "")).toEqual([]);
  expect(library.outputsOf("ClusterNetwork").filter(({ meaning }) => meaning === "")).toEqual([]);
});

test("every setting that the manual names by its path exists", () => {
  const keys = new Map(flatten(sections));
  const exists = (path: string): boolean => {
    const above = path.split(".").slice(0, -1);
    const isInMap = above.some((_, at) =>
      keys.get(above.slice(0, at + 1).join("."))?.forms.some((it) => it.kind === "map"),
    );
    return keys.has(path) || isInMap;
  };
  const named = pages.flatMap((page) =>
    [...readPage(page).matchAll(/`weft:(\w+(?:\.\w+)*)(?:`|: )/g)].map(([, path]) => path!),
  );
  expect(named).toContain("join.binDir");
  expect([...named, "join.bindir"].filter((path) => !exists(path))).toEqual(["join.bindir"]);
});

describe("a comment's default", () => {
  /** The keys for which the parser fills in another value than the comment names. */
  function misstated(keys: readonly Key[], read: (given: object) => any, prefix = ""): string[] {
    return keys.flatMap(({ name, fallback, forms, required }) => {
      const [group] = forms.filter(isGroup);
      const usual = read({})[name];
      if (group && forms.length === 1) {
        return misstated(group.keys, (given) => read({ [name]: given })[name] ?? {}, `${prefix}${name}.`);
      }
      const isDerived = keys.some((other) => fallback?.includes(`of \`${other.name}\``));
      if (required || isDerived || usual === undefined || isDeepStrictEqual(usual, [])) return [];
      const [, stated] = /^`(.+?)`/.exec(fallback ?? "") ?? [];
      return stated && isDeepStrictEqual(read({ [name]: parse(stated) })[name], usual) ? [] : prefix + name;
    });
  }

  const stack = (given: object) => stackSchema.safeParse({ network: { plugin: "flannel" }, ...given }).data ?? {};
  const reader = (schema: any) => (given: object) => schema.safeParse(given).data ?? {};

  test("is the parser's, in every section", () => {
    expect(misstated(sections, stack)).toEqual([]);
  });

  test.each(Object.entries({ flannelSchema, calicoSchema, canalSchema, contivSchema }))(
    "is that of %s",
    (name, schema) => {
      const { keys } = pluginsIn(section("network")).get(name.replace("Schema", ""))!;
      expect(misstated(keys, reader(schema))).toEqual([]);
    },
  );

  test("is noticed when it is wrong or missing", () => {
    const keys = library.keysOf("RolloutArgs").map((key) => {
      const wrong = { nodeTimeout: "`6m`", gate: undefined };
      return key.name in wrong ? { ...key, fallback: wrong[key.name as "gate"] } : key;
    });
    expect(misstated([{ ...section("rollout"), forms: [{ kind: "group", id: "", keys }] }], stack)).toEqual([
      "rollout.nodeTimeout",
      "rollout.gate",
    ]);
  });

  test.each([
    ["FlannelArgs", "version", flannel.version],
    ["CanalArgs", "flannelVersion", flannel.version],
    ["ContivArgs", "version", contiv.version],
    ["ContivArgs", "infraSubnet", contiv.infraSubnet],
    ["ClusterArgs", "localBalancer.image", haproxyImage.split("/").at(-1)],
  ])("names what a new install gets: %s %s", (type, path, value) => {
    expect(new Map(flatten(library.keysOf(type))).get(path)!.fallback).toContain(`at first, \`${value}\``);
  });
});
