// Where a migration stands.
import { type Api, unlessForbidden } from "../../cluster/api/client";
import { type NetworkedPod, podsIn, readNetworkedPods } from "../../cluster/migration/pods";
import { mustMove } from "../../cluster/migration/progress";
import type { Progress } from "../../cluster/state/facts";
import { migrationRecord, type MigrationRecord, movingOf, sideOf } from "../../cluster/state/migration";
import { isLinux, namesOf } from "../../cluster/state/nodes";
import { readNetworkPolicies } from "../../components/cluster-network/inspect";
import { hashOfPolicies } from "../../components/cluster-network/migration/policies";
import { about, asFault, type Finding, unfinished } from "./finding";

export interface LiveMigration {
  readonly record: MigrationRecord;
  readonly pods: readonly NetworkedPod[];
  /** False too if these credentials may not list them. */
  readonly havePoliciesChanged: boolean;
}

export async function readMigration(api: Api, { configMaps }: Progress): Promise<LiveMigration | undefined> {
  const record = migrationRecord.findIn(configMaps);
  if (!record) return undefined;
  const [pods, policies] = await Promise.all([readNetworkedPods(api), unlessForbidden(readNetworkPolicies(api))]);
  const isCompared = record.policyHash !== undefined && policies !== "forbidden";
  return { record, pods, havePoliciesChanged: isCompared && hashOfPolicies(policies) !== record.policyHash };
}

export interface MigrationStatus {
  readonly from: string;
  readonly to: string;
  readonly nodes: readonly {
    readonly node: string;
    readonly plugin: string;
    readonly moving: boolean;
    /** The node's pods that have an address of the old plugin. */
    readonly oldPods: readonly string[];
  }[];
}

export function statusOfMigration({ record, pods }: LiveMigration, { nodes }: Progress): MigrationStatus {
  return {
    from: record.from.plugin,
    to: record.to.plugin,
    nodes: nodes.filter(isLinux).map((node) => ({
      node: node.name,
      plugin: record[sideOf(node, record)].plugin,
      moving: movingOf(node) !== undefined,
      oldPods: podsIn(
        record.from,
        pods.filter((pod) => pod.node === node.name),
      ),
    })),
  };
}

/** @param isBusy A run is at work, and may be moving a node at this moment. */
export function migrationFindings(live: LiveMigration, progress: Progress, isBusy: boolean): Finding[] {
  const { record, havePoliciesChanged } = live;
  const { from, to, removing, goal } = record;
  if (removing) {
    return [
      unfinished(
        "migration",
        `The removal of ${record[removing].plugin} is unfinished.`,
        "`pulumi up` goes on with it.",
      ),
    ];
  }
  const nodes = progress.nodes.filter(isLinux);
  const halfway = about(
    isBusy ? [] : namesOf(nodes.filter(movingOf)),
    "migration",
    "A move was interrupted, or paused after a failure. Pods may not start on",
    "`pulumi up` brings those nodes to the plugin that the stack has for them.",
  );
  const waiting = namesOf(nodes.filter((node) => mustMove(node, record, goal) && !movingOf(node)));
  const stale = `NetworkPolicies have changed since the last run, and are not yet as chosen between ${from.plugin} and ${to.plugin}.`;
  return [
    ...halfway.map(asFault),
    ...about(waiting, "migration", "The stack has yet to move", "`pulumi preview` says what holds them up."),
    ...(havePoliciesChanged ? [unfinished("migration", stale, "Run `pulumi up`.")] : []),
    unfinished(
      "migration",
      `The cluster is in a migration from ${from.plugin} to ${to.plugin}.`,
      "See docs/guides/migration.md.",
    ),
  ];
}
