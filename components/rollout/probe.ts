import type * as pulumi from "@pulumi/pulumi";
import type { Verification } from "../../cluster/steps/verify";
import type { Target } from "../target/open";
import { declareStep } from "../target/step";

export function declareProbe(
  name: string,
  target: Target,
  input: Verification | undefined,
  { parent, after }: { parent: pulumi.Resource; after: readonly pulumi.Resource[] },
): pulumi.CustomResource {
  return declareStep(name, target, { step: "verify", input }, { parent, dependsOn: [target.start, ...after] });
}
