import { createRequire } from "node:module";
import type { Access } from "../api/kubeconfig";
import type * as apiEndpointSteps from "./api-endpoint";
import type * as claimSteps from "./claim";
import type * as cutoverSteps from "./cutover";
import type * as definitionsSteps from "./crds";
import type * as etcdCertificatesSteps from "./etcd-certificates";
import type * as etcdDataSteps from "../nodes/etcd";
import type * as fitnessSteps from "./preflight";
import type * as installSteps from "./install";
import type * as joinsSteps from "./joins";
import type * as kubeadmSteps from "./kubeadm";
import type * as labelsSteps from "./joins";
import type * as readinessSteps from "./readiness";
import type * as removalSteps from "./removal";
import type * as repairSteps from "./repair";
import type * as rollSteps from "./rollout";
import type * as sharedSteps from "./global";
import type * as uninstallSteps from "./uninstall";
import type * as verifySteps from "./verify";

type Steps = typeof apiEndpointSteps &
  typeof claimSteps &
  typeof cutoverSteps &
  typeof definitionsSteps &
  typeof etcdCertificatesSteps &
  typeof etcdDataSteps &
  typeof fitnessSteps &
  typeof installSteps &
  typeof joinsSteps &
  typeof kubeadmSteps &
  typeof labelsSteps &
  typeof readinessSteps &
  typeof removalSteps &
  typeof repairSteps &
  typeof rollSteps &
  typeof sharedSteps &
  typeof uninstallSteps &
  typeof verifySteps;

/** The file of each step. */
const files = {
  claim: "./claim",
  release: "./claim",
  repair: "./repair",
  record: "./repair",
  checkCutover: "./cutover",
  checkFitness: "./fitness",
  define: "./definitions",
  changeShared: "./shared",
  install: "./install",
  disableKubeadmProxy: "./kubeadm",
  wave: "./roll",
  undo: "./roll",
  awaitAgents: "./readiness",
  openJoins: "./joins",
  closeJoins: "./joins",
  label: "./labels",
  route: "./api-endpoint",
  requestCertificates: "./etcd-certificates",
  deliverCertificates: "./etcd-certificates",
  seedEtcd: "./etcd-data",
  drain: "./removal",
  depart: "./removal",
  verify: "./verify",
  uninstall: "./uninstall",
} as const satisfies Partial<Record<keyof Steps, string>>;

export type StepName = keyof typeof files;
export type StepInput<Name extends StepName> = Parameters<Steps[Name]>[1];

/** Each step runs in a process of its own, which should not wait for the code of all the others. */
export function loadStep<Name extends StepName>(name: Name): Steps[Name] {
  return (createRequire(__filename)(files[name]) as Steps)[name];
}

/** A step's standard input, as JSON. */
export interface StepRequest {
  readonly access: Access;
  readonly clusterUid: string;
  /** By step, because a Command has one standard input for both its `create` and its `delete`. */
  readonly inputs: { readonly [Name in StepName]?: StepInput<Name> };
  /** Differs in every run, which is what makes Pulumi run a step again. */
  readonly run?: string | undefined;
  /** What an error ends with. */
  readonly afterword?: string | undefined;
}
