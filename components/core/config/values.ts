// A reader for each kind of value, as people type it and as `pulumi config set --path` stores it. The last function
// applies the `renewDays` setting, which several sections have.
import { closest, distance } from "fastest-levenshtein";
import { z } from "zod";
import { canonicalAddress, canonicalCidr, familyOf, hasHostBits, isAddress, isCidr } from "../../../cluster/cidr";

/** What is wrong with a value, and how to fix it. */
export class Invalid extends Error {
  constructor(
    reason: string,
    readonly remedy: string,
  ) {
    super(reason);
  }
}

export type Reader<T> = (value: unknown) => T;

/** For a key that is required, the compiler would infer `unknown` from the section around it. */
type Given<Output, Input> = unknown extends Input ? Output : Input;

/** Makes a schema of a reader. `Input` is what a TypeScript program should pass; a stack file may be looser. */
export function setting<Output, Input = Output>(read: Reader<Output>): z.ZodType<Output, Given<Output, Input>> {
  return z.custom<Given<Output, Input>>().transform((value, context) => {
    try {
      return read(value);
    } catch (error) {
      if (!(error instanceof Invalid)) throw error;
      context.addIssue({ code: "custom", message: error.message, params: { remedy: error.remedy } });
      return z.NEVER;
    }
  });
}

/** The candidate that the word is a likely misspelling of. */
export function nearest(word: string, candidates: readonly string[]): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[-_\s]/g, "");
  const match = closest(plain(word), candidates.map(plain)) as string | undefined;
  const near = match !== undefined && distance(plain(word), match) <= Math.max(1, Math.floor(match.length / 2));
  return near ? candidates.find((candidate) => plain(candidate) === match) : undefined;
}

export function text(value: unknown): string {
  if (typeof value === "string" && value.trim() !== "") return value.trim();
  if (Number.isSafeInteger(value)) return String(value);
  if (typeof value === "number" || typeof value === "boolean") {
    throw new Invalid("YAML did not read this as text.", "Put it in quotes.");
  }
  throw new Invalid("It must be one piece of text.", "Write a single value here, not a list or a map.");
}

export function matching(pattern: RegExp, what: string, example: string): Reader<string> {
  return (value) => {
    if (!pattern.test(text(value))) throw new Invalid(`That is not ${what}.`, `Write it like ${example}.`);
    return text(value);
  };
}

export function integer(least: number, most: number): Reader<number> {
  return (value) => {
    const number = typeof value === "string" && /^\s*\d+\s*$/.test(value) ? Number(value) : value;
    if (typeof number === "number" && Number.isInteger(number) && number >= least && number <= most) return number;
    throw new Invalid(
      typeof number === "number" ? "That is out of range." : "That is not a number.",
      `Give a whole number from ${least} to ${most}.`,
    );
  };
}

export const port = integer(1, 65535);

export function yesOrNo(value: unknown): boolean {
  if (typeof value === "boolean") return value;
  const word = typeof value === "string" ? value.trim().toLowerCase() : "";
  if (!/^(true|false|yes|no)$/.test(word)) throw new Invalid("That is neither yes nor no.", "Write true or false.");
  return word === "true" || word === "yes";
}

/** A password is kept exactly as it is written, spaces included. */
export function password(value: unknown): string {
  if (typeof value === "string" && !/[\r\n\0]/.test(value)) return value;
  throw new Invalid("It must be one line of text.", "Set it with `pulumi config set --secret --path`.");
}

/** A value such as `rejoin`, which triggers an action when it differs from the earlier ones. */
export function occasion(value: unknown): string {
  const word = typeof value === "number" || typeof value === "boolean" ? String(value) : text(value);
  if (!/^(false|no?|off|none|never|null|0)$/i.test(word)) return word;
  throw new Invalid("Every new value counts, and so would this one.", "Leave the setting out.");
}

export function choice<const T extends string>(...choices: readonly T[]): Reader<T> {
  return (value) => {
    const word = typeof value === "string" ? value.trim().toLowerCase().replaceAll("_", "-") : "";
    const chosen = choices.find((candidate) => candidate.toLowerCase() === word);
    if (chosen) return chosen;
    const guess = nearest(word, choices);
    throw new Invalid(
      `The choices are: ${choices.join(", ")}.`,
      guess ? `Did you mean ${guess}?` : "Pick one of them.",
    );
  };
}

