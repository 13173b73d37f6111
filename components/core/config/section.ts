import { z } from "zod";
import { isMap } from "../../../cluster/json";
import { type Problem, settingPath } from "./diagnostics";
import { overnestedSettings, oversizeSettings } from "./limits";
import { hostName, nearest, type Reader, setting } from "./values";

/** A key with nothing after it reaches the program as null or as empty text. */
export function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === "string" && value.trim() === "");
}

function withoutBlanks<T>(value: T, known: readonly string[]): T {
  if (!isMap(value)) return value;
  return Object.fromEntries(Object.entries(value).filter(([key, item]) => !isBlank(item) || !known.includes(key))) as T;
}

type Section<Shape extends z.ZodRawShape> = z.ZodType<z.output<z.ZodObject<Shape>>, z.input<z.ZodObject<Shape>>>;

/** A map of settings, in which a blank is unset and an unknown key is refused. */
export function section<Shape extends z.ZodRawShape>(shape: Shape): Section<Shape> {
  const known = Object.keys(shape);
  // An issue has no other place for the known keys than its message.
  const object = z.strictObject(shape, { error: () => known.join(", ") });
  return z.preprocess((value: z.input<typeof object>) => withoutBlanks(value, known), object);
}

/** Settings that hold a credential, or may in place of a path. */
const secretKeys: readonly PropertyKey[] = [
  "privateKey",
  "passphrase",
  "password",
  "sudoPassword",
  "token",
  "caKey",
  "kubeconfig",
  "checks",
];

function valueAt(root: unknown, path: readonly PropertyKey[]): unknown {
  return path.reduce<unknown>((value, key) => (value as Record<PropertyKey, unknown> | null | undefined)?.[key], root);
}

/** A map may have a secret anywhere inside it, and text of several lines is more likely a key than a setting. */
function isShowable(value: unknown): boolean {
  return Array.isArray(value) ? value.every(isShowable) : !isMap(value) && !String(value).includes("\n");
}

function unknownKey(path: readonly PropertyKey[], key: string, known: string, value: unknown): Problem {
  const guess = nearest(key, known.split(", "));
  let remedy = guess ? `Did you mean ${guess}?` : `The settings here are: ${known}.`;
  if (!guess && path.length === 2 && path[0] === "hosts" && isMap(value)) {
    remedy += ` If this is part of a host's name, write 'weft:hosts["w1.example.com"].address' after --path.`;
  }
  // The value is left out: it may be a password under a misspelt key. YAML reads all of `token:abc` as the key.
  const name = key.replace(/(?<=[:=]).+/s, "…");
  return { path: settingPath(...path, name), reason: "There is no such setting.", remedy };
}

function problemsOf(issue: z.core.$ZodIssue, root: unknown): Problem[] {
  const path = settingPath(...issue.path);
  const value = valueAt(root, issue.path);
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => unknownKey(issue.path, key, issue.message, valueAt(value, [key])));
  }

  const shown = isShowable(value) && !issue.path.some((key) => secretKeys.includes(key)) ? value : undefined;
  if (issue.code === "custom") {
    return [{ path, value: shown, reason: issue.message, remedy: String(issue.params?.remedy) }];
  }
  return [{ path, value: shown, reason: "This must be a map of settings.", remedy: `Its keys are: ${issue.message}.` }];
}

export type Parsed<T> =
  { readonly settings: T; readonly problems?: undefined } | { readonly problems: readonly Problem[] };

export function parseSettings<T>(schema: z.ZodType<T>, input: unknown): Parsed<T> {
  const overnested = overnestedSettings(input);
  if (overnested) return { problems: [overnested] };
  const result = schema.safeParse(input);
  if (!result.success) return { problems: result.error.issues.flatMap((issue) => problemsOf(issue, input)) };
  const oversize = oversizeSettings(input ?? {});
  return oversize ? { problems: [oversize] } : { settings: result.data };
}

/** Parses part of a value with a schema that was chosen by looking at it, and reports the issues as the caller's own. */
export function delegate<T>(
  schema: z.ZodType<T>,
  value: unknown,
  context: z.core.$RefinementCtx,
  path: PropertyKey[] = [],
): T | undefined {
  const result = schema.safeParse(value);
  for (const issue of result.error?.issues ?? []) context.addIssue({ ...issue, path: [...path, ...issue.path] });
  return result.data;
}

export function complain(context: z.core.$RefinementCtx, path: PropertyKey[], reason: string, remedy: string): void {
  context.addIssue({ code: "custom", path, message: reason, params: { remedy } });
}

/** A map from objects' names to their settings. */
export function named<Output, Input>(
  schema: z.ZodType<Output, Input>,
  example: string,
  readName: Reader<string> = hostName,
): z.ZodType<(Output & { name: string })[], Readonly<Record<string, Input>>> {
  return z.custom<Readonly<Record<string, Input>>>().transform((value: unknown, context) => {
    if (!isMap(value)) {
      complain(context, [], "This must be a map from each one's name to its settings.", `Write it like ${example}.`);
      return z.NEVER;
    }
    return Object.entries(value).flatMap(([key, item]) => {
      const name = delegate(setting(readName), key, context, [key]);
      const given = delegate(schema, isBlank(item) ? {} : item, context, [key]);
      return name === undefined || given === undefined ? [] : { ...given, name };
    });
  });
}
