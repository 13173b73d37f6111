// With `--target` or `--exclude` the engine skips a resource, and goes on with those that depend on it.
import type { local, remote } from "@pulumi/command";
import type * as pulumi from "@pulumi/pulumi";
import { runError } from "./engine";
import { valueIfKnown } from "./engine";

/**
 * Keeps all that depends on a due Command from being registered unless that has run. A skipped Command still has the
 * input of an earlier run. One that has never run has none, and the engine itself refuses to go on from it.
 * @param run A text that only this run's input holds.
 */
export function refuseIfSkipped(command: local.Command | remote.Command, name: string, run: string): void {
  const check = async (urn: pulumi.URN): Promise<pulumi.URN> => {
    const stdin = (await valueIfKnown(command.stdin))?.value;
    if (stdin === undefined || stdin.includes(run)) return urn;
    throw runError(
      `${name} is due and has not run, so Weft does nothing that comes after it.\n` +
        "If --target or --exclude has left it out, run without that. To limit a rollout, use weft:rollout.stopAfterWave or weft:rollout.exclude.",
    );
  };
  // A resource waits for the URN of each that it depends on, also through a component.
  Object.assign(command, { urn: command.urn.apply(check) });
}
