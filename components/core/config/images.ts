import { z } from "zod";
import { isMap } from "../../../cluster/json";
import { isRegistryHost, nameOf, parseReference, type Reference } from "./image-reference";
import { complain, delegate, section } from "./section";
import { Invalid, listOrEmpty, matching, objectName, setting, text } from "./values";

export interface Override {
  /** The override's key as the stack spells it. */
  readonly key: string;
  /** A reference without a tag stands for every version. */
  readonly from: Reference;
  readonly to: Reference;
}

// The grammar of the OCI distribution specification.
const host = String.raw`(?:[A-Za-z\d](?:[A-Za-z\d.-]*[A-Za-z\d])?|\[[\da-fA-F:]+\])(?::\d{1,5})?`;
const part = String.raw`[a-z\d]+(?:(?:\.|__?|-+)[a-z\d]+)*`;
const tagged = String.raw`(?:${host}/)?${part}(?:/${part})*(?::\w[\w.-]{0,127})?`;
const digest = String.raw`(?:sha256:[\da-f]{64}|sha512:[\da-f]{128})`;

const whole = (pattern: string): RegExp => new RegExp(`^${pattern}$`);

function registry(value: unknown): string {
  const given = text(value).replace(/\/+$/, "");
  const [, bare] = /^\w+:\/\/(.*)/.exec(given) ?? [];
  if (bare !== undefined) {
    throw new Invalid("An image's name has no scheme; the container runtime chooses that.", `Write ${bare}.`);
  }
  const read = matching(whole(`${host}(?:/${part})*`), "a registry", "mirror.example.com:5000/kubernetes");
  const [first = "", ...path] = read(given).split("/");
  if (!isRegistryHost(first)) {
    throw new Invalid(
      `A container runtime would take ${first} for an account at Docker Hub.`,
      `Give its full name or its port, like ${first}.example.com or ${first}:443.`,
    );
  }
  return [first.toLowerCase(), ...path].join("/");
}

function original(value: unknown): Reference {
  return parseReference(matching(whole(tagged), "a repository, with or without a tag", "quay.io/calico/node")(value));
}

function replacement(value: unknown, from: Reference): Reference {
  const given = text(value);
  if (whole(`@?${digest}`).test(given)) return { ...from, tag: undefined, digest: given.replace("@", "") };
  if (/(^|@)sha\d+:/.test(given) && !new RegExp(`@${digest}$`).test(given)) {
    throw new Invalid("That is not a whole digest.", "After sha256: come 64 characters, 0 to 9 and a to f.");
  }
  const read = matching(whole(`${tagged}(?:@${digest})?`), "an image", "mirror.example.com/calico-node");
  return parseReference(read(given));
}

const overrides = z.custom<Readonly<Record<string, string>>>().transform((value: unknown, context) => {
  if (!isMap(value)) {
    const remedy = "Write it like {quay.io/calico/node: mirror.example.com/calico-node}.";
    complain(context, [], "This must be a map from each image to what takes its place.", remedy);
    return z.NEVER;
  }
  const all: Override[] = [];
  for (const [key, given] of Object.entries(value)) {
    if (isMap(given)) {
      const remedy = `After --path, write it like 'weft:images.overrides["quay.io/calico/node"]'.`;
      complain(context, [key], "This must be one image; Pulumi splits a path at every dot.", remedy);
      continue;
    }
    const from = delegate(setting(original), key, context, [key]);
    if (!from) continue;
    const duplicate = all.find((other) => nameOf(other.from) === nameOf(from));
    if (duplicate) complain(context, [key], `This is the same image as ${duplicate.key}.`, "Keep one of the two.");
    const reader = setting((each) => replacement(each, from));
    const to = delegate(reader, given, context, [key]);
    if (to) all.push({ key, from, to });
  }
  return all;
});

const secretName = objectName("a Secret's name, without its namespace", "mirror-login");

function secretNames(value: unknown): string[] {
  return [...new Set(listOrEmpty(secretName)(value))];
}

export const imagesSchema = section({
  /** A mirror, in place of every image's host. It may have a port and a path. Default: each image's own. */
  registry: setting(registry).optional(),
  /** From a repository or `repository:tag` to another name, or to a digest. */
  overrides: overrides.default([]),
  /** The names of Secrets that exist in each namespace where Weft runs pods. `weft images` names those. */
  pullSecrets: setting<string[], string | readonly string[]>(secretNames).default([]),
});

export type ImagesArgs = z.input<typeof imagesSchema>;
export type ImagesSettings = z.output<typeof imagesSchema>;
