// Taking hosts out of the cluster: the drain, the reset of each, and the deletion of their Nodes.
import { namesOf } from "../../cluster/state/nodes";
import type { Drain, NodeRemoval } from "../../cluster/steps/removal";
import { listOf } from "../../cluster/wording";
import type { Host } from "../core/config/hosts";
import type { EtcdLeases } from "../core/plan/agent";
import { etcdWork } from "../core/plan/etcd";
import { jobOptions } from "../core/plan/policy";
import type { Batch } from "./batches";
import type { HostCommand, HostPlanning } from "./host-records";
import { resetScript } from "./host-scripts";
import { earlierRejoins, nodeNamesOf } from "./inventory";

export interface RemovalPlan {
  readonly drain: Drain | undefined;
  readonly resets: readonly HostCommand[];
  readonly nodeRemoval: NodeRemoval | undefined;
}

function leasesOf(
  hosts: readonly Host[],
  use: EtcdLeases | undefined,
  { inventory, context }: HostPlanning,
): NodeRemoval["leases"] {
  if (!use || !context.etcd) return undefined;
  const { facts } = context;
  const leaving = nodeNamesOf(hosts);
  const staying = new Set(
    facts.nodes.filter(({ name }) => !leaving.includes(name)).flatMap(({ addresses }) => addresses),
  );
  const addresses = hosts.flatMap(({ nodeName, nodeIp }) => inventory.nodes.get(nodeName)?.addresses ?? nodeIp);
  const holding = addresses.filter((address) => !staying.has(address)).map(use.text);
  return holding.length > 0 ? { ...etcdWork(context.etcd, context), prefix: use.prefix, holding } : undefined;
}

export function announceRemovals(
  batches: readonly Batch[],
  { inventory, context: { diagnostics } }: HostPlanning,
): void {
  const { removed, rejoined, restored, dead } = inventory;
  const say = (verb: string, hosts: readonly Host[], what: string): void => {
    const action = { kind: "remove", subject: "hosts", nodes: namesOf(hosts), cannotBeUndone: true } as const;
    if (hosts.length > 0) diagnostics.warn(`${verb}: ${listOf(action.nodes)}; ${what}. This cannot be undone.`, action);
  };
  const reset = "drained, reset over SSH and deleted from the cluster, with the data in pods' own folders";
  const asked = rejoined.filter((host) => !restored.includes(host));
  say("remove", removed, reset);
  say("rejoin", asked, `${reset}, and then joined anew`);
  say("rejoin", restored, "its removal was reverted after its kubelet had stopped, so it is reset and joined anew");
  say("remove", dead, "dead, so deleted from the cluster with all pods, and not connected to");

  const leaving = batches.filter((batch) => batch.leaving.length > 0);
  if (leaving.length > 1) {
    const order = leaving.map((batch) => listOf(namesOf(batch.leaving)));
    diagnostics.announce(
      `hosts: they leave in ${leaving.length} batches, and a failure stops the rest: ${listOf(order, "; ")}.`,
    );
  }
  const waiting = leaving.find(({ waitsForAll }) => waitsForAll);
  if (waiting?.awaited.length) {
    diagnostics.announce(`hosts: admitted nodes leave only once these are admitted: ${listOf(waiting.awaited)}.`);
  }
}

/** @param index The batch's place in the run. */
export function planRemoval(
  { leaving, awaited }: Batch,
  index: number,
  leases: EtcdLeases | undefined,
  planning: HostPlanning,
): RemovalPlan {
  const { inventory, hostRecords, logins, options, settingsOf, context } = planning;
  const resetting = leaving.filter(({ state }) => state !== "dead");
  const commandFor = (host: Host): HostCommand => {
    const login = logins.to(host);
    const node = inventory.nodes.get(host.nodeName);
    return { name: host.name, work: login && { login, script: resetScript(host, settingsOf(host), options, node) } };
  };
  const nodes = resetting
    .filter(({ nodeName }) => inventory.nodes.has(nodeName))
    .map((host) => ({ node: host.nodeName, timeoutMs: settingsOf(host).drainTimeout * 1000 }));
  const byNode = new Map(leaving.map((host) => [host.nodeName, host]));
  const records = hostRecords.change([...byNode.keys()], (node) => {
    const { rejoin, state } = byNode.get(node) ?? {};
    // A host that leaves with a new value has nothing left to reset when it returns.
    const value = rejoin !== undefined && state !== "dead" ? [rejoin] : [];
    return {
      stage: undefined,
      place: undefined,
      batch: index > 0 ? index : undefined,
      rejoins: [...new Set([...(earlierRejoins(inventory, node) ?? []), ...value])],
      ...(state !== "dead" && { wasReset: true }),
    };
  });
  return {
    drain: nodes.length + awaited.length > 0 && leaving.length > 0 ? { nodes, awaited } : undefined,
    resets: resetting.map(commandFor),
    nodeRemoval:
      leaving.length > 0 ? { ...jobOptions(context), records, leases: leasesOf(leaving, leases, planning) } : undefined,
  };
}

/** The resets of earlier runs keep their resources, or the next run would show their deletion. */
export function idleResets({ inventory, hostRecords }: HostPlanning): HostCommand[] {
  const due = new Set([...inventory.removed, ...inventory.rejoined]);
  const isKept = ({ nodeName, state, rejoin }: Host): boolean => {
    const { wasReset, stage } = hostRecords.get(nodeName) ?? {};
    return state === "removed" || rejoin !== undefined || (wasReset === true && stage !== undefined);
  };
  return inventory.hosts
    .filter((host) => !due.has(host) && isKept(host))
    .map(({ name }) => ({ name, work: undefined }));
}
