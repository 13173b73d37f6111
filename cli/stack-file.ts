// A stack's settings, read from its file as Pulumi would read them, but with no Pulumi and no passphrase.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { legacyHookDecode } from "@exodus/bytes/encoding-lite.js";
import { parse } from "yaml";
import { Failure, messageOf } from "../cluster/failure";
import { isMap, type Json } from "../cluster/json";
import { listOf } from "../cluster/wording";

export interface StackChoice {
  readonly stack?: string | undefined;
  readonly configFile?: string | undefined;
}

export interface StackFile {
  readonly file: string;
  /** Where Pulumi runs the program, and so what the settings' paths are relative to. */
  readonly folder: string;
  /** Keyed by the name after `weft:`, with encrypted values left out. */
  readonly sections: Json;
  /** The paths of the encrypted values. */
  readonly encrypted: readonly (readonly string[])[];
  /** The stack takes more settings from Pulumi ESC, which is not read. */
  readonly hasEnvironment: boolean;
}

interface Project {
  readonly folder: string;
  readonly document: Json;
}

const namespace = "weft";
const extensions = ["yaml", "yml"];

function readDocument(file: string): Json {
  let document: unknown;
  try {
    document = parse(legacyHookDecode(readFileSync(file)), { merge: true, logLevel: "error" }) ?? {};
  } catch (error) {
    // After its first line a YAML error quotes the file, which may hold a password.
    throw new Failure(`${file} cannot be read: ${messageOf(error).replace(/:?\n.*/s, "")}.`);
  }
  if (!isMap(document)) throw new Failure(`${file} is no file of Pulumi's: it must be a map, with the key config.`);
  return document;
}

function findProject(folder: string): Project | undefined {
  const file = extensions.map((extension) => join(folder, `Pulumi.${extension}`)).find((each) => existsSync(each));
  if (file) return { folder, document: readDocument(file) };
  return folder === dirname(folder) ? undefined : findProject(dirname(folder));
}

function findStack(wanted: string | undefined, { folder, document: { stackConfigDir } }: Project): string {
  const configDir = resolve(folder, typeof stackConfigDir === "string" ? stackConfigDir : "");
  const files = new Map(
    (existsSync(configDir) ? readdirSync(configDir).sort() : []).flatMap((file) => {
      const [, name] = /^Pulumi\.(.+)\.ya?ml$/.exec(file) ?? [];
      return name ? [[name, relative("", join(configDir, file))] as const] : [];
    }),
  );
  const names = [...files.keys()];
  // A full name is organization/project/stack.
  const name = wanted?.split("/").at(-1) ?? (names.length === 1 ? names[0] : undefined);
  const file = files.get(name ?? "");
  if (file) return file;
  const problem = name === undefined ? "No stack is chosen" : `There is no Pulumi.${name}.yaml`;
  throw new Failure(
    `${problem}. The stacks in ${configDir} are: ${listOf(names) || "none"}. Give --stack or --config-file.`,
  );
}

/** A map may also be written as JSON text. */
function parsedIfJson(value: unknown): unknown {
  try {
    return typeof value === "string" ? JSON.parse(value) : value;
  } catch {
    return value;
  }
}

/** A key without a namespace has the project's name for one. */
function ownKeys({ config }: Json, projectName: unknown): [string, unknown][] {
  return Object.entries(isMap(config) ? config : {}).flatMap(([key, value]): [string, unknown][] => {
    const [owner, name = ""] = key.includes(":") ? key.split(/:(.*)/) : [projectName, key];
    return owner === namespace ? [[name, parsedIfJson(value)]] : [];
  });
}

function withoutSecrets(value: unknown, path: readonly string[], found: (readonly string[])[]): unknown {
  if (Array.isArray(value)) return value.flatMap((item) => withoutSecrets(item, path, found) ?? []);
  if (!isMap(value)) return value;
  if (typeof value.secure === "string" && Object.keys(value).length === 1) {
    found.push(path);
    return undefined;
  }
  const entries = Object.entries(value).map(([key, item]) => [key, withoutSecrets(item, [...path, key], found)]);
  return Object.fromEntries(entries.filter(([, item]) => item !== undefined));
}

/** The default stack is `$PULUMI_STACK`, or else the project's only stack. */
export function readStackFile({ stack, configFile }: StackChoice, from = process.cwd()): StackFile {
  const project = findProject(from) ?? { folder: from, document: {} };
  const selected = process.env.PULUMI_STACK === "" ? undefined : process.env.PULUMI_STACK;
  const file = configFile ?? findStack(stack ?? selected, project);
  const document = readDocument(file);
  const { name = namespace } = project.document;
  const projectValues = ownKeys(project.document, name).flatMap(([key, declared]): [string, unknown][] => {
    const value = isMap(declared) ? (declared.value ?? declared.default) : declared;
    return value === undefined ? [] : [[key, value]];
  });
  const encrypted: string[][] = [];
  const sections = withoutSecrets(
    Object.fromEntries([...projectValues, ...ownKeys(document, name)]),
    [],
    encrypted,
  ) as Json;
  return { file, folder: project.folder, sections, encrypted, hasEnvironment: Boolean(document.environment) };
}