export function objectName(what: string, example: string): Reader<string> {
  return matching(/^(?=.{1,253}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/, what, example);
}

export const namespaceName = matching(/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/, "a namespace's name", "monitoring");

/** Takes a list, a single value, or values with commas between them. */
export function list<T>(read: Reader<T>): Reader<T[]> {
  return (value) => {
    const items: unknown[] = Array.isArray(value) ? value : typeof value === "string" ? value.split(",") : [value];
    if (items.length === 0) {
      throw new Invalid("The list is empty.", "Give at least one value, or leave the setting out.");
    }
    return items.map((item) => read(item));
  };
}

export function listOrEmpty<T>(read: Reader<T>): Reader<T[]> {
  return (value) => (Array.isArray(value) && value.length === 0 ? [] : list(read)(value));
}

/** One value, or for dual-stack, one of each IP version. */
export function perFamily(read: Reader<string>): Reader<string[]> {
  return (value) => {
    const items = list(read)(value);
    if (new Set(items.map(familyOf)).size < items.length) {
      throw new Invalid(
        "Two of these are of the same IP version.",
        "Give one, or for dual-stack, one IPv4 and one IPv6.",
      );
    }
    return items;
  };
}

export function version(value: unknown): string {
  if (typeof value === "number") {
    const lost = Number.isInteger(value) ? `${value}.0` : `${value}0`;
    throw new Invalid(
      `YAML read this as a number, so ${lost} and ${value} can no longer be told apart.`,
      "Write all three parts, like v1.30.2.",
    );
  }
  return matching(/^v?\d+\.\d+\.\d+(-[\w.-]+)?$/i, "a whole version", "v1.30.2")(value).replace(/^v?/i, "v");
}

export function address(value: unknown): string {
  if (!isAddress(text(value))) throw new Invalid("That is not an IP address.", "Write it like 10.0.0.21 or fd00::21.");
  return canonicalAddress(text(value));
}

export function cidr(value: unknown): string {
  const range = text(value);
  if (!isCidr(range)) {
    throw new Invalid("That is not an address range.", "Write it like 10.244.0.0/16 or fd00:244::/56.");
  }
  if (hasHostBits(range)) {
    throw new Invalid(
      `${range} is an address inside a range, not the range's start.`,
      `Did you mean ${canonicalCidr(range)}?`,
    );
  }
  return canonicalCidr(range);
}

const dnsName = /^(?=.{1,253}$)[a-z\d]([a-z\d-]*[a-z\d])?(\.[a-z\d]([a-z\d-]*[a-z\d])?)*$/i;

/** A host's name in lower case, as the kubelet registers it. */
export function hostName(value: unknown): string {
  return matching(
    dnsName,
    "a host name, which has only letters, digits, dots and hyphens",
    "w1.example.com",
  )(value).toLowerCase();
}

export function hostOrAddress(value: unknown): string {
  const host = text(value).replace(/^\[(.*)\]$/, "$1");
  return /^[\d.]+$|:/.test(host) ? address(host) : hostName(host);
}

export const image = matching(/^[a-z\d][\w./:@-]*$/i, "an image name", "registry.example.com/name:v1.2.3");

export function absolutePath(value: unknown): string {
  return matching(/^\/.*$/, "an absolute path on the nodes", "/usr/local/bin")(value).replace(/(?<=.)\/+$/, "");
}

const secondsIn = { h: 3600, m: 60, s: 1 } as const;

/** Takes `90s`, `5m` or `1h30m`, or a bare number of seconds. */
export function seconds(least: number, most: number): Reader<number> {
  return (value) => {
    const written = text(value).toLowerCase().replace(/\s/g, "").replace(/^\d+$/, "$&s");
    if (!/^(\d+[hms])+$/.test(written)) throw new Invalid("That is not a length of time.", "Write it like 90s or 5m.");
    const parts = [...written.matchAll(/(\d+)([hms])/g)];
    const total = parts.reduce((sum, [, amount, unit]) => sum + Number(amount) * secondsIn[unit as "h" | "m" | "s"], 0);
    if (total >= least && total <= most) return total;
    throw new Invalid("That is out of range.", `Give from ${least}s to ${most / 60}m.`);
  };
}

export const dayMs = 86_400_000;

/** Whether a certificate with this expiry is due for renewal. Even with `renewDays: 0`, it is in its last six hours. */
export function endsWithin(expiry: string, renewDays: number): boolean {
  return Date.parse(expiry) - Date.now() < Math.max(renewDays, 0.25) * dayMs;
}
