import type { Access } from "../api/kubeconfig";
import { claim, release } from "./claim";
import { install } from "./install";
import { disableKubeadmProxy } from "./kubeadm";
import { undo, wave } from "./roll";
import { issueToken, revokeTokens } from "./tokens";
import { verify } from "./verify";

export const steps = {
  claim,
  release,
  install,
  disableKubeadmProxy,
  wave,
  undo,
  issueToken,
  revokeTokens,
  verify,
} as const;

export type StepName = keyof typeof steps;
export type StepInput<Name extends StepName> = Parameters<(typeof steps)[Name]>[1];

/** A step's standard input, as JSON. */
export interface StepRequest {
  readonly access: Access;
  readonly clusterUid: string;
  /** By step, because a Command has one standard input for both its `create` and its `delete`. */
  readonly inputs: { readonly [Name in StepName]?: StepInput<Name> };
  /** Differs in every run, which is what makes Pulumi run a step again. */
  readonly run?: string | undefined;
}
