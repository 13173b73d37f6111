// The order in which hosts leave and rejoin. Each batch is drained, reset, joined and probed before the next begins.
import { isUnverified } from "../../cluster/state/nodes";
import { type Amount, batchSize } from "../../cluster/rollout/policy";
import { inBatches } from "../../cluster/waiting";
import { type Host, isWorker } from "../core/config/hosts";
import { addressesOf, leavingHosts, nodeNamesOf, type HostInventory } from "./inventory";

export interface Batch {
  readonly leaving: readonly Host[];
  readonly joining: readonly Host[];
  /** The batch takes admitted nodes away, and so waits until every worker of the stack is admitted. */
  readonly waitsForAll: boolean;
  /** The nodes that must have been admitted before the batch begins. */
  readonly awaited: readonly string[];
}

function isAdmitted({ nodes }: HostInventory, { nodeName }: Host): boolean {
  const node = nodes.get(nodeName);
  return node !== undefined && !isUnverified(node);
}

/** Nodes that are down go first. A dead one is out of service already, and takes no place in its batch. */
function inTurn(hosts: readonly Host[], size: number, { nodes }: HostInventory): Host[][] {
  const isUp = ({ nodeName }: Host): number => Number(nodes.get(nodeName)?.health !== "down");
  const dead = hosts.filter(({ state }) => state === "dead");
  const living = hosts.filter(({ state }) => state !== "dead").sort((a, b) => isUp(a) - isUp(b));
  const [first = [], ...later] = inBatches(living, size);
  return hosts.length > 0 ? [[...dead, ...first], ...later] : [];
}

/**
 * First go the hosts that need not wait: those that take no workloads, and those that are to leave regardless. Then come
 * the joins that have failed before, and last the admitted nodes.
 */
export function batchesOf(inventory: HostInventory, maxUnavailable: Amount): Batch[] {
  const { nodes, rejoined, restored } = inventory;
  const size = batchSize({ maxUnavailable }, nodes.size);
  const leaving = leavingHosts(inventory);
  const waiting = inventory.late.filter((host) => !rejoined.includes(host));
  const wanted = new Set(waiting.flatMap(addressesOf));
  const isInTheWay = ({ state, nodeName }: Host): boolean =>
    state === "dead" && (nodes.get(nodeName)?.addresses.some((address) => wanted.has(address)) ?? false);
  const idle = leaving.filter((host) => !isAdmitted(inventory, host) || restored.includes(host) || isInTheWay(host));
  const serving = leaving.filter((host) => !idle.includes(host));
  const regardless = serving.filter(({ leaveRegardless }) => leaveRegardless);
  const others = serving.filter((host) => !regardless.includes(host));
  const [first = [], ...later] = inTurn(regardless, size, inventory);
  const early = idle.length + waiting.length + first.length > 0 ? [[...idle, ...first], ...later] : [];

  const unadmitted = inventory.hosts.filter(
    (host) => host.state === "present" && isWorker(host) && !isAdmitted(inventory, host),
  );
  const joinedSoFar: Host[] = [];
  return [...early, ...inTurn(others, size, inventory)].map((hosts, index) => {
    const waitsForAll = index >= early.length;
    const awaited = [...new Set(nodeNamesOf([...(waitsForAll ? unadmitted : []), ...joinedSoFar]))];
    const joining = [
      ...hosts.filter((host) => rejoined.includes(host)),
      ...(index === early.length - 1 ? waiting : []),
    ];
    joinedSoFar.push(...joining);
    return { leaving: hosts, joining, waitsForAll, awaited };
  });
}
