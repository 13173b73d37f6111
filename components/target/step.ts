import { randomUUID } from "node:crypto";
import { join, relative } from "node:path";
import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import { quote } from "shlex";
import { type Access, isKubeconfigText } from "../../cluster/api/kubeconfig";
import type { StepInput, StepName, StepRequest } from "../../cluster/steps/catalogue";

export interface Connection {
  readonly access: Access;
  readonly clusterUid: string;
}

export interface Step<Name extends StepName> {
  readonly step: Name;
  /** Left out unless the facts make the step due. A Command cannot see drift by itself. */
  readonly input: StepInput<Name> | pulumi.Output<StepInput<Name>> | undefined;
  /** Makes `pulumi destroy` release the cluster, which is all that any Command does when it is deleted. */
  readonly release?: StepInput<"release">;
  readonly secret?: boolean;
  /** Its output is for another step, and not progress to show. */
  readonly printsData?: boolean;
}

/**
 * The path is relative, so that it is the same in every checkout. The `exit` keeps the shell from handing its process to
 * the step: when a run is cancelled the provider kills its own child outright, and the step must live to clean up.
 */
function commandFor(step: StepName): string {
  return `node ${quote(relative(process.cwd(), join(__dirname, "../../bin/step.cjs")))} ${step}; exit $?`;
}

/** A step that is due gets an input that no earlier run had. One that is not runs nothing, and ignores all changes. */
export function declareStep<Name extends StepName>(
  name: string,
  { access, clusterUid }: Connection,
  { step, input, release, secret = false, printsData = false }: Step<Name>,
  opts: pulumi.CustomResourceOptions,
): local.Command {
  const requestWith = (known: unknown): string =>
    JSON.stringify({
      access,
      clusterUid,
      inputs: { [step]: known, release },
      run: input && randomUUID(),
    } satisfies StepRequest);
  const stdin = pulumi.Output.isInstance<unknown>(input) ? input.apply(requestWith) : requestWith(input);
  const hidden = secret || isKubeconfigText(access.kubeconfig ?? "");
  const args = {
    create: input && commandFor(step),
    delete: release && commandFor("release"),
    stdin: hidden ? pulumi.secret(stdin) : stdin,
    logging: printsData ? "none" : "stdout",
    addPreviousOutputInEnv: false,
  } satisfies local.CommandArgs;
  return new local.Command(name, args, {
    ...opts,
    ignoreChanges: input ? [] : Object.keys(args),
    additionalSecretOutputs: hidden ? ["stdin"] : [],
  });
}
