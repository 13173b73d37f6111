// A script's remote Command: its SSH connection, the trial login before it, and its idle and due forms.
import { randomUUID } from "node:crypto";
import { setImmediate } from "node:timers/promises";
import { remote, type types } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import pLimit from "p-limit";
import { allFinished } from "../../../cluster/waiting";
import { isUnknown } from "../config/credentials";
import { type HostWork, invocation, words } from "../ssh/invocation";
import type { Hop, Login } from "../ssh/logins";
import { relayTo } from "../ssh/relay";
import { chooseRoute, directly } from "../ssh/route";
import type { SshHop } from "../ssh/trial-login";
import { runError, unknownOutput, valueIfKnown, withoutStackTraces } from "./engine";
import { isOfEarlierRun, refuseIfSkipped } from "./ordering";
import type { ClusterConnection } from "./step";

/** Work that another step feeds, and whose output is data and not progress. */
interface PipedWork extends HostWork {
  readonly piped: pulumi.Output<string>;
}

export type HostCommandWork = HostWork<Login | pulumi.Output<Login>> | PipedWork;

interface Placement {
  readonly parent: pulumi.Resource;
  readonly dependsOn: Promise<pulumi.Resource[]>;
  /** The resource that the Command follows. Commands that follow the same one run side by side. */
  readonly previous: pulumi.Resource;
  /** The host's name, if the Command always goes to the same one. */
  readonly host?: string | undefined;
}

/** The provider retries a wrong host key as it does a refused port, ten times unless told. */
const dialRetries = 3;
/** sshd drops some connections when more than ten arrive together, as they do at a bastion. */
const bastionDialRetries = 6;
const fewAtATime = pLimit(8);
const trialSeconds = 60;

function hasUnknownAddress({ host, user, bastion }: Hop): boolean {
  return [host, user].some(isUnknown) || (bastion !== undefined && hasUnknownAddress(bastion));
}

async function connectionTo(login: Login): Promise<types.input.remote.ConnectionArgs> {
  const isPreview = pulumi.runtime.isDryRun();
  if (login.needsOpenSsh && !isPreview) return { ...(await relayTo(login)), dialErrorLimit: 0 };
  // A preview opens no key, since it may not know one.
  const hopTo = (hop: Hop): SshHop => directly(isPreview ? { ...hop, privateKey: undefined } : hop);
  const proxy = login.bastion && { ...hopTo(login.bastion), dialErrorLimit: bastionDialRetries };
  // Behind a bastion the provider would retry on a tunnel that is closed, and report that in place of the real reason.
  return { ...hopTo(login), dialErrorLimit: proxy ? 0 : dialRetries, proxy };
}

/**
 * Returns the login with the route that the trial has chosen.
 * @param afterword What an error ends with.
 */
async function requireAnswer(given: Login, afterword: string | undefined): Promise<Login> {
  const { outcome, login, rejection } = await fewAtATime(() => chooseRoute(given, trialSeconds * 1000));
  const { host, port, bastion } = login;
  const subject = `SSH to ${host}, port ${port}${bastion ? `, through ${bastion.host},` : ""}`;
  const failure = (...lines: string[]): Error => runError([...lines, ...(afterword ? [afterword] : [])].join("\n"));
  if (rejection) {
    throw failure(
      `${subject} has failed: ${rejection}`,
      "Weft does not try again, since that could lock the account. Correct that machine's `password` in the stack.",
    );
  }
  if (outcome === "silent") {
    throw failure(
      `${subject} has not got as far as a command in ${trialSeconds} s.`,
      "See whether `ssh` gets there from this machine, and run `pulumi up` again. A machine that is gone needs `state: dead`.",
    );
  }
  // The provider's own error will follow, and cannot include the afterword.
  if (outcome === "fails" && afterword) void pulumi.log.warn(afterword);
  return login;
}

/** For each resource, the trial login of the last Command that was declared to follow it. */
const trials = new WeakMap<pulumi.Resource, Promise<unknown>>();

/**
 * The login, once the Command's turn has come and its host has been seen to answer. Commands that go side by side still
 * start in the order of their declaration, from which the next run tells which join has failed.
 */
function onceAnswered(
  login: HostCommandWork["login"],
  { afterword }: ClusterConnection,
  { previous, dependsOn }: Placement,
): pulumi.Output<Login> {
  const given = pulumi.output<unknown>(login) as pulumi.Output<Login>;
  if (pulumi.runtime.isDryRun()) return given;

  const earlier = trials.get(previous);
  const trial = async (): Promise<pulumi.Output<Login>> => {
    await Promise.all((await dependsOn).map(({ urn }) => valueIfKnown(urn)));
    // The login is unknown if it follows from a step that has failed.
    const known = await valueIfKnown(given);
    const routed = known && requireAnswer(known.value, afterword);
    await allFinished([routed, earlier]);
    return routed ? given.apply(() => routed) : given;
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

const fixed = { logging: "stdout", addPreviousOutputInEnv: false } as const;
const additionalSecretOutputs = ["stdin"];
const idleHost = "unused.invalid";

/** An idle Command ignores all its inputs, so it needs no credentials, and a new key, user or bastion runs nothing. */
function idleCommand(name: string, { parent, dependsOn }: Placement): remote.Command {
  const ignoreChanges = ["connection", "create", "stdin", ...Object.keys(fixed)];
  const args = { ...fixed, connection: { host: idleHost } };
  const opts = { parent, dependsOn, additionalSecretOutputs, ignoreChanges };
  return withoutStackTraces(() => new remote.Command(name, args, opts));
}

function dueCommand(name: string, cluster: ClusterConnection, work: HostCommandWork, opts: Placement): remote.Command {
  const piped = "piped" in work ? work.piped : undefined;
  const script = {
    ...work.script,
    args: [...work.script.args, ...(piped ? [] : words({ afterword: cluster.afterword }))],
  };
  const run = randomUUID();
  const login = onceAnswered(work.login, cluster, opts);
  const { command, stdin } = login.apply((one) => invocation(script, one, run));
  const args = {
    ...fixed,
    ...(piped && { logging: "none" as const }),
    connection: login.apply((one) => (hasUnknownAddress(one) ? unknownOutput() : pulumi.output(connectionTo(one)))),
    create: cluster.isKubeconfigUnknown ? unknownOutput() : command,
    stdin: pulumi.secret(pulumi.concat(stdin, piped ?? "")),
  };
  const resource = new remote.Command(name, args, {
    parent: opts.parent,
    dependsOn: opts.dependsOn,
    additionalSecretOutputs,
  });
  // A Command that has only been idle has no input in state, and the SDK shows this run's in its place.
  const hasOldInput = pulumi
    .all([resource.stdin, resource.connection])
    .apply(([kept, { host }]) => host === idleHost || isOfEarlierRun(kept, run));
  refuseIfSkipped(resource, name, hasOldInput);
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
  cluster: ClusterConnection,
  work: HostCommandWork | undefined,
  opts: Placement,
): remote.Command {
  const { hostsWithSecrets } = cluster;
  const hasSecrets = opts.host === undefined ? hostsWithSecrets.size > 0 : hostsWithSecrets.has(opts.host);
  if (hasSecrets) idleCommand(name, opts);
  const own = hasSecrets ? `${name}:secrets` : name;
  return work ? dueCommand(own, cluster, work, opts) : idleCommand(own, opts);
}
