// Hosts that may not be the machines that the stack takes them for.
import { hostRecordsName } from "../../cluster/state/host-records";
import { annotations, systemNamespace } from "../../cluster/names";
import { isControlPlane, isUnverified, namesOf, type NodeFacts } from "../../cluster/state/nodes";
import { listOf } from "../../cluster/wording";
import { checkCapacity } from "../core/plan/capacity";
import { checkClearOf } from "../core/plan/ranges";
import { checkNodeCount } from "../core/plan/size";
import { canonicalCidr, contains, familyOf, isAddress } from "../../cluster/cidr";
import { type Diagnostics, settingPath } from "../core/config/diagnostics";
import { type Host, isWorker } from "../core/config/hosts";
import type { Batch } from "./batches";
import type { HostsContext } from "./host-records";
import { addressesOf, earlierRejoins, leavingHosts, nodeNamesOf, wasJoinedByWeft } from "./inventory";

type NodesByAddress = ReadonlyMap<string, string>;

/**
 * `address` is for SSH, and may be on another network than the Node. But a machine seldom has two addresses on one.
 * @param isRejoining `nodeIp` is then the address that the Node is to get, and may be on another network too.
 */
function isAnotherMachine(host: Host, node: NodeFacts, nodeAt: NodesByAddress, isRejoining: boolean): boolean {
  const { address, nodeIp, ssh } = host;
  if (node.addresses.length === 0 || addressesOf(host).some((each) => node.addresses.includes(each))) return false;
  if (nodeIp.length > 0 && !isRejoining) return true;
  return [...(isAddress(address) && ssh.port === undefined ? [address] : []), ...nodeIp].some((own) => {
    const network = canonicalCidr(`${own}/${familyOf(own) === 4 ? 24 : 64}`);
    return nodeAt.has(own) || node.addresses.some((each) => contains(network, each));
  });
}

function checkNameIsOwn(host: Host, node: NodeFacts, nodeAt: NodesByAddress, context: HostsContext): void {
  const { inventory, diagnostics } = context;
  const isRejoining = inventory.rejoined.includes(host);
  const isReplaced = node.health === "down" && isRejoining;
  // A node that was never admitted has no workloads to lose, and the reset itself checks that it has the right machine.
  const leavesIdle = isUnverified(node) && (isRejoining || host.state === "removed");
  if (host.state === "dead" || isReplaced || leavesIdle || !isAnotherMachine(host, node, nodeAt, isRejoining)) return;
  const moving = host.nodeIp.length > 0 && !isRejoining && host.state === "present";
  const move = moving ? ", or a new `rejoin` value to register it at its nodeIp" : "";
  diagnostics.refuse({
    path: settingPath("hosts", host.key),
    reason: `Another machine holds the name ${node.name}: its Node is at ${listOf(node.addresses)}, and this host at ${listOf(host.nodeIp.length > 0 ? host.nodeIp : [host.address])}.`,
    remedy: `Give it a free nodeName. If it is that machine, give it "nodeIp: ${node.addresses[0] ?? ""}"${move}. If it replaces that machine, shut that down and give it a new \`rejoin\` value.`,
  });
}

function checkMayLeave(host: Host, node: NodeFacts | undefined, diagnostics: Diagnostics): void {
  const [key, value] = host.state === "present" ? ["rejoin", host.rejoin] : ["state", host.state];
  const subject = { path: settingPath("hosts", host.key, key), value };
  if (!isWorker(host) || (node && isControlPlane(node))) {
    diagnostics.refuse({
      ...subject,
      reason: "Weft resets and removes only workers.",
      remedy: "Leave it out, and use kubeadm.",
    });
  } else if (host.state === "dead" && node && node.health !== "down") {
    diagnostics.refuse({
      ...subject,
      reason: `The kubelet of ${node.name} is alive, and its pods would be cut off without a drain.`,
      remedy: "Use `removed`. If it has only just died, wait a minute for the cluster to notice.",
    });
  }
}

/** A `rejoin` value without a number may have been meant as "no", and a missing record does not show that a value is new. */
function checkRejoinIsMeant({ key, nodeName, rejoin = "" }: Host, { inventory, diagnostics }: HostsContext): void {
  const subject = { path: settingPath("hosts", key, "rejoin"), value: rejoin };
  if (!/^(?!-).*[1-9]/.test(rejoin)) {
    diagnostics.refuse({
      ...subject,
      reason: "A new value resets the host, and this one may not have been meant so.",
      remedy: "To reset it, give a number from 1 or a date, such as 2 or new-disk-2027-01-04. Otherwise leave it out.",
    });
  } else if (wasJoinedByWeft(inventory, nodeName) && !earlierRejoins(inventory, nodeName)) {
    diagnostics.refuse({
      ...subject,
      reason: `Weft joined ${nodeName}, and ConfigMap ${systemNamespace}/${hostRecordsName} has lost its record. It may have had this value.`,
      remedy: `If it has, leave it out. To reset it: kubectl annotate node ${nodeName} '${annotations.rejoins}=[]'`,
    });
  }
}

