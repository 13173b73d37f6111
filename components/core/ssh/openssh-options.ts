// What ssh's config and the stack's settings mean for one connection: who can make it, and what ssh is told.
import { existsSync } from "node:fs";
import { expandHome } from "../../../cluster/api/kubeconfig";
import { Failure } from "../../../cluster/failure";
import { type Bastion, splitJump } from "../config/ssh";
import type { Trust } from "./host-keys";
import type { Hop } from "./logins";
import { hasTokens, quotedPath, type SshConfig } from "./openssh";

export interface OpenSshCall {
  readonly destination: string;
  readonly flags: readonly string[];
  /** Each is a value for `-o`. */
  readonly options: readonly string[];
  /** The user's own, unless the stack's bastion takes its place. */
  readonly proxyCommand: string | undefined;
}

interface Way {
  readonly address: string;
  readonly config: SshConfig;
  readonly trust: Trust;
  readonly bastion: Hop | undefined;
  readonly isBastion: boolean;
  /** These three are the stack's. `keyFile` may be the key's text. */
  readonly knownHosts: string | undefined;
  readonly keyFile: string | undefined;
  readonly password: string | undefined;
  /** Whether ssh has a key file that opens without a passphrase. */
  readonly hasKeyFile: () => boolean;
}

/** The hosts of a ProxyJump, the nearest first. */
export function jumpsOf({ host, port, user, options }: SshConfig, address: string): Bastion[] {
  const tokens: Readonly<Record<string, string>> = { h: host, n: address, p: String(port), r: user, "%": "%" };
  const list = options.proxyjump?.replace(/%([hnpr%])/g, (_, token: string) => tokens[token] ?? "");
  return (list?.split(",") ?? []).map((text) => {
    const jump = splitJump(text.replace(/^ssh:\/\/|\/$/g, ""));
    if (!jump || jump.address.startsWith("-")) throw new Failure(`ProxyJump ${text} is not a host.`);
    return jump;
  });
}

function certificatesBeside(keyFiles: readonly string[]): string[] {
  return keyFiles.map((file) => expandHome(`${file}-cert.pub`)).filter(existsSync);
}

/** Options that decide where a connection goes or which host is trusted, and that the provider does not have. */
const routing = ["bindaddress", "bindinterface", "revokedhostkeys"];

/** The provider takes one bastion, one plain host key, a password, and the keys of one agent. */
export function needsOpenSsh({ config, trust, bastion, isBastion, keyFile, password, hasKeyFile }: Way): boolean {
  const { options, identityFiles, certificateFiles } = config;
  const isProxied = bastion ? bastion.needsOpenSsh || bastion.bastion !== undefined : "proxycommand" in options;
  if (isProxied || routing.some((option) => option in options)) return true;
  // A shared connection may be the only way past a second factor.
  if (isBastion && existsSync(options.controlpath ?? "")) return true;
  if (trust.hostKey === undefined || trust.hasRevokedKey || certificateFiles.length > 0) return true;
  if (keyFile !== undefined) return certificatesBeside([keyFile]).length > 0;
  if (password !== undefined) return false;
  const choosesKeys = options.identitiesonly === "yes" || "identityagent" in options || "pkcs11provider" in options;
  return choosesKeys || certificatesBeside(identityFiles).length > 0 || hasKeyFile();
}

/** A file's name as an option takes it, where `%` begins a token. */
function literal(file: string): string {
  return quotedPath(expandHome(file).replaceAll("%", "%%"));
}

export function callFor({ address, config, trust, knownHosts, keyFile }: Way): OpenSshCall {
  const { flags, options, identityFiles, certificateFiles, userKnownHosts } = config;
  // An ssh that does not know an option rejects it, and has nothing to turn off.
  const ifKnown = (name: string, ...settings: string[]): string[] => (name in options ? settings : []);
  // ssh would not find a file in $HOME by itself.
  const files = (option: string, names: readonly string[]): string[] =>
    names.map((file) => `${option}=${hasTokens(file) ? quotedPath(file) : literal(file)}`);
  const onlyStackFile = [
    "GlobalKnownHostsFile=/dev/null",
    "VerifyHostKeyDNS=no",
    ...ifKnown("knownhostscommand", "KnownHostsCommand=none"),
  ];
  return {
    destination: address,
    flags,
    options: [
      `UserKnownHostsFile=${(knownHosts === undefined ? userKnownHosts : [knownHosts]).map(literal).join(" ")}`,
      ...(knownHosts === undefined ? [] : onlyStackFile),
      ...(trust.alias === undefined ? [] : [`HostKeyAlias=${trust.alias}`]),
      ...files("IdentityFile", identityFiles),
      ...files("CertificateFile", [...certificatesBeside(keyFile === undefined ? [] : [keyFile]), ...certificateFiles]),
      ...ifKnown("stdinnull", "StdinNull=no", "SessionType=default", "ForkAfterAuthentication=no"),
      // By default ssh waits for hours for a host that says nothing, or that loses power.
      ...("connecttimeout" in options ? [] : ["ConnectTimeout=90"]),
      ...(options.serveraliveinterval === "0" ? ["ServerAliveInterval=30"] : []),
    ],
    proxyCommand: options.proxycommand,
  };
}
