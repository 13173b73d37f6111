// Works out the writes that take live global objects to the desired ones. A preview and the step both use this.
import { isDeepStrictEqual } from "node:util";
import { canonicalCidr, isCidr, overlaps } from "../cidr";
import { corrections, describeDifferences, differences } from "../drift/differences";
import { type Field, fieldsOf, type Json, patched, patchOf, satisfies, valueAt } from "../json";
import { annotations } from "../names";
import {
  type ObjectAddress,
  type DesiredObject,
  type LastApplied,
  isDeployment,
  isSameCollection,
  type LiveObject,
  type Write,
} from "../state/global-objects";

export interface Edit {
  readonly words: string;
  readonly write: Write;
  readonly undo: Write;
}

interface Conflict {
  readonly reason: string;
  readonly remedy: string;
}

export interface Reconciliation {
  readonly edits: Edit[];
  readonly held: LastApplied[];
  readonly conflicts: Conflict[];
  /** The titles of the objects that something else has yet to create. */
  readonly awaited: string[];
}

type Outcome = Partial<{ edit: Edit | undefined; held: LastApplied; objection: Conflict; awaited: string }>;

const parkedPath = ["metadata", "annotations", annotations.parked];

function addressOf({ collection, inEtcd, name }: ObjectAddress): ObjectAddress {
  return { collection, inEtcd, name };
}

function isSameObject(one: DesiredObject, other: DesiredObject): boolean {
  return isSameCollection(one, other) && (one.range ?? one.name) === (other.range ?? other.name);
}

function rangeOf({ object }: LiveObject): string | undefined {
  const range = valueAt(object, ["spec", "cidr"]);
  return typeof range === "string" && isCidr(range) ? canonicalCidr(range) : undefined;
}

function isMatch({ name, range, holding }: DesiredObject, live: LiveObject): boolean {
  if (range) return rangeOf(live) === range;
  return holding ? JSON.stringify(live.object).includes(holding) : live.name === name;
}

function liveValue({ object }: LiveObject, { assumed }: DesiredObject, { path }: Field): unknown {
  return valueAt(object, path) ?? valueAt(assumed, path);
}

function unmet(fields: readonly Field[], found: LiveObject, entry: DesiredObject): Field[] {
  return fields.filter(({ path, value }) =>
    value === null
      ? valueAt(found.object, path) !== undefined
      : !satisfies(liveValue(found, entry, { path, value }), value),
  );
}

function describe(fields: readonly Field[], found: LiveObject, entry: DesiredObject): string {
  const orUnset = (value: unknown): string => JSON.stringify(value ?? "unset").replace(/^"(.+)"$/, "$1");
  return fields
    .map((field) => `${field.path.at(-1) ?? ""} ${orUnset(liveValue(found, entry, field))} → ${orUnset(field.value)}`)
    .join(", ");
}

/** These fields as an object has them, with null for those that it lacks. */
function pick(object: unknown, fields: readonly Field[]): Field[] {
  return fields.map(({ path }) => ({ path, value: valueAt(object, path) ?? null }));
}

function patchEdit(fields: readonly Field[], found: LiveObject, entry: DesiredObject): Edit | undefined {
  const due = unmet(fields, found, entry);
  if (due.length === 0) return undefined;
  return {
    words: `${entry.title}: ${entry.summary ?? describe(due, found, entry)}`,
    write: { ...addressOf(found), patch: patchOf(due) },
    undo: { ...addressOf(found), patch: patchOf(pick(found.object, due)) },
  };
}

/** A Deployment is Weft's as a whole, so what others have added to it goes too. */
function withDrift(
  edit: Edit | undefined,
  found: LiveObject,
  entry: DesiredObject,
  earlier: LastApplied | undefined,
): Edit | undefined {
  // An interrupted run may have left the Deployment as the stack wants it now.
  const isDrift = earlier && isDeployment(entry) && differences(entry.fields, found.object).length > 0;
  const drift = isDrift ? differences(earlier.entry.fields, found.object) : [];
  if (drift.length === 0) return edit;
  const due = [
    ...(edit && "patch" in edit.write ? fieldsOf(edit.write.patch) : []),
    ...corrections(entry.fields, drift),
  ];
  // A record is JSON, and so has no field that is undefined.
  const isNew = !isDeepStrictEqual(earlier?.entry.fields, JSON.parse(JSON.stringify(entry.fields)));
  const words = `${entry.title} has been changed (${describeDifferences(drift)}), and is put back`;
  return {
    words: edit && isNew ? `${edit.words}; ${words}` : words,
    write: { ...addressOf(found), patch: patchOf(due) },
    undo: { ...addressOf(found), patch: patchOf(pick(found.object, due)) },
  };
}

function deleteEdit(found: LiveObject, { title }: DesiredObject): Edit {
  const metadata = { uid: null, resourceVersion: null, managedFields: null };
  return {
    words: `${title} is deleted`,
    write: { ...addressOf(found), delete: true },
    undo: { ...addressOf(found), create: patched(found.object, { metadata, status: null }) },
  };
}

