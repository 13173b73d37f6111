import type * as pulumi from "@pulumi/pulumi";
import type { StepName } from "../../../cluster/steps";
import type { Recording } from "../../../cluster/steps/repair";
import type { Verification } from "../../../cluster/steps/verify";
import type { KubeObject } from "../kube/objects";
import { versionedConfigMaps } from "../rollout/live-state";
import type { AgentPlan } from "../rollout/plan";
import type { UninstallPlan } from "../uninstall/plan";
import type { Planned, ClusterConnection } from "./connect";
import { declareObject, type Placement } from "./kubernetes";
import { declareHostCommand } from "./remote-command";
import { declareStep, type Step } from "./step";

/** The agent's objects. A Deployment whose change is put off is declared as it stands. */
function objectsOf({ agent, globals }: AgentPlan): [string, KubeObject][] {
  return Object.entries(agent.objects).flatMap(([key, object]): [string, KubeObject][] => {
    const waiting = globals.postponed.find(({ wanted }) => wanted.name === object.metadata?.name);
    if (object.kind !== "Deployment" || !waiting) return [[key, object]];
    return waiting.applied ? [[key, { ...object, ...waiting.applied }]] : [];
  });
}

/**
 * Declares an agent: its namespace and other objects, then its steps, and last its config, DaemonSet and Deployments. The
 * steps have written those by then, so state never holds a template that failed. Returns what comes last.
 */
export function declareAgent(
  name: string,
  { target, plan }: Planned<AgentPlan>,
  parent: pulumi.Resource,
  earlier: readonly pulumi.Resource[] = [],
): pulumi.Resource[] {
  const { agent } = plan;
  const versioned: KubeObject[] = versionedConfigMaps(agent);
  // Someone else's configuration may hold a key, as WireGuard's does.
  const isForeign = agent.inherited === true;
  const secret = isForeign && versioned.length > 0;
  const declareAll = (chooses: (object: KubeObject) => boolean, after: readonly pulumi.Resource[]): pulumi.Resource[] =>
    objectsOf(plan)
      .filter(([, object]) => chooses(object))
      .map(([key, object]) => declareObject(`${name}-${key}`, object, target, { parent, after }, isForeign));
  const step = <Name extends StepName>(
    key: string,
    own: Step<Name>,
    dependsOn: pulumi.Resource[],
  ): pulumi.Resource[] => [declareStep(`${name}-${key}`, target, own, { parent, dependsOn })];

  let start = [target.start, ...earlier];
  if (agent.cutover) start = step("check", { step: "checkCutover", input: plan.cutoverCheck }, start);
  const namespaces = declareAll(({ kind }) => kind === "Namespace", start);
  const isPlain = (object: KubeObject): boolean =>
    !["Namespace", "Deployment"].includes(object.kind) && !versioned.includes(object);
  let ready = [...start, ...namespaces, ...declareAll(isPlain, [...start, ...namespaces])];
  if (agent.definitions) ready.push(...step("crds", { step: "define", input: plan.definitions }, start));
  if (typeof agent.etcd?.seed === "function") {
    ready.push(declareHostCommand(`${name}-etcd`, target, plan.hostSeed, { parent, dependsOn: start }));
  } else if (agent.etcd?.seed) {
    ready.push(...step("etcd", { step: "seedEtcd", input: plan.seed }, start));
  }
  if (agent.globals) ready = step("before", { step: "changeShared", input: plan.globals.before }, ready);

  const install = step("install", { step: "install", input: plan.install, secret }, ready);
  if (agent.kubeadmAddon) {
    step("kubeadm", { step: "disableKubeadmProxy", input: agent.kubeadmAddon === "enabled" ? {} : undefined }, install);
  }
  const lastWave = plan.waves.reduce(
    (previous, input, index) => step(`wave-${index + 1}`, { step: "wave", input, secret }, previous),
    step("undo", { step: "undo", input: plan.undo }, install),
  );
  if (agent.removed) return lastWave;

  const config = declareAll((object) => versioned.includes(object), lastWave);
  const daemonSet = declareObject(name, plan.heldBack ?? agent.daemonSet, target, {
    parent,
    after: [...lastWave, ...config],
  });
  if (!agent.globals) return [daemonSet];
  const after = step("after", { step: "changeShared", input: plan.globals.after }, [daemonSet]);
  return [...after, ...declareAll(({ kind }) => kind === "Deployment", after)];
}

/** Puts back what someone has changed, for all agents at once, since each one's gate needs the others. The rest of the run follows it. */
export function afterRepair(
  name: string,
  target: ClusterConnection,
  plans: readonly AgentPlan[],
  parent: pulumi.Resource,
): ClusterConnection {
  const repairs = plans.flatMap(({ repair }) => repair ?? []);
  const secret = plans.some(({ agent }) => agent.inherited);
  const step = { step: "repair", input: repairs.length > 0 ? repairs : undefined, secret } as const;
  return { ...target, start: declareStep(`${name}-repair`, target, step, { parent, dependsOn: target.start }) };
}

export function declareRecord(
  name: string,
  target: ClusterConnection,
  input: Recording | undefined,
  { parent, after }: { parent: pulumi.Resource; after: readonly pulumi.Resource[] },
): void {
  const secret = input?.agents.some(({ isInherited }) => isInherited);
  declareStep(
    `${name}-installed`,
    target,
    { step: "record", input, secret },
    { parent, dependsOn: [target.start, ...after] },
  );
}

export function declareProbe(
  name: string,
  target: ClusterConnection,
  input: Verification | undefined,
  { parent, after }: { parent: pulumi.Resource; after: readonly pulumi.Resource[] },
): pulumi.CustomResource {
  return declareStep(name, target, { step: "verify", input }, { parent, dependsOn: [target.start, ...after] });
}

/** It stands in place of the plugin's resources, which Pulumi then only forgets. */
export function declareUninstall(
  name: string,
  { target, plan }: Planned<UninstallPlan>,
  { parent, after }: Placement,
): pulumi.CustomResource {
  const dependsOn = [target.start, ...after];
  return declareStep(`${name}-uninstall`, target, { step: "uninstall", input: plan.work }, { parent, dependsOn });
}
