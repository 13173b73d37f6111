import type * as pulumi from "@pulumi/pulumi";
import { declareObject } from "../kube/declare";
import type { KubeObject } from "../kube/objects";
import type { Planned } from "../target/open";
import { declareStep } from "../target/step";
import type { AgentPlan } from "./plan";
import { versionedConfigMaps } from "./standing";

/**
 * Declares an agent: its namespace and other objects, then its steps, and last its config and DaemonSet. The steps have
 * written those two by then, so state never holds a template that failed. Returns what comes last.
 */
export function declareAgent(
  name: string,
  { target, plan }: Planned<AgentPlan>,
  parent: pulumi.Resource,
): pulumi.Resource[] {
  const { agent } = plan;
  const versioned: KubeObject[] = versionedConfigMaps(agent);
  const declareAll = (chooses: (object: KubeObject) => boolean, after: readonly pulumi.Resource[]): pulumi.Resource[] =>
    Object.entries(agent.objects)
      .filter(([, object]) => chooses(object))
      .map(([key, object]) => declareObject(`${name}-${key}`, object, target, { parent, after }));
  const namespaces = declareAll(({ kind }) => kind === "Namespace", []);
  const others = declareAll((object) => object.kind !== "Namespace" && !versioned.includes(object), namespaces);

  const after = (...dependsOn: pulumi.Resource[]): pulumi.CustomResourceOptions => ({ parent, dependsOn });
  const seed = agent.etcd
    ? [declareStep(`${name}-etcd`, target, { step: "seedEtcd", input: plan.seed }, after(target.claim))]
    : [];
  const install = declareStep(
    `${name}-install`,
    target,
    { step: "install", input: plan.install },
    after(target.claim, ...seed, ...namespaces, ...others),
  );
  if (agent.kubeadmAddon) {
    const input = agent.kubeadmAddon === "enabled" ? {} : undefined;
    declareStep(`${name}-kubeadm`, target, { step: "disableKubeadmProxy", input }, after(install));
  }
  const undo = declareStep(`${name}-undo`, target, { step: "undo", input: plan.undo }, after(install));
  const lastWave = plan.waves.reduce(
    (previous, input, index) =>
      declareStep(`${name}-wave-${index + 1}`, target, { step: "wave", input }, after(previous)),
    undo,
  );
  if (agent.removed) return [lastWave];

  const config = declareAll((object) => versioned.includes(object), [lastWave]);
  return [declareObject(name, agent.daemonSet, target, { parent, after: [lastWave, ...config] })];
}
