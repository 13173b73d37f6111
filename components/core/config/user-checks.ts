// `weft:rollout.checks`. No refusal here repeats what was given, since nearly any part may hold a credential.
import { z } from "zod";
import { isMap } from "../../../cluster/json";
import type { UserCheck } from "../../../cluster/user-checks/check";
import { certificatesOnly, type Credential, readIfPossible, unknownCredential } from "./credentials";
import { complain, delegate, section } from "./section";
import { integer, Invalid, list, matching, password, type Reader, seconds, setting, text } from "./values";

type Values = Readonly<Record<string, string>>;
type ValuesArgs = Readonly<Record<string, Credential | number | boolean>>;

function httpUrl(value: unknown): string {
  const given = text(value);
  if (given === unknownCredential || (/^https?:\/\/[^\s/]\S*$/i.test(given) && URL.canParse(given))) return given;
  throw new Invalid("That is not an http or https URL.", "Write it like https://example.com/path, with no spaces.");
}

/** Whether the query's outermost part compares without `bool`. */
function filters(query: string): boolean {
  let outer = query.replace(/"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|`[^`]*`|#.*/g, " ").replace(/\{[^}]*\}/g, "_");
  const innermost = /\([^()]*\)/;
  for (let group = innermost.exec(outer); group; group = innermost.exec(outer)) {
    const [part] = group;
    if (outer.replace(part, "").replace(/[()\s]/g, "") === "") outer = part.slice(1, -1);
    else outer = outer.replace(part, " _ ");
  }
  return /(==|!=|[<>]=?)(?!=|\s*bool\b)/i.test(outer);
}

function query(value: unknown): string {
  const given = text(value);
  if (/^https?:\/\//i.test(given)) {
    throw new Invalid("That is an address, not a query.", "Put the query here, and the address in server.");
  }
  if (filters(given)) {
    throw new Invalid(
      "A comparison without bool drops the series that fail it, so the check would not see them.",
      "Write it like `up == bool 1`. The check passes if every value is 1.",
    );
  }
  return given;
}

function withoutNul(value: string): string {
  if (!value.includes("\0")) return value;
  throw new Invalid("No process can be given a NUL character.", "Take it out.");
}

function headerValue(value: string): string {
  if (/^[\t -~]*$/.test(value.trim())) return value.trim();
  throw new Invalid("A header's value must be one line of ASCII.", "Look for a line break or a special character.");
}

function valuesNamed(pattern: RegExp, example: string, read: (value: string) => string): Reader<Values> {
  return (given) => {
    const remedy = `Write it like ${example}.`;
    if (!isMap(given)) throw new Invalid("This must be a map from names to values.", remedy);
    const entries = Object.entries(given).map(([name, value]): [string, string] => {
      if (!pattern.test(name)) throw new Invalid("One of the names has a character that no name may have.", remedy);
      if (typeof value === "string" || typeof value === "boolean") return [name, read(String(value))];
      if (Number.isSafeInteger(value)) return [name, String(value)];
      throw new Invalid(`YAML did not read the value of ${name} as text.`, "Give one value, in quotes.");
    });
    return Object.fromEntries(entries);
  };
}

function authorities(value: unknown): string {
  if (value === unknownCredential) return unknownCredential;
  const content = text(value).includes("-----BEGIN") ? text(value) : readIfPossible(text(value));
  if (content === undefined) throw new Invalid("That file cannot be read.", "Give the CA's path, or its text.");
  try {
    return certificatesOnly(content);
  } catch {
    throw new Invalid("That is not a certificate.", "Give the whole PEM text, with its line breaks.");
  }
}

const given = section({
  /** What messages call it. Default: its place in the list, like `checks[0]`. */
  name: setting(matching(/^.{1,63}$/, "one line of up to 63 characters", "shop")).optional(),
  /** Passes if a GET of it answers with `status`. */
  url: setting<string, Credential>(httpUrl).optional(),
  /** An instant query, like `up == bool 1`. Passes if it has a result, and every value in that is 1. */
  prometheus: setting(query).optional(),
  /** For `sh`. Passes if it exits with 0. */
  command: setting<string, Credential>((value) => withoutNul(text(value))).optional(),
  /** How long it is retried until it passes. Default: `30s`. */
  timeout: setting<number, number | string>(seconds(1, 3600)).default(30),
  /** For `url`: the statuses that pass. Default: any 2xx. */
  status: setting<number[], number | readonly number[]>(list(integer(200, 599))).optional(),
  /** For `prometheus`, which needs it: the server's URL. */
  server: setting<string, Credential>(httpUrl).optional(),
  /** For `url` and `prometheus`: headers to send. */
  headers: setting<Values, ValuesArgs>(
    valuesNamed(/^[\w!#$%&'*+.^`|~-]+$/, "{Host: shop.example.com}", headerValue),
  ).optional(),
  /** For `url` and `prometheus`: who logs in with basic authentication. */
  user: setting<string, Credential>(matching(/^[^:]+$/, "a user's name, which has no colon", "monitor")).optional(),
  /** The user's password, as a secret. */
  password: setting<string, Credential>(password).optional(),
  /** For `url` and `prometheus`: a bearer token, as a secret. */
  token: setting<string, Credential>((value) => headerValue(text(value))).optional(),
  /** For `url` and `prometheus`: the CAs to trust, as PEM text or a path on your machine. Default: Node's. */
  caCert: setting<string, Credential>(authorities).optional(),
  /** For `command`: variables to add to its environment. Its credentials belong here, as secrets. */
  env: setting<Values, ValuesArgs>(valuesNamed(/^[a-z_]\w*$/i, "{REGION: eu}", withoutNul)).optional(),
});

type Given = z.output<typeof given>;
type Refuse = (path: PropertyKey[], reason: string, remedy: string) => void;

const kinds = ["url", "prometheus", "command"] as const;
const httpKeys = ["headers", "user", "password", "token", "caCert"] as const;
const keysOf: Readonly<Record<UserCheck["kind"], readonly (keyof Given)[]>> = {
  url: ["status", ...httpKeys],
  prometheus: ["server", ...httpKeys],
  command: ["env"],
};

function checkAccess(address: string, { headers = {}, user, password, token, caCert }: Given, refuse: Refuse): void {
  const url = address === unknownCredential ? undefined : new URL(address);
  const logins = Object.entries({
    "a login in the URL": Boolean(url?.username) || Boolean(url?.password),
    user: user !== undefined,
    token: token !== undefined,
    "an Authorization header": Object.keys(headers).some((name) => name.toLowerCase() === "authorization"),
  }).flatMap(([login, isGiven]) => (isGiven ? login : []));
  if (logins.length > 1) refuse([], `It has ${logins.join(" and ")}, and a request takes one login.`, "Keep one.");
  if (password !== undefined && user === undefined) refuse(["user"], "The password has no user.", "Give both.");
  if (caCert !== undefined && url?.protocol === "http:") {
    refuse(["caCert"], "The URL is without TLS.", "Use https, or leave caCert out.");
  }
}

function checkOf(check: Given, name: string, refuse: Refuse): UserCheck | undefined {
  const chosen = kinds.filter((each) => check[each] !== undefined);
  const [kind] = chosen;
  if (!kind || chosen.length > 1) {
    const remedy = kind ? "Make a check of each. The address of Prometheus goes in server." : "Give one of them.";
    refuse(
      [],
      `A check has one of url, prometheus and command, and this has ${chosen.join(" and ") || "none"}.`,
      remedy,
    );
    return undefined;
  }
  for (const key of new Set(Object.values(keysOf).flat())) {
    if (check[key] !== undefined && !keysOf[kind].includes(key)) {
      refuse([key], `It means nothing to a ${kind} check.`, "Leave it out.");
    }
  }

  const { name: _name, timeout: timeoutSeconds, url, server, prometheus, command, env, status, ...access } = check;
  if (command !== undefined) return { kind: "command", name, timeoutSeconds, command, env };
  const address = url ?? server;
  if (address === undefined) {
    refuse(["server"], "The query has no server.", "Write it like https://prometheus.example.com.");
    return undefined;
  }
  checkAccess(address, check, refuse);
  const common = { name, timeoutSeconds, url: address, ...access };
  return prometheus === undefined
    ? { kind: "url", ...common, status }
    : { kind: "prometheus", ...common, query: prometheus };
}

export const checksSchema = z
  .custom<readonly z.input<typeof given>[]>()
  .transform((value: unknown, context): readonly UserCheck[] => {
    const items: unknown[] = Array.isArray(value) ? value : [value];
    const names = new Set<string>();
    return items.flatMap((item, index) => {
      const place = Array.isArray(value) ? [index] : [];
      const refuse: Refuse = (path, reason, remedy) => complain(context, [...place, ...path], reason, remedy);
      const check = delegate(given, item, context, place);
      if (!check) return [];
      const { name = `checks[${index}]` } = check;
      if (names.has(name)) refuse(["name"], "An earlier check has this name.", "Give each its own.");
      names.add(name);
      return checkOf(check, name, refuse) ?? [];
    });
  });
