import fc from "fast-check";
import { describe, expect, test } from "vitest";
import type { DesiredObject, LastApplied, LiveObject } from "../../../../cluster/state/global-objects";
import { reconcile } from "../../../../cluster/global/reconcile";
import { overTheWire, written } from "../../support/global-objects";

const collection = "/things";

const thing = (name: string, spec: object, more: Partial<DesiredObject> = {}): DesiredObject => ({
  collection,
  name,
  title: `Thing ${name}`,
  fields: { spec },
  blank: { metadata: { name }, spec: {} },
  onDrop: "restore",
  ...more,
});

const pool = (name: string, cidr: string, spec: object = {}, more: Partial<DesiredObject> = {}) =>
  thing(name, spec, {
    range: cidr,
    blank: { metadata: { name }, spec: { cidr } },
    onDrop: "stay",
    parking: { off: { spec: { disabled: true } }, on: { spec: { disabled: false } } },
    ...more,
  });

/** A store that begins with these specs, and Weft's record of it. */
class Store {
  stored: LiveObject[];
  held: LastApplied[] = [];

  constructor(specs: Record<string, object> = {}) {
    this.stored = Object.entries(specs).map(([name, spec]) => ({ collection, name, object: { spec } }));
  }

  get specs() {
    return Object.fromEntries(this.stored.map(({ name, object }) => [name, object.spec]));
  }

  plan(...entries: DesiredObject[]) {
    return reconcile(overTheWire(entries), this.held, this.stored);
  }

  /** Returns the edits, in words. */
  apply(...entries: DesiredObject[]) {
    const { edits, held } = this.plan(...entries);
    this.held = overTheWire(held);
    this.stored = written(
      this.stored,
      edits.map(({ write }) => write),
    );
    return edits.map(({ words }) => words);
  }

  /** A change that is written and rolled back. */
  fail(...entries: DesiredObject[]) {
    const { edits } = this.plan(...entries);
    const undo = edits.map((edit) => edit.undo).reverse();
    this.stored = written(this.stored, [...edits.map(({ write }) => write), ...undo]);
  }
}

describe("an object that exists", () => {
  test("is written only in the fields that are set and differ", () => {
    const { edits } = new Store({ a: { same: 1, other: 2, theirs: 3 } }).plan(
      thing("a", { same: 1, other: 4, more: 5 }),
    );
    expect(edits).toEqual([
      {
        words: "Thing a: other 2 → 4, more unset → 5",
        write: { collection, name: "a", patch: { spec: { other: 4, more: 5 } } },
        undo: { collection, name: "a", patch: { spec: { other: 2, more: null } } },
      },
    ]);
  });

  test("is not written where an absent field means the same", () => {
    expect(new Store({ a: {} }).apply(thing("a", { on: true }, { assumed: { spec: { on: true } } }))).toEqual([]);
  });

  test("gets back, field by field, what Weft first found", () => {
    const store = new Store({ a: { x: 1 } });
    store.apply(thing("a", { x: 2, y: 2 }));
    store.apply(thing("a", { x: 3, y: 3 }));
    expect(store.apply(thing("a", { y: 3 }))).toEqual(["Thing a: x 3 → 1"]);
    expect([store.apply(), store.specs, store.held]).toEqual([["Thing a: y 3 → unset"], { a: { x: 1 } }, []]);
  });

  test("is objected to if an immutable field differs", () => {
    const fixed = [{ fields: { spec: { size: 24 } }, remedy: "Set it back." }];
    expect(new Store({ a: { size: 26 } }).plan(thing("a", { x: 1 }, { fixed }))).toMatchObject({
      edits: [],
      conflicts: [{ reason: "Thing a would change: size 26 → 24.", remedy: "Set it back." }],
    });
  });
});

test.each<[DesiredObject["onDrop"], object]>([
  ["stay", { found: { x: 2 }, made: { x: 2 } }],
  ["restore", { found: { x: 1 }, made: {} }],
  ["delete", { found: { x: 1 } }],
])("objects that are dropped with %s leave %j", (onDrop, specs) => {
  const store = new Store({ found: { x: 1 } });
  const entries = ["found", "made"].map((name) => thing(name, { x: 2 }, { onDrop }));
  // The second run finds both, and must remember which one Weft made.
  store.apply(...entries);
  store.apply(...entries);
  store.apply();
  expect(store.specs).toEqual(specs);
});

test("an object that Weft cannot make is awaited, or objected to if it must exist", () => {
  const outcome = new Store().plan(thing("a", {}, { blank: undefined }), thing("b", {}, { required: "Migrate." }));
  expect(outcome).toEqual({
    edits: [],
    held: [],
    awaited: ["Thing a"],
    conflicts: [{ reason: "There is no Thing b.", remedy: "Migrate." }],
  });
});

