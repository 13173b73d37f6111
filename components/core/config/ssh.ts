import { z } from "zod";
import { isMap } from "../../../cluster/json";
import { type Credential, isUnknown } from "./credentials";
import { complain, delegate, section } from "./section";
import { hostOrAddress, Invalid, matching, password, port, setting, text } from "./values";

/** An address, a name, or an alias of ~/.ssh/config, which may have underscores and in which case counts. */
export function sshDestination(value: unknown): string {
  if (/^[\d.]+$|[:[]/.test(text(value))) return hostOrAddress(value);
  return matching(/^\w[\w.+-]{0,252}$/, "an address, a host name or an SSH alias", "w1.example.com")(value);
}

/** Takes a `.pub` file's line, or one of `ssh-keyscan`'s. */
function publicKey(value: unknown): string {
  if (isUnknown(text(value))) return text(value);
  const [key, ...others] =
    text(value).match(/(?<=^|\s)(ssh-(ed25519|rsa)|ecdsa-sha2-nistp\d+)[ \t]+AAAA[\w+/]+=*(?=$|\s)/g) ?? [];
  if (!key || others.length > 0) {
    throw new Invalid("That is not one public key.", "Give the line of /etc/ssh/ssh_host_ed25519_key.pub.");
  }
  return key;
}

const loginShape = {
  /** Who logs in. Anyone but root needs sudo. Default: the `User` in ssh's config, or root; for a bastion, the stack's. */
  user: setting<string, Credential>(text).optional(),
  /** The SSH server's port. Default: the `Port` in ssh's config, or 22. */
  port: setting(port).optional(),
  /** The machine's public key, like `ssh-ed25519 AAAA…`. No other is then trusted. Default: those in `knownHosts`. */
  hostKey: setting<string, Credential>(publicKey).optional(),
  /** A key's path, or its text as a secret. Default: the keys that ssh would use; for a bastion, the stack's. */
  privateKey: setting<string, Credential>(text).optional(),
  /** The key's, as a secret. */
  passphrase: setting<string, Credential>(password).optional(),
  /** For logging in without a key, as a secret. */
  password: setting<string, Credential>(password).optional(),
};

const bastionMap = section({
  /** The bastion's name, address or SSH alias. */
  address: setting<string, Credential>(sshDestination),
  ...loginShape,
});

export type Bastion = z.output<typeof bastionMap>;

/** Splits one host in the syntax of `ssh -J`, and checks no part. */
export function splitJump(jump: string): Bastion | undefined {
  const [, user, host, number] = /^(?:(.+)@)?(\[.+\]|[^:]+|[\da-f]*(?::[\da-f]*){2,})(?::(\d+))?$/i.exec(jump) ?? [];
  if (host === undefined) return undefined;
  return { address: host.replace(/^\[(.*)\]$/, "$1"), ...(user && { user }), ...(number && { port: Number(number) }) };
}

function jumpHost(value: unknown): Bastion {
  const jump = text(value).includes(",") ? undefined : splitJump(text(value));
  if (!jump) {
    throw new Invalid(
      "That is not one host.",
      "Write it like ops@bastion.example.com:22. Several jumps go in ~/.ssh/config, as a ProxyJump.",
    );
  }
  return { ...jump, address: sshDestination(jump.address), ...(jump.port !== undefined && { port: port(jump.port) }) };
}

const bastionSchema = z.custom<string | z.input<typeof bastionMap>>().transform((value: unknown, context) => {
  if (value === false || (typeof value === "string" && /^\s*(none|false)\s*$/i.test(value))) return "none" as const;
  if (isMap(value) && !value.address) {
    complain(context, ["address"], "The bastion has no address.", "Write it like {address: bastion.example.com}.");
    return z.NEVER;
  }
  return delegate<Bastion>(isMap(value) ? bastionMap : setting(jumpHost), value, context) ?? z.NEVER;
});

/** Nothing has a default here, because a host's own settings are laid over the stack's. */
export const sshSchema = section({
  ...loginShape,
  /** For sudo, as a secret. Default: the login's password, if that is set. */
  sudoPassword: setting<string, Credential>(password).optional(),
  /**
   * The only file of trusted host keys. A host that is due and not in it is refused. See docs/reference/workers.md#host-keys.
   * Default: the files that ssh reads, such as `~/.ssh/known_hosts`.
   */
  knownHosts: setting(text).optional(),
  /**
   * A host to connect through: `user@host:port`, a map, or `none`. It never gets the hosts' password. Default: the
   * `ProxyJump` or `ProxyCommand` in ssh's config.
   */
  bastion: bastionSchema.optional(),
});

export type SshSettings = z.output<typeof sshSchema>;
