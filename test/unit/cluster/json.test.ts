import fc from "fast-check";
import { expect, test } from "vitest";
import { fieldsOf, patched, patchOf, satisfies, valueAt } from "../../../cluster/json";

test("a patch merges maps, replaces lists, removes with null, and leaves its input alone", () => {
  const found = { spec: { kept: 1, gone: 2, list: [1, 2], unset: 3, plain: "text" } };
  const before = structuredClone(found);
  const patch = { spec: { gone: null, list: [3], unset: undefined, plain: { a: false, b: null } } };
  expect(patched(found, patch)).toEqual({ spec: { kept: 1, list: [3], unset: 3, plain: { a: false } } });
  expect(found).toEqual(before);
});

test("a key with dots is one step of a path, and a list is one field", () => {
  const json = { labels: { "a.b/c": "", unset: undefined }, list: [{ a: 1 }] };
  expect(fieldsOf(json)).toEqual([
    { path: ["labels", "a.b/c"], value: "" },
    { path: ["list"], value: [{ a: 1 }] },
  ]);
  expect([valueAt(json, ["labels", "a.b/c"]), valueAt(json, ["list", "0"]), valueAt(null, ["a"])]).toEqual([
    "",
    undefined,
    undefined,
  ]);
});

test("of two fields with one path the later counts", () => {
  expect(patchOf([1, null].map((value) => ({ path: ["a", "b"], value })))).toEqual({ a: { b: null } });
});

test.each<[unknown, unknown, boolean]>([
  [[{ name: "a", filledIn: 1 }], [{ name: "a", unset: undefined }], true],
  [[1, 2], [1], false],
  [[1, 2], [2, 1], false],
  [undefined, null, true],
  [undefined, false, false],
  ["1", 1, false],
  [[], {}, false],
])("that %j satisfies %j is %s", (found, wanted, verdict) => {
  expect(satisfies(found, wanted)).toBe(verdict);
});

test("any document satisfies a patch once it is patched, whole or field by field", () => {
  const leaf = fc.constantFrom<unknown>(null, 0, false, "", "a", [], [1]);
  const mapOf = (value: fc.Arbitrary<unknown>) =>
    fc.dictionary(fc.constantFrom("a", "b", "c"), value, { minKeys: 1, noNullPrototype: true });
  const document = mapOf(fc.oneof(leaf, mapOf(fc.oneof(leaf, mapOf(leaf)))));
  fc.assert(
    fc.property(document, document, (found, patch) => {
      expect(satisfies(patched(found, patch), patch)).toBe(true);
      expect(patchOf(fieldsOf(patch))).toEqual(patch);
    }),
  );
});
