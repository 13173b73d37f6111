import { isAbsolute } from "node:path";
import { quote } from "shlex";
import { expandHome } from "../../../cluster/api/kubeconfig";
import { readIfPossible } from "../config/credentials";
import { type Diagnostics, settingPath } from "../config/diagnostics";
import type { Host } from "../config/hosts";
import { knownHostsName, parseKnownHosts, type TrustedKeys } from "./known-hosts";
import { type PrivateKey, readPrivateKey } from "./private-key";
import type { Bastion, SshSettings } from "../config/ssh";

/** One SSH connection. */
export interface Hop extends Partial<PrivateKey> {
  readonly host: string;
  readonly port: number;
  readonly user: string;
  readonly password: string | undefined;
  readonly hostKey: string;
}

/** All that it takes to become root on one host. */
export interface Login extends Hop {
  readonly sudoPassword: string | undefined;
  readonly bastion: Hop | undefined;
}

/** A machine to connect to, with the settings that apply to it. */
interface Destination extends Bastion {
  /** Another name under which the machine's key may be known. */
  readonly alias?: string;
  readonly knownHosts: string;
  readonly path: string;
  readonly keyPath: string;
  /** The machine from which this one can be reached, if that is not the user's. */
  readonly via?: Bastion | undefined;
}

const defaults = { user: "root", port: 22, knownHosts: "~/.ssh/known_hosts" } as const;

/** The provider takes one key. It can use an RSA key only with SHA-1, which current servers refuse. */
const usableKeyTypes = ["ssh-ed25519", "ecdsa-sha2-nistp256", "ecdsa-sha2-nistp384", "ecdsa-sha2-nistp521"];

/** Stands for a missing host key in a preview. An empty one would make the provider trust any host. */
const unknownHostKey = "unknown";

function scanCommand({ address, port = defaults.port, knownHosts, via }: Destination): string {
  const jump = via
    ? `ssh -p ${via.port ?? defaults.port} ${quote(`${via.user ?? defaults.user}@${via.address}`)} `
    : "";
  return `${jump}ssh-keyscan -p ${port} -t ed25519,ecdsa ${address} >> ${quote(expandHome(knownHosts))}`;
}

/** Finds how to log in to hosts. It reads the user's SSH files only when it is asked for a host. */
export class Logins {
  private readonly knownHosts = new Map<string, TrustedKeys>();

  constructor(
    private readonly stack: SshSettings,
    private readonly diagnostics: Diagnostics,
  ) {}

  userOn(host: Host): string {
    return host.ssh.user ?? this.stack.user ?? defaults.user;
  }

  /** Refuses the run if something is wrong. If only this machine lacks a credential, a preview still gets a login. */
  to(host: Host): Login | undefined {
    const settings = { ...defaults, ...this.stack, ...host.ssh };
    const pathOf = (key: keyof SshSettings, ...rest: string[]): string =>
      key in host.ssh ? settingPath("hosts", host.key, "ssh", key, ...rest) : settingPath("ssh", key, ...rest);
    const { knownHosts } = settings;
    // For the bastion the stack's user and key beat a host's own. No password goes to a machine that it is not for.
    const { user, privateKey, passphrase } = { ...host.ssh, ...this.stack };
    const via =
      typeof settings.bastion === "object" ? { user, privateKey, passphrase, ...settings.bastion } : undefined;
    const keyPath = pathOf("privateKey");

    const path = settingPath("hosts", host.key);
    const target = this.hop({ ...settings, address: host.address, alias: host.name, path, keyPath, via });
    const bastion =
      via &&
      this.hop({
        ...via,
        knownHosts,
        path: pathOf("bastion"),
        keyPath: privateKey && via.privateKey === privateKey ? keyPath : pathOf("bastion", "privateKey"),
      });
    if (!target || (via && !bastion)) return undefined;
    return { ...target, bastion, sudoPassword: settings.sudoPassword ?? settings.password };
  }

  private hop(destination: Destination): Hop | undefined {
    const { address, port = defaults.port, user = defaults.user, password } = destination;
    const key = this.privateKey(destination);
    const hostKey = this.hostKey(destination, key !== undefined);
    return hostKey === undefined ? undefined : { host: address, port, user, password, hostKey, ...key };
  }

  /** Empty if a password or the agent will do, and unset if nothing will. */
  private privateKey(destination: Destination): Partial<PrivateKey> | undefined {
    const { privateKey, passphrase, password, keyPath: path } = destination;
    if (privateKey !== undefined) {
      const read = readPrivateKey(privateKey, passphrase);
      if ("privateKey" in read) return read;
      this.diagnostics.refuse({ path, ...read });
      return undefined;
    }
    if (password !== undefined || process.env.SSH_AUTH_SOCK) return {};
    this.diagnostics.refuse({
      path,
      reason: "It is not set, and no SSH agent runs.",
      remedy: "Set it to a key's path, start an agent and add the key, or set `password` beside it as a secret.",
      lacking: "SSH key",
    });
    return undefined;
  }

  private hostKey(destination: Destination, canLogIn: boolean): string | undefined {
    const { address, alias = address, port = defaults.port, knownHosts, path } = destination;
    const trustedKeys = this.knownHosts.get(knownHosts) ?? parseKnownHosts(readIfPossible(knownHosts) ?? "");
    this.knownHosts.set(knownHosts, trustedKeys);
    const name = knownHostsName(address, port);
    const byAddress = trustedKeys(name);
    const keys = byAddress.length > 0 ? byAddress : trustedKeys(knownHostsName(alias, port));
    // Of two keys of one type the later is the newer.
    const key = usableKeyTypes.map((type) => keys.findLast((candidate) => candidate.type === type)).find(Boolean);
    if (key) return `${key.type} ${key.data}`;
    // Someone who cannot log in has no reason to know the host. A file of the project is the same for everyone.
    const isMissingLocally = !canLogIn && isAbsolute(expandHome(knownHosts));
    this.diagnostics.refuse({
      path,
      reason: `${knownHosts} has no ${keys.length > 0 ? "Ed25519 or ECDSA " : ""}key for ${name}, so Weft cannot tell that machine from an impostor.`,
      remedy: `Add it, then check its fingerprint: ${scanCommand(destination)}`,
      ...(isMissingLocally && { lacking: "host key" }),
    });
    return isMissingLocally ? unknownHostKey : undefined;
  }
}
