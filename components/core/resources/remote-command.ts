import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { allFinished } from "../../../cluster/waiting";
import { type HostWork, invocation, words } from "../ssh/invocation";
import type { Login } from "../ssh/logins";
import type { ClusterConnection } from "./connect";
import { unknownOutput, valueIfKnown } from "./engine";
import { refuseIfSkipped } from "./ordering";
import { connectionTo, requireAnswer } from "./ssh-connection";

/** Work that another step feeds, and whose output is data and not progress. */
export interface PipedWork extends HostWork {
  readonly piped: pulumi.Output<string>;
}

type Work = HostWork<Login | pulumi.Output<Login>> | PipedWork;

interface Placement {
  readonly parent: pulumi.Resource;
  readonly dependsOn: pulumi.Resource[];
  /** The host's name, if the Command always goes to the same one. */
  readonly host?: string;
}

const fixed = { logging: "stdout", addPreviousOutputInEnv: false } as const;
const additionalSecretOutputs = ["stdin"];

/** It ignores all its inputs, so it needs no credentials, and a new key, user or bastion runs nothing. */
function idleCommand(name: string, opts: Placement): remote.Command {
  const ignoreChanges = ["connection", "create", "stdin", ...Object.keys(fixed)];
  const args = { ...fixed, connection: { host: "unused.invalid" } };
  return new remote.Command(name, args, { ...opts, additionalSecretOutputs, ignoreChanges });
}

/** By the resource that they follow: the trial of the Command that was declared last. */
const trials = new WeakMap<pulumi.Resource, Promise<unknown>>();

/**
 * The login, once the Command's turn has come and its host has been seen to answer. Commands that go side by side still
 * start in the order of their declaration, from which the next run tells which join has failed.
 */
function onceAnswered(
  login: Work["login"],
  { afterword }: ClusterConnection,
  { parent, dependsOn }: Placement,
): pulumi.Output<Login> {
  const given = pulumi.output<unknown>(login) as pulumi.Output<Login>;
  if (pulumi.runtime.isDryRun()) return given;
  const [previous = parent] = dependsOn;
  const earlier = trials.get(previous);
  const trial = async (): Promise<pulumi.Output<Login>> => {
    await Promise.all(dependsOn.map(({ urn }) => valueIfKnown(urn)));
    // It is unknown if it follows from a step that has failed.
    const known = await valueIfKnown(given);
    await allFinished([known && requireAnswer(known.value, afterword), earlier]);
    return given;
  };
  const answered = trial();
  trials.set(
    previous,
    answered.then(
      () => setImmediate(),
      () => undefined,
    ),
  );
  return pulumi.output<unknown>(answered) as pulumi.Output<Login>;
}

function dueCommand(name: string, target: ClusterConnection, work: Work, opts: Placement): remote.Command {
  const piped = "piped" in work ? work.piped : undefined;
  const script = {
    ...work.script,
    args: [...work.script.args, ...(piped ? [] : words({ afterword: target.afterword }))],
  };
  const run = randomUUID();
  const login = onceAnswered(work.login, target, opts);
  const { command, stdin } = login.apply((one) => invocation(script, one, run));
  const args = {
    ...fixed,
    ...(piped && { logging: "none" as const }),
    connection: login.apply(connectionTo),
    create: target.isKubeconfigUnknown ? unknownOutput() : command,
    stdin: pulumi.secret(pulumi.concat(stdin, piped ?? "")),
  };
  const resource = new remote.Command(name, args, { ...opts, additionalSecretOutputs });
  refuseIfSkipped(resource, name, run);
  return resource;
}

/**
 * The only place that makes a remote Command. It never has a `delete`.
 *
 * State keeps the inputs of a Command that has run. So work with a password or a token of the stack's goes to a second
 * Command, which is deleted when the stack no longer has those.
 */
export function declareHostCommand(
  name: string,
  target: ClusterConnection,
  work: Work | undefined,
  opts: Placement,
): remote.Command {
  const { hostsWithSecrets } = target;
  const hasSecrets = opts.host === undefined ? hostsWithSecrets.size > 0 : hostsWithSecrets.has(opts.host);
  if (hasSecrets) idleCommand(name, opts);
  const own = hasSecrets ? `${name}:secrets` : name;
  return work ? dueCommand(own, target, work, opts) : idleCommand(own, opts);
}