function checkJoinable(nodeAt: NodesByAddress, { inventory, ranges, diagnostics, leaving }: HostsContext): void {
  const due = [...inventory.first, ...inventory.late];
  for (const host of due) {
    const taken = addressesOf(host).find(
      (address) => nodeAt.has(address) && !leaving.includes(nodeAt.get(address) ?? ""),
    );
    if (taken === undefined || (host.ssh.port !== undefined && !host.nodeIp.includes(taken))) continue;
    const other = nodeAt.get(taken) ?? "";
    diagnostics.refuse({
      path: settingPath("hosts", host.key),
      reason: `It is due to join as ${host.nodeName}, but ${taken} is the address of Node ${other}.`,
      remedy: `If that is this machine, give it "nodeName: ${other}". Otherwise correct the address.`,
    });
  }
  const machines = due.map((host) => ({ ...host, addresses: addressesOf(host) }));
  checkClearOf(machines, ranges, diagnostics);
}

function checkBlocksLeft(batches: readonly Batch[], { inventory, facts, ranges, diagnostics }: HostsContext): void {
  let nodes = facts.nodes.length + inventory.first.length;
  let most = nodes;
  for (const { leaving, joining } of batches) {
    nodes += joining.length - leaving.filter(({ nodeName }) => inventory.nodes.has(nodeName)).length;
    most = Math.max(most, nodes);
  }
  checkCapacity(ranges.pods, most, diagnostics);
}

function warnOfIdleHosts({ inventory, diagnostics }: HostsContext): void {
  const { hosts, nodes, records } = inventory;
  const present = hosts.filter(({ state }) => state === "present");
  const absent = namesOf(
    present.filter(({ roles, nodeName }) => roles.includes("control-plane") && !nodes.has(nodeName)),
  );
  if (absent.length > 0) {
    diagnostics.warn(`The cluster has no Node for ${listOf(absent)}. Weft does not join control planes.`);
  }

  const moved = present.filter(
    (host) =>
      !inventory.rejoined.includes(host) &&
      host.nodeIp.some((ip) => nodes.get(host.nodeName)?.addresses.includes(ip) === false),
  );
  if (moved.length > 0) {
    diagnostics.warn(
      `nodeIp is not the address of the Node of ${listOf(namesOf(moved))}. It counts only when a host joins, as with a new \`rejoin\` value.`,
    );
  }

  const down = present.filter(
    (host) => isWorker(host) && !inventory.rejoined.includes(host) && nodes.get(host.nodeName)?.health === "down",
  );
  if (down.length > 0) {
    diagnostics.warn(
      `hosts: the kubelet is down on ${listOf(namesOf(down))}. A machine that was rebuilt needs a new \`rejoin\` value, and one that is gone, \`state: dead\`.`,
    );
  }

  const unknown = hosts.filter(
    ({ state, nodeName }) => state !== "present" && !nodes.has(nodeName) && !records.has(nodeName),
  );
  if (unknown.length > 0) {
    diagnostics.warn(`remove: the cluster does not know ${listOf(nodeNamesOf(unknown))}; nothing is done.`);
  }

  const listed = new Set(nodeNamesOf(hosts));
  const unlisted = [...nodes.keys()].filter((name) => !listed.has(name) && wasJoinedByWeft(inventory, name));
  if (unlisted.length > 0) {
    diagnostics.announce(
      `hosts: no longer listed, and left in the cluster untouched: ${listOf(unlisted)}. To remove a host, list it with \`state: removed\`.`,
    );
  }
}

export function checkHosts(batches: readonly Batch[], needsBlocks: boolean, context: HostsContext): void {
  const { inventory, facts, diagnostics } = context;
  const nodeAt = new Map(
    facts.nodes.flatMap(({ name, addresses }) => addresses.map((address) => [address, name] as const)),
  );
  for (const host of inventory.hosts.filter(isWorker)) {
    const node = inventory.nodes.get(host.nodeName);
    if (node) checkNameIsOwn(host, node, nodeAt, context);
  }
  for (const host of leavingHosts(inventory)) checkMayLeave(host, inventory.nodes.get(host.nodeName), diagnostics);
  for (const host of inventory.rejoined) if (!inventory.restored.includes(host)) checkRejoinIsMeant(host, context);
  if (inventory.first.length + inventory.late.length > 0) {
    checkJoinable(nodeAt, context);
    checkNodeCount(context);
    if (needsBlocks) checkBlocksLeft(batches, context);
  }
  warnOfIdleHosts(context);
}
