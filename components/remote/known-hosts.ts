import { createHmac } from "node:crypto";

export interface HostKey {
  readonly type: string;
  readonly data: string;
}

/** How OpenSSH names a host in the file. */
export function knownHostsName(host: string, port: number): string {
  return port === 22 ? host : `[${host}]:${port}`;
}

function matchesGlob(glob: string, name: string): boolean {
  const source = glob
    .replace(/[^*?]/g, (character) => character.replace(/\W/, "\\$&"))
    .replaceAll("*", ".*")
    .replaceAll("?", ".");
  return new RegExp(`^${source}$`, "i").test(name);
}

function matchesHosts(field: string, name: string): boolean {
  const [, salt, hash] = /^\|1\|([^|]+)\|([^|]+)$/.exec(field) ?? [];
  if (salt) return createHmac("sha1", Buffer.from(salt, "base64")).update(name).digest("base64") === hash;
  const matching = field.split(",").filter((pattern) => matchesGlob(pattern.replace(/^!/, ""), name));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith("!"));
}

/** The keys that a `known_hosts` file trusts for a host. Certificate authorities are passed over: the provider has no use for them. */
export function trustedKeys(file: string, name: string): HostKey[] {
  const entries = file.split(/\r?\n/).flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = words[0]?.startsWith("@") ? words.shift() : undefined;
    const [hosts = "", type, data] = words;
    return type && data && !hosts.startsWith("#") && matchesHosts(hosts, name) ? [{ marker, type, data }] : [];
  });
  const revoked = entries.filter(({ marker }) => marker === "@revoked").map(({ data }) => data);
  return entries
    .filter(({ marker, data }) => !marker && !revoked.includes(data))
    .map(({ type, data }) => ({ type, data }));
}