function appliedOf(
  entry: DesiredObject,
  name: string,
  object: Json,
  rest: Pick<LastApplied, "prior" | "created">,
): LastApplied {
  return { entry, name, ...rest, ...(entry.inEtcd && { spec: object.spec }) };
}

function create(entry: DesiredObject, siblings: readonly LiveObject[]): Outcome {
  const { title, range, blank, fields, parking, summary } = entry;
  const overlapping = siblings.find((other) => {
    const theirs = rangeOf(other);
    return range && theirs && overlaps(theirs, range);
  });
  if (overlapping && entry.yields) {
    return { held: appliedOf(entry, overlapping.name, overlapping.object, { prior: {}, created: false }) };
  }
  const conflicting = overlapping ?? siblings.find(({ name }) => range && name === entry.name);
  if (conflicting) {
    const reason = `${title} is to have ${range ?? ""}, but ${conflicting.name} exists with ${rangeOf(conflicting) ?? "no range"}.`;
    const remedy =
      "Weft never changes a range or replaces what holds it. List the one that exists, or add another with a name and a range of its own.";
    return { objection: { reason, remedy } };
  }
  if (entry.required) return { objection: { reason: `There is no ${title}.`, remedy: entry.required } };
  if (!blank) return { awaited: title };

  const object = patched(blank, fields);
  const parked = parking && patchOf([...fieldsOf(parking.off), { path: parkedPath, value: "true" }]);
  const details = summary ?? range;
  return {
    edit: {
      words: `new ${title}${details ? ` (${details})` : ""}`,
      write: { ...addressOf(entry), create: object },
      undo: { ...addressOf(entry), ...(parked ? { patch: parked } : { delete: true }) },
    },
    held: appliedOf(entry, entry.name, object, { prior: patchOf(pick(blank, fieldsOf(fields))), created: true }),
  };
}

function update(entry: DesiredObject, found: LiveObject, earlier: LastApplied | undefined): Outcome {
  for (const { fields, remedy } of entry.fixed ?? []) {
    const differing = unmet(fieldsOf(fields), found, entry);
    if (differing.length === 0) continue;
    return { objection: { reason: `${entry.title} would change: ${describe(differing, found, entry)}.`, remedy } };
  }
  const wanted = fieldsOf(entry.fields);
  const known = fieldsOf(earlier?.prior ?? {});
  const isWanted = ({ path }: Field): boolean => valueAt(entry.fields, path) !== undefined;
  const released = entry.onDrop === "stay" ? [] : known.filter((field) => !isWanted(field));
  const isParked = valueAt(found.object, parkedPath) !== undefined;
  const enabling = [...fieldsOf(entry.parking?.on ?? {}), { path: parkedPath, value: null }];
  const unparking = isParked ? enabling.filter((field) => !isWanted(field)) : [];
  const edit = withDrift(patchEdit([...unparking, ...released, ...wanted], found, entry), found, entry, earlier);
  const prior = patchOf([...pick(found.object, wanted), ...known.filter(isWanted)]);
  const object = edit && "patch" in edit.write ? patched(found.object, edit.write.patch) : found.object;
  return { edit, held: appliedOf(entry, found.name, object, { prior, created: earlier?.created ?? false }) };
}

function drop({ entry, name, prior, created }: LastApplied, live: readonly LiveObject[]): Outcome {
  const found = live.find((each) => isSameCollection(each, entry) && each.name === name);
  if (!found || entry.onDrop === "stay") return {};
  if (created && entry.onDrop === "delete") return { edit: deleteEdit(found, entry) };
  return { edit: patchEdit(fieldsOf(prior), found, entry) };
}

export function reconcile(
  entries: readonly DesiredObject[],
  held: readonly LastApplied[],
  live: readonly LiveObject[],
): Reconciliation {
  const kept = entries.map((entry): Outcome => {
    const siblings = live.filter((each) => isSameCollection(each, entry));
    const found = siblings.find((each) => isMatch(entry, each));
    if (entry.unwanted) return { edit: found && deleteEdit(found, entry) };
    const earlier = held.find((each) => isSameObject(each.entry, entry));
    return found ? update(entry, found, earlier) : create(entry, siblings);
  });
  const dropped = held
    .filter((each) => !entries.some((entry) => isSameObject(each.entry, entry)))
    .map((each) => drop(each, live));
  // Unwanted objects are deleted first, since they conflict with new ones. Dropped objects go last, once their
  // replacements exist.
  const isUnwanted = (index: number): boolean => entries[index]?.unwanted === true;
  const all = [...kept.filter((_, at) => isUnwanted(at)), ...kept.filter((_, at) => !isUnwanted(at)), ...dropped];
  return {
    edits: all.flatMap(({ edit }) => edit ?? []),
    held: all.flatMap((outcome) => outcome.held ?? []),
    conflicts: all.flatMap(({ objection }) => objection ?? []),
    awaited: all.flatMap(({ awaited }) => awaited ?? []),
  };
}
