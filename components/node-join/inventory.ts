// What each listed host is due for.
import type { Facts } from "../../cluster/state/facts";
import { type HostRecords, hostRecordsAmong } from "../../cluster/state/host-records";
import { annotations, labels } from "../../cluster/names";
import { rejoinsOn } from "../../cluster/state/labels-and-taints";
import type { NodeFacts } from "../../cluster/state/nodes";
import { type Host, isWorker } from "../core/config/hosts";

export interface HostInventory {
  readonly hosts: readonly Host[];
  readonly nodes: ReadonlyMap<string, NodeFacts>;
  readonly records: HostRecords;
  /** The hosts that join at the start of the run. */
  readonly first: readonly Host[];
  /** The hosts that join at the end: those that wait for a removal, and those in `retried`. */
  readonly late: readonly Host[];
  readonly retried: readonly Host[];
  readonly removed: readonly Host[];
  readonly rejoined: readonly Host[];
  readonly dead: readonly Host[];
  /** The hosts in `rejoined` that a removal had reset before the stack was reverted. */
  readonly restored: readonly Host[];
  /** The hosts that are due, and that this run leaves as they are. */
  readonly postponed: readonly Host[];
}

export function addressesOf({ address, nodeIp }: Host): string[] {
  return [address, ...nodeIp];
}

export function wasJoinedByWeft({ nodes, records }: Pick<HostInventory, "nodes" | "records">, name: string): boolean {
  return records.get(name)?.stage !== undefined || nodes.get(name)?.labels[labels.joined] !== undefined;
}

/**
 * The nodes whose join has failed. Pulumi starts joins in order and starts no more after a failure, so these are the
 * first that is still missing, and any other that a later one has overtaken.
 */
function failedBefore(records: HostRecords, nodes: HostInventory["nodes"]): Set<string> {
  const queue = [...records]
    .filter(([, { stage }]) => stage === "queued")
    .sort(([, a], [, b]) => (a.place ?? 0) - (b.place ?? 0))
    .map(([name]) => name);
  const started = Math.max(
    queue.findLastIndex((name) => nodes.has(name)),
    queue.findIndex((name) => !nodes.has(name)),
  );
  const retried = [...records].filter(([, { stage }]) => stage === "retried").map(([name]) => name);
  return new Set([...queue.slice(0, started + 1), ...retried].filter((name) => !nodes.has(name)));
}

/** The `rejoin` values that a host has had, by its record or its Node. Unset if neither is there to say. */
export function earlierRejoins(
  { nodes, records }: Pick<HostInventory, "nodes" | "records">,
  name: string,
): string[] | undefined {
  const [node, record] = [nodes.get(name), records.get(name)];
  const noted = node && rejoinsOn(node);
  return (record ?? noted) && [...new Set([...(record?.rejoins ?? []), ...(noted ?? [])])];
}

/** A worker is due to join only when the cluster has no Node of its name, or when it has a new `rejoin` value. */
export function takeInventory(hosts: readonly Host[], facts: Facts): HostInventory {
  const nodes = new Map(facts.nodes.map((node) => [node.name, node]));
  const records = hostRecordsAmong(facts.configMaps);
  const isKnown = ({ nodeName }: Host): boolean => nodes.has(nodeName) || records.get(nodeName)?.stage !== undefined;
  const removed = hosts.filter((host) => host.state === "removed" && isKnown(host));
  const dead = hosts.filter((host) => host.state === "dead" && isKnown(host));
  const present = hosts.filter(({ state }) => state === "present");
  // A host that the cluster does not know just joins: nothing shows that its value is new.
  const asks = (host: Host): boolean =>
    host.rejoin !== undefined &&
    isKnown(host) &&
    !earlierRejoins({ nodes, records }, host.nodeName)?.includes(host.rejoin);
  const restored = present.filter((host) => {
    const node = nodes.get(host.nodeName);
    return node?.health === "down" && annotations.drained in node.annotations && !asks(host);
  });
  const rejoined = [...present.filter(asks), ...restored];

  const missing = present.filter((host) => isWorker(host) && !nodes.has(host.nodeName) && !rejoined.includes(host));
  const failed = failedBefore(records, nodes);
  const retried = missing.filter(({ nodeName }) => failed.has(nodeName));
  const freed = dead.flatMap(({ nodeName }) => nodes.get(nodeName)?.addresses ?? []);
  const waits = (host: Host): boolean =>
    retried.includes(host) || addressesOf(host).some((address) => freed.includes(address));
  const first = missing.filter((host) => !waits(host));
  const late = [...rejoined, ...missing.filter(waits)];
  return { hosts, nodes, records, first, late, retried, removed, rejoined, dead, restored, postponed: [] };
}

/** The same inventory for a run that joins and removes no host. */
export function withAllPostponed(inventory: HostInventory): HostInventory {
  const postponed = [...new Set([...inventory.first, ...inventory.late, ...leavingHosts(inventory)])];
  const nothingDue = { first: [], late: [], retried: [], removed: [], rejoined: [], dead: [], restored: [] };
  return { ...inventory, ...nothingDue, postponed };
}

export function leavingHosts({ removed, rejoined, dead }: HostInventory): Host[] {
  return [...removed, ...rejoined, ...dead];
}

export function nodeNamesOf(hosts: readonly Host[]): string[] {
  return hosts.map(({ nodeName }) => nodeName);
}
