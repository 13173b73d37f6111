import type * as pulumi from "@pulumi/pulumi";
import { asDeclared, declareObject } from "../kube/declare";
import type { Planned } from "../target/open";
import { declareStep } from "../target/step";
import type { AgentPlan } from "./plan";

/** Declares an agent: its namespace, then its other objects, then the step that starts it, then its DaemonSet. */
export function declareAgent(
  name: string,
  { target, plan }: Planned<AgentPlan>,
  parent: pulumi.Resource,
): pulumi.Resource {
  const { agent, action } = plan;
  const declareAll = (namespaces: boolean, after: readonly pulumi.Resource[]): pulumi.Resource[] =>
    Object.entries(agent.objects)
      .filter(([, { kind }]) => (kind === "Namespace") === namespaces)
      .map(([key, object]) => declareObject(`${name}-${key}`, object, target, { parent, after }));
  const objects = declareAll(false, declareAll(true, []));

  const input = action && { daemonSet: asDeclared(agent.daemonSet), action };
  const dependsOn = [target.claim, ...objects];
  const install = declareStep(`${name}-install`, target, { step: "install", input }, { parent, dependsOn });
  return declareObject(name, agent.daemonSet, target, { parent, after: [install] });
}
