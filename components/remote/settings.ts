import type { z } from "zod";
import { section } from "../config/section";
import { integer, setting, text } from "../config/values";

export const sshSchema = section({
  /** Any other user than root must have sudo without a password. Default: `root`. */
  user: setting(text).default("root"),
  /** Default: 22. */
  port: setting(integer(1, 65535)).default(22),
  /** A key's path, or its text as a secret. Default: the keys of the SSH agent. */
  privateKey: setting(text).optional(),
  /** The file of trusted host keys. A host that it lacks is refused. Default: `~/.ssh/known_hosts`. */
  knownHosts: setting(text).default("~/.ssh/known_hosts"),
});

export type SshSettings = z.output<typeof sshSchema>;
