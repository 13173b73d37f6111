// What Pulumi's flags do to the order of a run. With `--target` or `--exclude` the engine skips a resource, and goes on
// with those that depend on it. With `--continue-on-error` it skips those that depend on a failure.
import type { local, remote } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { allFinished } from "../../../cluster/waiting";
import { runError, valueIfKnown } from "./engine";

export type Command = local.Command | remote.Command;

/** The engine leaves the outputs of a Command unknown after a failure, its own or a dependency's, and in a preview. */
async function hasOutputs({ stdout }: Command): Promise<boolean> {
  return (await valueIfKnown(stdout)) !== undefined;
}

/** False for a Command whose creation the engine has skipped. */
async function hasId({ id }: Command): Promise<boolean> {
  return Boolean((await valueIfKnown(id))?.value);
}

/**
 * Whether the engine has skipped a Command's creation. A newer engine then leaves its outputs unknown, as it does after
 * a failure. But only after a failure are its inputs unknown too.
 */
async function isUncreated(command: Command): Promise<boolean> {
  return !pulumi.runtime.isDryRun() && !(await hasId(command)) && (await valueIfKnown(command.stdin)) !== undefined;
}

/**
 * Waits for Commands that come before a resource only in some runs, and returns those that the resource must still
 * depend on, because they have not succeeded.
 *
 * State must not keep such a dependency. For a resource that `--target` leaves out, the engine registers by itself any
 * dependency in state that the program has yet to register. If the program then does, the run fails on a duplicate URN,
 * and Pulumi 3.125 leaves the state corrupt.
 */
export async function unfinishedAmong(commands: readonly Command[]): Promise<Command[]> {
  const unfinished = commands.map(async (command) => {
    await valueIfKnown(command.urn);
    return (await hasId(command)) && (await hasOutputs(command)) ? [] : [command];
  });
  return (await allFinished(unfinished)).flat();
}

/** Whether a Command's `stdin` lacks this run's id. In a preview the provider shows an unknown secret as "". */
export function isOfEarlierRun(stdin: string | undefined, run: string): boolean {
  return Boolean(stdin) && !stdin?.includes(run);
}

/**
 * Keeps all that depends on a due Command from being registered if the engine has skipped that Command.
 * @param hasOldInput Whether the Command still has the input of an earlier run.
 */
export function refuseIfSkipped(command: Command, name: string, hasOldInput: pulumi.Output<boolean>): void {
  const check = async (urn: pulumi.URN): Promise<pulumi.URN> => {
    if (!(await isUncreated(command)) && !(await valueIfKnown(hasOldInput))?.value) return urn;
    throw runError(
      `${name} is due and has not run, so Weft does nothing that comes after it.\n` +
        "If --target or --exclude has left it out, run without that. To limit a rollout, use weft:rollout.stopAfterWave or weft:rollout.exclude.",
    );
  };
  // A resource waits for the URN of each that it depends on, also through a component.
  Object.assign(command, { urn: command.urn.apply(check) });
}
