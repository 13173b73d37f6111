import { existsSync, writeFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { expandHome } from "../../../cluster/api/kubeconfig";
import { Failure } from "../../../cluster/failure";
import { privateFolder } from "../../../cluster/private-folder";
import { isUnknown, readIfPossible } from "../config/credentials";
import { type Diagnostics, settingPath } from "../config/diagnostics";
import type { Host } from "../config/hosts";
import type { Bastion, SshSettings } from "../config/ssh";
import { contentHash } from "../kube/encoding";
import { commandToAdd, type Trust, trustIn } from "./host-keys";
import { type KnownKeys, parseKnownHosts } from "./known-hosts";
import { OpenSsh, type SshConfig } from "./openssh";
import { callFor, jumpsOf, needsOpenSsh, type OpenSshCall } from "./openssh-options";
import { type PrivateKey, readPrivateKey } from "./private-key";

/** One SSH connection. */
export interface Hop extends Partial<PrivateKey> {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string | undefined;
  readonly hostKey: string;
  readonly bastion: Hop | undefined;
  /** How OpenSSH makes this connection. Unset on a machine without it. */
  readonly openSsh: OpenSshCall | undefined;
  /** The provider cannot make this connection, or the one to its bastion. */
  readonly needsOpenSsh: boolean;
}

/** All that it takes to become root on one host. */
export interface Login extends Hop {
  readonly sudoPassword: string | undefined;
}

/** A machine to connect to, with the stack's settings for it. */
interface Destination extends Bastion {
  /** The host's name in the stack, under which its key may be known too. */
  readonly name?: string;
  readonly knownHosts: string | undefined;
  readonly path: string;
  readonly keyPath: string;
  /** The machine from which this one is reached. If it is unset, ssh's config decides. */
  readonly via?: Destination | "none" | undefined;
  /** The machine is a ProxyJump host. Weft logs in there as ssh would, with the stack's key only if ssh has none. */
  readonly isJump?: boolean;
}

const defaults = { user: "root", port: 22, knownHosts: "~/.ssh/known_hosts" } as const;

/** Stands for a host key that the provider cannot be given. An empty one would make it trust any host. */
const unknownHostKey = "unknown";

const mostJumps = 6;

/** The plans of one run share their settings, and so OpenSSH's answers. */
const clients = new WeakMap<SshSettings, OpenSsh | undefined>();

function withoutOpenSsh({ address, port = defaults.port, user = defaults.user }: Destination): SshConfig {
  const files = { identityFiles: [], certificateFiles: [], userKnownHosts: [], globalKnownHosts: [] };
  return { host: address.toLowerCase(), port, user, flags: [], options: {}, ...files };
}

/** The first jump of a ProxyJump goes as its own config says, and each other through the one before. */
function viaOf(destination: Destination, config: SshConfig): Destination | undefined {
  const { via, knownHosts, path, keyPath, privateKey, passphrase } = destination;
  if (via) return via === "none" ? undefined : via;
  const shared = { knownHosts, path, keyPath, privateKey, passphrase, isJump: true };
  return jumpsOf(config, destination.address).reduce<Destination | undefined>(
    (earlier, jump) => ({ ...jump, ...shared, via: earlier }),
    undefined,
  );
}

let hostKeysFolder: string | undefined;

/** A key that the stack gives becomes the only file of trusted keys, since OpenSSH takes it in no other form. */
function withOwnHostKey(destination: Destination): Destination {
  const { hostKey } = destination;
  if (hostKey === undefined) return destination;
  const knownHosts = join((hostKeysFolder ??= privateFolder()), contentHash(hostKey));
  writeFileSync(knownHosts, `* ${hostKey}\n`);
  return { ...destination, knownHosts };
}

/** Finds how to log in to hosts. It asks OpenSSH and reads the user's SSH files only when it is asked for a host. */
export class Logins {
  private readonly knownHosts = new Map<string, KnownKeys>();

  constructor(
    private readonly stack: SshSettings,
    private readonly diagnostics: Diagnostics,
  ) {}

  userOn(host: Host): string {
    const destination = this.destinationOf(host);
    return this.orRefuse(() => this.configOf(destination).user) ?? destination.user ?? defaults.user;
  }

  /** The host with the address and port to which ssh connects, in place of an alias. Only for a host that is due. */
  resolve(host: Host): Host {
    const config = this.orRefuse(() => this.configOf(this.destinationOf(host)));
    if (!config) return host;
    const isOwnPort = config.port !== (host.ssh.port ?? this.stack.port ?? defaults.port);
    const ssh = { ...host.ssh, ...(isOwnPort && { port: config.port }) };
    return { ...host, address: config.host, ssh, unresolved: host.unresolved ?? host };
  }

  /** Refuses the run if something is wrong. If only this machine lacks a credential, a preview still gets a login. */
  to(host: Host): Login | undefined {
    const { password, sudoPassword = password } = { ...this.stack, ...host.ssh };
    const target = this.orRefuse(() => this.hop(this.destinationOf(host), 0));
    return target && { ...target, sudoPassword };
  }

  private get openSsh(): OpenSsh | undefined {
    if (!clients.has(this.stack)) clients.set(this.stack, OpenSsh.find());
    return clients.get(this.stack);
  }

  private orRefuse<T>(ask: () => T): T | undefined {
    try {
      return ask();
    } catch (error) {
      if (!(error instanceof Failure)) throw error;
      this.diagnostics.refuse({
        path: settingPath("ssh"),
        reason: `OpenSSH cannot say how to reach a host that is due. ${error.message}`,
        remedy: "Mend ~/.ssh/config. `ssh -G HOST` shows what it gives for a host.",
      });
      return undefined;
    }
  }

  private destinationOf(given: Host): Destination {
    const host = given.unresolved ?? given;
    const { bastion, knownHosts, ...settings } = { ...this.stack, ...host.ssh };
    const pathOf = (key: keyof SshSettings, ...rest: string[]): string =>
      key in host.ssh ? settingPath("hosts", host.key, "ssh", key, ...rest) : settingPath("ssh", key, ...rest);
    const keyPath = pathOf("privateKey");
    // For the bastion the stack's user and key beat a host's own. No password goes to a machine that it is not for.
    const { user, privateKey, passphrase } = { ...host.ssh, ...this.stack };
    const through = (own: Bastion): Destination => ({
      ...{ user, privateKey, passphrase, ...own, knownHosts },
      path: pathOf("bastion"),
      keyPath: privateKey && (own.privateKey ?? privateKey) === privateKey ? keyPath : pathOf("bastion", "privateKey"),
    });
    const via = typeof bastion === "object" ? through(bastion) : bastion;
    const { address, name, key } = host;
    return { ...settings, address, name, knownHosts, path: settingPath("hosts", key), keyPath, via };
  }

  private configOf(destination: Destination): SshConfig {
    const { address, user, port, via, isJump } = destination;
    const flags = [
      ...(user === undefined ? [] : ["-l", user]),
      ...(port === undefined ? [] : ["-p", String(port)]),
      ...(via === "none" ? ["-o", "ProxyCommand=none"] : []),
    ];
    if (this.openSsh) {
      return this.openSsh.configOf(address, flags, isJump || user !== undefined ? undefined : defaults.user);
    }
    if (existsSync(expandHome("~/.ssh/config"))) {
      this.diagnostics.warn("~/.ssh/config is not read, because OpenSSH's `ssh` does not run on this machine.");
    }
    return withoutOpenSsh(destination);
  }

  private hop(given: Destination, jumps: number): Hop | undefined {
    const destination = withOwnHostKey(given);
    const { address, password, knownHosts } = destination;
    if (jumps > mostJumps) throw new Failure(`The way through ${address} has a loop, or over ${mostJumps} jumps.`);
    const config = this.configOf(destination);
    const hasKeyFile = (): boolean => config.identityFiles.some((file) => this.openSsh?.canOpen(file));
    const key = this.privateKey(destination, config, hasKeyFile);
    const trust = trustIn((name) => this.knownKeys(name, destination, config), config, destination.name);
    const isTrusted =
      [address, given.hostKey].some(isUnknown) || this.checkTrust(destination, config, trust, key !== undefined);
    const via = viaOf(given, config);
    const bastion = via && this.hop(via, jumps + 1);
    if (!isTrusted || (via && !bastion)) return undefined;

    const keyFile = key?.privateKey === undefined ? undefined : destination.privateKey;
    const way = { address, config, trust, knownHosts, keyFile, password, hasKeyFile, bastion, isBastion: jumps > 0 };
    return {
      ...{ host: config.host, port: config.port, user: config.user, password, ...key },
      hostKey: trust.hostKey ?? unknownHostKey,
      bastion,
      openSsh: this.openSsh && callFor(way),
      needsOpenSsh: this.openSsh !== undefined && needsOpenSsh(way),
    };
  }

  /** Empty if a password, an agent or a key of ssh's will do, and unset if nothing will. */
  private privateKey(
    { privateKey, passphrase, password, keyPath: path, isJump }: Destination,
    { options }: SshConfig,
    hasKeyFile: () => boolean,
  ): Partial<PrivateKey> | undefined {
    const hasOther = (): boolean =>
      Boolean(process.env.SSH_AUTH_SOCK) ||
      (options.identityagent ?? "none") !== "none" ||
      options.pkcs11provider !== undefined ||
      hasKeyFile();
    if (privateKey !== undefined && !(isJump && hasOther())) {
      const read = readPrivateKey(privateKey, passphrase);
      if ("privateKey" in read) return read;
      this.diagnostics.refuse({ path, ...read });
      return undefined;
    }
    if (password !== undefined || hasOther()) return {};
    this.diagnostics.refuse({
      path,
      reason: `It is not set, ${this.openSsh ? "ssh has no key file that opens without a passphrase, " : ""}and no SSH agent runs.`,
      remedy: "Set it to a key's path, start an agent and add the key, or set `password` beside it as a secret.",
      lacking: "SSH key",
    });
    return undefined;
  }

  private knownKeys(name: string, { knownHosts }: Destination, config: SshConfig): ReturnType<KnownKeys> {
    const { openSsh } = this;
    if (openSsh && knownHosts === undefined) {
      return [...config.globalKnownHosts, ...config.userKnownHosts.toReversed()].flatMap((file) =>
        openSsh.keysOf(name, file),
      );
    }
    const file = knownHosts ?? defaults.knownHosts;
    const keysOf = this.knownHosts.get(file) ?? parseKnownHosts(readIfPossible(file) ?? "");
    this.knownHosts.set(file, keysOf);
    return keysOf(name);
  }

  /** Refuses a host that nothing vouches for. False if a preview cannot go on either. */
  private checkTrust(destination: Destination, config: SshConfig, trust: Trust, canLogIn: boolean): boolean {
    const { address, knownHosts, path, via } = destination;
    const { knownhostscommand, verifyhostkeydns } = config.options;
    // What a command or DNS says of a key, ssh learns only when it connects.
    const asksElsewhere = knownHosts === undefined && (knownhostscommand !== undefined || verifyhostkeydns === "true");
    if (this.openSsh ? trust.isKnown || asksElsewhere : trust.hostKey !== undefined) return true;

    const file = knownHosts ?? config.userKnownHosts[0] ?? defaults.knownHosts;
    const what = trust.isKnown ? "no Ed25519 or ECDSA key" : trust.hasRevokedKey ? "only a revoked key" : "no key";
    const jump = typeof via === "object" ? this.configOf(via) : undefined;
    const through = typeof via === "object" && jump ? `${jump.user}@[${via.address}]:${jump.port}` : undefined;
    // Someone who cannot log in has no reason to know the host. A file of the project is the same for everyone.
    const isMissingLocally = !canLogIn && isAbsolute(expandHome(file));
    this.diagnostics.refuse({
      path,
      reason: `${file} has ${what} for ${trust.name}, so Weft cannot tell that machine from an impostor.`,
      remedy: trust.isKnown
        ? "Add such a key, or install OpenSSH's client, with which Weft takes any key and certificate authority."
        : `Add it, then check its fingerprint: ${commandToAdd(address, config, file, through)}`,
      ...(isMissingLocally && { lacking: "host key" }),
    });
    return isMissingLocally;
  }
}
