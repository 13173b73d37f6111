import { z } from "zod";
import { isMap } from "../../../cluster/json";
import type { Credential } from "./credentials";
import { complain, delegate, section } from "./section";
import { hostOrAddress, Invalid, password, port, setting, text } from "./values";

const loginShape = {
  /** Who logs in. Anyone but root needs sudo. Default: `root`; for a bastion, the stack's. */
  user: setting(text).optional(),
  /** The SSH server's port. Default: `22`. */
  port: setting(port).optional(),
  /** A key's path, or its text as a secret. Default: the keys of the SSH agent; for a bastion, the stack's. */
  privateKey: setting<string, Credential>(text).optional(),
  /** The key's, as a secret. */
  passphrase: setting<string, Credential>(password).optional(),
  /** For logging in without a key, as a secret. */
  password: setting<string, Credential>(password).optional(),
};

const bastionMap = section({
  /** The bastion's name or address. */
  address: setting(hostOrAddress),
  ...loginShape,
});

export type Bastion = z.output<typeof bastionMap>;

/** Reads a bastion in the syntax of `ssh -J`. */
function jumpHost(value: unknown): Bastion {
  const match = /^(?:(.+)@)?(\[.+\]|[^:]+|[\da-f]*(?::[\da-f]*){2,})(?::(\d+))?$/i.exec(text(value));
  if (!match || text(value).includes(",")) {
    throw new Invalid("That is not one host.", "Write it like ops@bastion.example.com:22.");
  }
  const [, user, host, number] = match;
  return { address: hostOrAddress(host), ...(user && { user }), ...(number && { port: port(number) }) };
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
   * The file of trusted host keys. A host that is due and not in it is refused. See docs/workers.md#ssh.
   * Default: `~/.ssh/known_hosts`.
   */
  knownHosts: setting(text).optional(),
  /** A host to connect through: `user@host:port`, a map, or `none`. It never gets the hosts' password. */
  bastion: bastionSchema.optional(),
});

export type SshSettings = z.output<typeof sshSchema>;
