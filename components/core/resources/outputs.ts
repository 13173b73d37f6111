import * as pulumi from "@pulumi/pulumi";
import { Api } from "../../../cluster/api/client";
import { messageOf } from "../../../cluster/failure";
import { migrationStatus } from "../../../cluster/migration/progress";
import { rolloutStatus, type RolloutStatus } from "../../../cluster/rollout/status";
import { type Progress, readProgress } from "../../../cluster/state/facts";
import { uninstallStatus } from "../../../cluster/uninstall/progress";
import type { AgentPlan } from "../rollout/plan";
import { inProgram } from "./cluster-access";
import { runError, unknownOutput } from "./engine";
import type { ClusterConnection } from "./step";

const apiTimeoutMs = 60_000;

/** By agent. */
export type Rollouts = Record<string, RolloutStatus>;

interface Run {
  readonly cluster: ClusterConnection;
  readonly plans: readonly AgentPlan[];
  readonly changes: boolean;
  /** The plugin that the stack wants uninstalled. */
  readonly removed?: string | undefined;
  /** The cluster is in a migration, or has been. */
  readonly migrates?: boolean;
}

/**
 * Where each rollout stands when the run ends. If the run changes anything this is read from the cluster after its
 * last step, since a node may go down on the way, and a preview does not know it.
 */
export function rolloutsAfter(
  lastStep: pulumi.CustomResource,
  { cluster, plans, changes, removed, migrates }: Run,
): pulumi.Output<Rollouts> {
  const among = (facts: Progress): Rollouts => ({
    ...Object.fromEntries(plans.map(({ agent, exclude }) => [agent.name, rolloutStatus(facts, agent, exclude)])),
    ...(migrates && { migration: migrationStatus(facts, plans[0]?.exclude ?? []) }),
    ...(removed && { [removed]: uninstallStatus(facts, removed) }),
  });
  if (!changes && !cluster.isKubeconfigUnknown) return pulumi.output(among(cluster.facts));
  if (pulumi.runtime.isDryRun()) return unknownOutput();
  return lastStep.id.apply(async () => {
    try {
      return among(await readProgress(await Api.connect(cluster.access, apiTimeoutMs, inProgram)));
    } catch (error) {
      throw runError(`All steps are done, but the cluster cannot be read for the outputs: ${messageOf(error)}`);
    }
  });
}
