// What vouches for a host, and the command that adds a host for which nothing does.
import { quote } from "shlex";
import { expandHome } from "../../../cluster/api/kubeconfig";
import { type KnownKeys, knownHostsName } from "./known-hosts";
import { quotedPath, type SshConfig } from "./openssh";

export interface Trust {
  /** The name under which ssh looks for the host. */
  readonly name: string;
  /** Whether there is a key, or a certificate authority, that is not revoked. */
  readonly isKnown: boolean;
  readonly hasRevokedKey: boolean;
  /** The one key that the provider is given, if there is one that it can check. */
  readonly hostKey: string | undefined;
  /** Set if the host is known only by its name in the stack, which ssh has to be told. */
  readonly alias: string | undefined;
}

/** The provider can use an RSA key only with SHA-1, which current servers refuse. */
const providerKeyTypes = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"];

/** @param stackName The host's name in the stack. */
export function trustIn(
  keysOf: KnownKeys,
  { host, port, options }: Pick<SshConfig, "host" | "port" | "options">,
  stackName = host,
): Trust {
  const [name, byStackName] = [options.hostkeyalias ?? knownHostsName(host, port), knownHostsName(stackName, port)];
  // ssh also takes the key of port 22 for another port.
  const names = options.hostkeyalias ? [name] : [...new Set([name, byStackName, host])];
  const found = names.map((each) => ({ name: each, lines: keysOf(each) }));
  const lines = found.flatMap((each) => each.lines);
  const revoked = new Set(lines.filter(({ marker }) => marker === "@revoked").map(({ data }) => data));

  const keys = found.map((each) => each.lines.filter(({ marker }) => !marker)).find(({ length }) => length > 0) ?? [];
  const good = keys.filter(({ data }) => !revoked.has(data));
  const hasAuthority = lines.some(({ marker, data }) => marker === "@cert-authority" && !revoked.has(data));
  // Of two keys of one type the later is the newer.
  const key = providerKeyTypes.map((type) => good.findLast((each) => each.type === type)).find(Boolean);
  const knownAs = found.find((each) => each.lines.some(({ marker }) => marker !== "@revoked"))?.name;
  const hasRevokedKey = good.length < keys.length;
  return {
    name,
    isKnown: good.length > 0 || hasAuthority,
    hasRevokedKey,
    hostKey: key && `${key.type} ${key.data}`,
    // Under another name ssh would miss a revocation.
    alias: knownAs === name || knownAs === host || hasRevokedKey ? undefined : knownAs,
  };
}

/** @param jump The stack's bastion, as `ssh -J` takes it. */
export function commandToAdd(destination: string, config: SshConfig, file: string, jump: string | undefined): string {
  const { host, port, flags, options } = config;
  const path = expandHome(file);
  if (!jump && !options.proxyjump && !options.proxycommand && !options.hostkeyalias) {
    return `ssh-keyscan -p ${port} ${quote(host)} >> ${quote(path)}`;
  }
  // ssh-keyscan connects only directly, and knows no alias. ssh shows the fingerprint, and asks.
  const set = [
    "StrictHostKeyChecking=ask",
    `UserKnownHostsFile=${/[\s"'\\]/.test(path) ? quotedPath(path) : path}`,
    ...(options.controlpath ? ["ControlPath=none"] : []),
  ];
  const words = ["ssh", ...flags, ...(jump ? ["-J", jump] : []), ...set.flatMap((option) => ["-o", option])];
  return [...words, destination].map(quote).join(" ");
}
