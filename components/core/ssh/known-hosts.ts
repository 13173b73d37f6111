import { createHmac } from "node:crypto";

interface HostKey {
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

/** The keys that are trusted for a host. */
export type TrustedKeys = (name: string) => HostKey[];

/** Parses a `known_hosts` file once for all hosts. Certificate authorities are passed over: the provider has no use for them. */
export function parseKnownHosts(file: string): TrustedKeys {
  const entries = file.split(/\r?\n/).flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
    const [hosts = "", type, data] = words;
    return type && data && !hosts.startsWith("#") ? [{ marker, type, data, matches: hostsMatcher(hosts) }] : [];
  });
  return (name) => {
    const own = entries.filter(({ matches }) => matches(name));
    const revoked = own.filter(({ marker }) => marker === "@revoked").map(({ data }) => data);
    return own
      .filter(({ marker, data }) => !marker && !revoked.includes(data))
      .map(({ type, data }) => ({ type, data }));
  };
}
