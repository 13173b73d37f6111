import { createRequire } from "node:module";
import type { Access } from "../api/kubeconfig";
import type * as apiEndpointSteps from "./api-endpoint";
import type * as claimSteps from "./claim";
import type * as cutoverSteps from "./cutover";
import type * as crdsSteps from "./crds";
import type * as etcdCertificatesSteps from "./etcd-certificates";
import type * as etcdSteps from "./etcd";
import type * as preflightSteps from "./preflight";
import type * as installSteps from "./install";
import type * as joinsSteps from "./joins";
import type * as readinessSteps from "./readiness";
import type * as removalSteps from "./removal";
import type * as repairSteps from "./repair";
import type * as rolloutSteps from "./rollout";
import type * as globalSteps from "./global";
import type * as uninstallSteps from "./uninstall";
import type * as verifySteps from "./verify";

type Steps = typeof apiEndpointSteps &
  typeof claimSteps &
  typeof cutoverSteps &
  typeof crdsSteps &
  typeof etcdCertificatesSteps &
  typeof etcdSteps &
  typeof preflightSteps &
  typeof installSteps &
  typeof joinsSteps &
  typeof readinessSteps &
  typeof removalSteps &
  typeof repairSteps &
  typeof rolloutSteps &
  typeof globalSteps &
  typeof uninstallSteps &
  typeof verifySteps;

export const stepFiles = {
  claim: "./claim",
  release: "./claim",
  repair: "./repair",
  record: "./repair",
  checkCutover: "./cutover",
  checkFitness: "./preflight",
  define: "./crds",
  changeShared: "./global",
  install: "./install",
  disableKubeadmProxy: "./install",
  wave: "./rollout",
  undo: "./rollout",
  awaitAgents: "./readiness",
  openJoins: "./joins",
  closeJoins: "./joins",
  label: "./joins",
  route: "./api-endpoint",
  requestCertificates: "./etcd-certificates",
  deliverCertificates: "./etcd-certificates",
  seedEtcd: "./etcd",
  drain: "./removal",
  depart: "./removal",
  verify: "./verify",
  uninstall: "./uninstall",
} as const satisfies Partial<Record<keyof Steps, string>>;

export type StepName = keyof typeof stepFiles;
export type StepInput<Name extends StepName> = Parameters<Steps[Name]>[1];

/** Each step runs in a process of its own, which should not wait for the code of all the others. */
export function loadStep<Name extends StepName>(name: Name): Steps[Name] {
  return (createRequire(__filename)(stepFiles[name]) as Steps)[name];
}

/** A step's standard input, as JSON. */
export interface StepRequest {
  readonly access: Access;
  readonly clusterUid: string;
  /** By step, because a Command has one standard input for both its `create` and its `delete`. */
  readonly inputs: { readonly [Name in StepName]?: StepInput<Name> };
  /** Differs in every run, which is what makes Pulumi run a step again. */
  readonly run?: string | undefined;
  /** Text to append to an error message. */
  readonly afterword?: string | undefined;
}
