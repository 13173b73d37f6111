import { readFileSync } from "node:fs";
import { quote } from "shlex";
import { expandHome } from "../../cluster/api/kubeconfig";
import { type Findings, settingPath } from "../config/findings";
import type { Host } from "../config/hosts";
import { knownHostsName, trustedKeys } from "./known-hosts";
import type { SshSettings } from "./settings";

/** All that it takes to log in to one host. */
export interface Login {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly privateKey: string | undefined;
  readonly hostKey: string;
}

/** The provider takes one key. It can use an RSA key only with SHA-1, which current servers refuse. */
const usableKeyTypes = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"];

function readIfPossible(path: string): string | undefined {
  try {
    return readFileSync(expandHome(path), "utf8");
  } catch {
    return undefined;
  }
}

function needsPassphrase(key: string): boolean {
  const [, body] = /BEGIN OPENSSH PRIVATE KEY-----([^-]+)/.exec(key) ?? [];
  // The format begins with its own name and then the cipher's.
  return body ? !Buffer.from(body, "base64").subarray(15, 23).includes("none") : key.includes("ENCRYPTED");
}

function readPrivateKey({ privateKey }: SshSettings, findings: Findings): string | undefined {
  const path = settingPath("ssh", "privateKey");
  if (privateKey === undefined) {
    if (process.env.SSH_AUTH_SOCK) return undefined;
    findings.refuse({
      path,
      reason: "It is not set, and no SSH agent runs.",
      remedy: "Set it to a key's path, or start an agent and add the key.",
    });
    return undefined;
  }

  const inline = privateKey.includes("PRIVATE KEY");
  const key = inline ? privateKey : readIfPossible(privateKey);
  // Text that is neither a whole key nor plainly a path may still be most of a key.
  const value = /^[~./][^\n]{0,200}$/.test(privateKey) ? privateKey : undefined;
  if (key === undefined) {
    findings.refuse({
      path,
      value,
      reason: "That file cannot be read.",
      remedy: "Give a private key's path, or its text as a secret.",
    });
  } else if (!key.includes("PRIVATE KEY")) {
    findings.refuse({ path, value, reason: "That is not a private key.", remedy: "Give the file without .pub." });
  } else if (needsPassphrase(key)) {
    findings.refuse({
      path,
      value,
      reason: "The key has a passphrase.",
      remedy: "Add it to an SSH agent and leave this setting out.",
    });
  }
  return key === undefined ? undefined : `${key.replaceAll("\r", "").trim()}\n`;
}

function findHostKey(
  host: Host,
  { port, knownHosts }: SshSettings,
  file: string,
  findings: Findings,
): string | undefined {
  const name = knownHostsName(host.address, port);
  const byAddress = trustedKeys(file, name);
  const keys = byAddress.length > 0 ? byAddress : trustedKeys(file, knownHostsName(host.name, port));
  // Of two keys of one type the later is the newer.
  const key = usableKeyTypes.map((type) => keys.findLast((candidate) => candidate.type === type)).find(Boolean);
  if (key) return `${key.type} ${key.data}`;
  findings.refuse({
    path: settingPath("hosts", host.key),
    reason: `${knownHosts} has no ${keys.length > 0 ? "Ed25519 or ECDSA " : ""}key for ${name}, so Weft cannot tell that machine from an impostor.`,
    remedy: `Add it, then check its fingerprint: ssh-keyscan -p ${port} -t ed25519,ecdsa ${host.address} >> ${quote(expandHome(knownHosts))}`,
  });
  return undefined;
}

/** Reads the user's SSH files, and only if there is a host to log in to. */
export function resolveLogins(hosts: readonly Host[], settings: SshSettings, findings: Findings): Map<Host, Login> {
  const logins = new Map<Host, Login>();
  if (hosts.length === 0) return logins;
  const privateKey = readPrivateKey(settings, findings);
  const file = readIfPossible(settings.knownHosts) ?? "";
  for (const host of hosts) {
    const hostKey = findHostKey(host, settings, file, findings);
    if (hostKey) {
      logins.set(host, { host: host.address, port: settings.port, user: settings.user, privateKey, hostKey });
    }
  }
  return logins;
}