test("what is unwanted goes before its replacement comes, and what is dropped goes after", () => {
  const store = new Store({ rival: {} });
  store.apply(thing("old", {}, { onDrop: "delete" }));
  expect(store.apply(thing("heir", {}), thing("rival", {}, { unwanted: true }))).toEqual([
    "Thing rival is deleted",
    "new Thing heir",
    "Thing old is deleted",
  ]);
});

test("a deleted object is recreated without what the server gave it", () => {
  const metadata = { name: "a", uid: "1", resourceVersion: "2", managedFields: [] };
  const stored = [{ collection, name: "a", object: { metadata, spec: { x: 1 }, status: {} } }];
  expect(reconcile([thing("a", {}, { unwanted: true })], [], stored).edits.map(({ undo }) => undo)).toEqual([
    { collection, name: "a", create: { metadata: { name: "a" }, spec: { x: 1 } } },
  ]);
});

describe("a pool", () => {
  const cidr = "10.244.0.0/16";

  test("is found by its range, however that is spelt", () => {
    const store = new Store({ theirs: { cidr: "FD00:0244::/56" } });
    expect(store.apply(pool("ours", "fd00:244::/56", { nat: true }))).toEqual(["Thing ours: nat unset → true"]);
    expect(Object.keys(store.specs)).toEqual(["theirs"]);
  });

  test.each([
    ["b", "10.244.0.0/17"],
    ["a", "172.20.0.0/16"],
  ])("%s with %s is objected to beside another", (name, range) => {
    expect(new Store({ a: { cidr } }).plan(pool(name, range))).toMatchObject({
      edits: [],
      conflicts: [{ reason: expect.stringContaining(`but a exists with ${cidr}`) }],
    });
  });

  test("whose first change fails is disabled, and in use again at the next try", () => {
    const store = new Store();
    store.fail(pool("a", cidr));
    expect(store.specs).toEqual({ a: { cidr, disabled: true } });
    store.apply(pool("a", cidr));
    expect([store.specs, store.apply(pool("a", cidr))]).toEqual([{ a: { cidr, disabled: false } }, []]);
  });

  test("that someone else has disabled stays so", () => {
    expect(new Store({ a: { cidr, disabled: true } }).apply(pool("a", cidr))).toEqual([]);
  });

  test("keeps its place and its range, whatever the stack says and whichever change fails", () => {
    const one = fc.tuple(fc.constantFrom("a", "b"), fc.constantFrom(cidr, "10.244.0.0/17", "172.20.0.0/16"));
    const run = fc.tuple(fc.option(one), fc.constantFrom("apply" as const, "fail" as const));
    fc.assert(
      fc.property(fc.array(run, { maxLength: 6 }), (runs) => {
        const store = new Store();
        for (const [listed, verb] of runs) {
          const entries = listed ? [pool(...listed)] : [];
          for (const { write, undo } of store.plan(...entries).edits) {
            expect(JSON.stringify([write, undo])).not.toMatch(/"delete"|"patch":.*"cidr"/);
          }
          store[verb](...entries);
        }
      }),
    );
  });
});

test("any series of changes can be repeated, rolled back and dropped with nothing left behind", () => {
  const spec = fc.dictionary(fc.constantFrom("x", "y", "z"), fc.constantFrom(0, false, "a", [1]), {
    noNullPrototype: true,
  });
  const entries = fc
    .dictionary(fc.constantFrom("found", "made"), spec)
    .map((all) => Object.entries(all).map(([name, own]) => thing(name, own, { onDrop: "delete" })));
  fc.assert(
    fc.property(spec, fc.array(entries, { maxLength: 4 }), (found, runs) => {
      const store = new Store({ found });
      for (const run of runs) {
        const before = store.specs;
        store.fail(...run);
        expect(store.specs).toEqual(before);
        store.apply(...run);
        expect(store.apply(...run)).toEqual([]);
      }
      store.apply();
      expect(store.specs).toEqual({ found });
    }),
  );
});

test("what someone has added to a Deployment is named and taken away, and the server's defaults are not", () => {
  const pod = (more: object) => ({ template: { spec: { containers: [{ name: "a", ...more }] } } });
  const entry = thing("a", pod({}), { collection: "/apis/apps/v1/namespaces/a/deployments" });
  const editsWith = (spec: object) =>
    reconcile([entry], [{ entry, name: "a", prior: {}, created: true }], [{ ...entry, object: { spec } }]).edits;
  expect(editsWith({ ...pod({ imagePullPolicy: "IfNotPresent" }), revisionHistoryLimit: 10 })).toEqual([]);
  expect(editsWith({ ...pod({ args: ["x"] }), paused: true })).toMatchObject([
    {
      words: expect.stringMatching(/containers\[a\].args\[0\]: wanted nothing, found "x"; spec.paused/),
      write: { patch: { spec: { ...pod({}), paused: null } } },
    },
  ]);
});
