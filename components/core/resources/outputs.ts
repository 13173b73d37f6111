import * as pulumi from "@pulumi/pulumi";
import { Api } from "../../../cluster/api/client";
import { type Progress, readProgress } from "../../../cluster/state/facts";
import { messageOf } from "../../../cluster/failure";
import { type RolloutStatus, rolloutStatus } from "../../../cluster/rollout/status";
import { uninstallStatus } from "../../../cluster/uninstall/progress";
import type { ClusterConnection } from "./connect";
import { runError } from "./engine";
import { unknownOutput } from "./engine";
import type { AgentPlan } from "../rollout/plan";

const apiTimeoutMs = 60_000;

/** By agent. */
export type Rollouts = Record<string, RolloutStatus>;

interface Run {
  readonly target: ClusterConnection;
  readonly plans: readonly AgentPlan[];
  readonly changes: boolean;
  /** The plugin that the stack wants uninstalled. */
  readonly removed?: string | undefined;
}

/**
 * Where each rollout stands when the run ends. If the run changes anything this is read from the cluster after its
 * last step, since a node may go down on the way, and a preview does not know it.
 */
export function rolloutsAfter(
  lastStep: pulumi.CustomResource,
  { target, plans, changes, removed }: Run,
): pulumi.Output<Rollouts> {
  const among = (facts: Progress): Rollouts => ({
    ...Object.fromEntries(plans.map(({ agent, exclude }) => [agent.name, rolloutStatus(facts, agent, exclude)])),
    ...(removed && { [removed]: uninstallStatus(facts, removed) }),
  });
  if (!changes && !target.isKubeconfigUnknown) return pulumi.output(among(target.facts));
  if (pulumi.runtime.isDryRun()) return unknownOutput();
  return lastStep.id.apply(async () => {
    try {
      return among(await readProgress(await Api.connect(target.access, apiTimeoutMs)));
    } catch (error) {
      throw runError(`All steps are done, but the cluster cannot be read for the outputs: ${messageOf(error)}`);
    }
  });
}
