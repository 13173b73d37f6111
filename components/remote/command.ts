import { remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { type HostScript, invocation } from "./invocation";
import type { Login } from "./logins";

/** The provider retries a wrong host key as patiently as a refused port, ten times unless told. */
const dialRetries = 3;

export interface HostWork {
  readonly login: Login;
  readonly script: HostScript;
}

/**
 * The only place that makes a remote Command. Without `work` it keeps the resource and ignores all its inputs, so it
 * needs no credentials, and a new key or user runs nothing. It never has a `delete`.
 */
export function declareHostCommand(
  name: string,
  work: HostWork | undefined,
  opts: pulumi.CustomResourceOptions,
): remote.Command {
  const fixed = { logging: "stdout", addPreviousOutputInEnv: false } as const;
  const secretOpts = { ...opts, additionalSecretOutputs: ["stdin"] };
  if (!work) {
    const ignoreChanges = ["connection", "create", "stdin", ...Object.keys(fixed)];
    return new remote.Command(
      name,
      { ...fixed, connection: { host: "unused.invalid" } },
      { ...secretOpts, ignoreChanges },
    );
  }
  const { host, port, user, privateKey, hostKey } = work.login;
  const { command, stdin } = invocation(work.script, user);
  const connection = { host, port, user, privateKey, hostKey, dialErrorLimit: dialRetries };
  return new remote.Command(name, { ...fixed, connection, create: command, stdin: pulumi.secret(stdin) }, secretOpts);
}
