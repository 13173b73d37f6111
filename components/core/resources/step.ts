// A step's local Command, and the connection to the cluster that every declared resource needs.
import { randomUUID } from "node:crypto";
import { local } from "@pulumi/command";
import * as pulumi from "@pulumi/pulumi";
import type { Access } from "../../../cluster/api/kubeconfig";
import type { Facts } from "../../../cluster/state/facts";
import type { StepInput, StepName, StepRequest } from "../../../cluster/steps";
import { isOfEarlierRun, refuseIfSkipped } from "./ordering";
import { commandFor } from "./step-command";

export interface ApiAccess {
  readonly access: Access;
  /** Empty in a preview of a new stack that does not know its kubeconfig. */
  readonly clusterUid: string;
  /** The kubeconfig is text, or a secret Output. */
  readonly isSecret: boolean;
  /** The Output that gave the kubeconfig, if one did. */
  readonly source: pulumi.Output<unknown> | undefined;
  /** Where steps get the credential of the kubeconfig's plugin, if it has one. */
  readonly credentialSocket?: string | undefined;
  /** What an error ends with at this point of the run. */
  readonly afterword?: string | undefined;
}

/** A cluster that has passed the checks, and is this stack's to write to. */
export interface ClusterConnection extends ApiAccess {
  /** The cluster at the start of the run. */
  readonly facts: Facts;
  /** This is a preview that does not know the kubeconfig. The facts are made up, so nothing from them may show. */
  readonly isKubeconfigUnknown: boolean;
  readonly provider: pulumi.ProviderResource;
  /** Everything that writes depends on this. */
  readonly start: pulumi.Resource;
  /** The names of the hosts whose Commands would hold a password or a join token. */
  readonly hostsWithSecrets: ReadonlySet<string>;
}

/** An input that holds the kubeconfig depends on what that depends on, and is unknown while that is. */
export function withSource<T>({ source }: ApiAccess, value: pulumi.Input<T>): pulumi.Input<T> {
  return source ? source.apply(() => value as pulumi.Output<T>) : value;
}

export interface Step<Name extends StepName> {
  readonly step: Name;
  /** Left out unless the facts make the step due. A Command cannot see drift by itself. */
  readonly input: StepInput<Name> | pulumi.Output<StepInput<Name>> | undefined;
  /** Makes `pulumi destroy` release the cluster, which is all that any Command does when it is deleted. */
  readonly release?: StepInput<"release">;
  /** The step's output is for another step, and not progress to show. */
  readonly printsData?: boolean;
}

/** A step that is due gets an input that no earlier run had. One that is not runs nothing, and ignores all changes. */
export function declareStep<Name extends StepName>(
  name: string,
  connection: ApiAccess,
  { step, input, release, printsData = false }: Step<Name>,
  opts: pulumi.CustomResourceOptions,
): local.Command {
  const { access, clusterUid, credentialSocket, afterword } = connection;
  const run = input && randomUUID();
  const requestWith = (known: unknown): string =>
    JSON.stringify({
      access,
      clusterUid,
      inputs: { [step]: known ?? release, release },
      run,
      credentialSocket: run && credentialSocket,
      afterword,
    } satisfies StepRequest);
  const request = pulumi.Output.isInstance<unknown>(input) ? input.apply(requestWith) : requestWith(input);
  const stdin = withSource<string>(connection, request);
  // An input can hold credentials, and its manifests and scripts would bury a setting's change in `--diff`.
  const hidden = input !== undefined || connection.isSecret;
  const args = {
    // A replacement releases the cluster, and so must claim it again even if that is not due.
    create: (input ?? release) && commandFor(step),
    delete: release && commandFor("release"),
    stdin: hidden ? pulumi.secret(stdin) : stdin,
    logging: printsData ? "none" : "stdout",
    addPreviousOutputInEnv: false,
  } satisfies local.CommandArgs;
  const command = new local.Command(name, args, {
    ...opts,
    deleteBeforeReplace: release && true,
    ignoreChanges: input ? [] : Object.keys(args),
    // An engine that knows this option shows one line for the change from idle to due.
    hideDiffs: ["create", "stdin"],
    // Not for an idle step: its output would turn secret while its input stays plain, and the provider would run it for that.
    additionalSecretOutputs: input ? ["stdin"] : [],
  });
  if (run) {
    refuseIfSkipped(
      command,
      name,
      command.stdin.apply((kept) => isOfEarlierRun(kept, run)),
    );
  }
  return command;
}
