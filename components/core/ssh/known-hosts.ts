// The format of `known_hosts`, for the stack's own file and for a machine without OpenSSH.
import { createHmac } from "node:crypto";

export interface KnownKey {
  /** `@cert-authority` or `@revoked`. */
  readonly marker: string | undefined;
  readonly hosts: string;
  readonly type: string;
  readonly data: string;
}

/** How OpenSSH names a host in the file. */
export function knownHostsName(host: string, port: number): string {
  return port === 22 ? host : `[${host}]:${port}`;
}

type Matcher = (name: string) => boolean;

function globMatcher(glob: string): Matcher {
  const plain = glob.toLowerCase();
  if (!/[*?]/.test(glob)) return (name) => name.toLowerCase() === plain;
  const source = glob
    .replace(/[^*?]/g, (character) => character.replace(/\W/, "\\$&"))
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  const pattern = new RegExp(`^${source}$`, "i");
  return (name) => pattern.test(name);
}

function hostsMatcher(field: string): Matcher {
  const [, salt, hash] = /^\|1\|([^|]+)\|([^|]+)$/.exec(field) ?? [];
  if (salt) {
    const key = Buffer.from(salt, "base64");
    return (name) => createHmac("sha1", key).update(name).digest("base64") === hash;
  }
  const globs = field.split(",");
  const included = globs.filter((glob) => !glob.startsWith("!")).map(globMatcher);
  const excluded = globs.filter((glob) => glob.startsWith("!")).map((glob) => globMatcher(glob.slice(1)));
  return (name) => included.some((matches) => matches(name)) && !excluded.some((matches) => matches(name));
}

export function keysIn(file: string): KnownKey[] {
  return file.split(/\r?\n/).flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
    const [hosts = "", type, data] = words;
    return type && data && !hosts.startsWith("#") ? [{ marker, hosts, type, data }] : [];
  });
}

/** The lines that are for a host. */
export type KnownKeys = (name: string) => KnownKey[];

/** Parses a file once for all hosts. */
export function parseKnownHosts(file: string): KnownKeys {
  const entries = keysIn(file).map((key) => ({ key, matches: hostsMatcher(key.hosts) }));
  return (name) => entries.filter(({ matches }) => matches(name)).map(({ key }) => key);
}
