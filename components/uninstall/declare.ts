import type * as pulumi from "@pulumi/pulumi";
import type { Placement } from "../kube/declare";
import type { Planned } from "../target/open";
import { declareStep } from "../target/step";
import type { UninstallPlan } from "./plan";

/** It stands in place of the plugin's resources, which Pulumi then only forgets. */
export function declareUninstall(
  name: string,
  { target, plan }: Planned<UninstallPlan>,
  { parent, after }: Placement,
): pulumi.CustomResource {
  const dependsOn = [target.start, ...after];
  return declareStep(`${name}-uninstall`, target, { step: "uninstall", input: plan.work }, { parent, dependsOn });
}
