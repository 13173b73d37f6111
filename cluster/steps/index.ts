import { createRequire } from "node:module";
import type { Access } from "../api/kubeconfig";

/* eslint-disable @typescript-eslint/consistent-type-imports -- An import of each file would name it a third time. */
type Steps = typeof import("./api-endpoint") &
  typeof import("./claim") &
  typeof import("./crds") &
  typeof import("./cutover") &
  typeof import("./etcd") &
  typeof import("./etcd-certificates") &
  typeof import("./global") &
  typeof import("./helm") &
  typeof import("./install") &
  typeof import("./joins") &
  typeof import("./migration") &
  typeof import("./migration-end") &
  typeof import("./preflight") &
  typeof import("./readiness") &
  typeof import("./removal") &
  typeof import("./repair") &
  typeof import("./rollout") &
  typeof import("./uninstall") &
  typeof import("./verify");
/* eslint-enable @typescript-eslint/consistent-type-imports */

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
  hideFromHelm: "./helm",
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
  openMigration: "./migration",
  prepareMigration: "./migration",
  moveNodes: "./migration",
  removeSide: "./migration-end",
  closeMigration: "./migration-end",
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
  /** Where the program serves the credential of the kubeconfig's plugin during this run. */
  readonly credentialSocket?: string | undefined;
  /** Text to append to an error message. */
  readonly afterword?: string | undefined;
}
