// Matches the inventory's hosts to Nodes.
import { canonicalAddress, isAddress } from "../../cluster/cidr";
import { listOf } from "../../cluster/wording";
import { type Claim, type Draft, DraftBuilder, grouped } from "./draft";

interface Machine {
  readonly key: string;
  readonly nodeName: string;
  readonly addresses: readonly string[];
  readonly roles: readonly unknown[];
  readonly claims: readonly Claim[];
}

function addressesIn(value: unknown): string[] {
  return [value].flat().map(String).filter(isAddress).map(canonicalAddress);
}

function machinesOf(claims: readonly Claim[]): Machine[] {
  return [...grouped(claims, ({ path }) => path[1] ?? "")].map(([key, own]) => {
    const value = (name: string): unknown => own.find(({ path }) => path[2] === name)?.value;
    const nodeName = value("nodeName");
    return {
      key,
      nodeName: (typeof nodeName === "string" ? nodeName : key).toLowerCase(),
      addresses: addressesIn(value("nodeIp") ?? value("address") ?? key),
      roles: [value("roles")].flat(),
      claims: own,
    };
  });
}

const short = ({ nodeName }: Machine): string => (isAddress(nodeName) ? nodeName : (nodeName.split(".")[0] ?? ""));

type Traits = (machine: Machine) => readonly string[];

const byName: Traits = ({ nodeName }) => [nodeName];
const byAddress: Traits = ({ addresses }) => addresses;
const byShortName: Traits = (machine) => [short(machine)];

/** A host's trait and a Node's, the surest first. Of `w1.a` and `w1.b` neither is the other's short name. */
const matchers = [
  [byName, byName],
  [byAddress, byAddress],
  [byShortName, byName],
  [byName, byShortName],
] as const;

function pairUp(hosts: readonly Machine[], nodes: readonly Machine[]): Map<Machine, Machine> {
  const pairs = new Map<Machine, Machine>();
  const index = (machines: readonly Machine[], traits: Traits): Map<string, { machine: Machine }[]> =>
    grouped(
      machines.flatMap((machine) => traits(machine).map((trait) => ({ machine, trait }))),
      ({ trait }) => trait,
    );
  for (const [ofHost, ofNode] of matchers) {
    const taken = new Set(pairs.values());
    const free = index(nodes, ofNode);
    for (const [trait, [host, secondHost]] of index(hosts, ofHost)) {
      const [node, secondNode] = free.get(trait) ?? [];
      if (!host || !node || secondHost || secondNode || pairs.has(host.machine) || taken.has(node.machine)) continue;
      pairs.set(host.machine, node.machine);
      taken.add(node.machine);
    }
  }
  return pairs;
}

const isLabelOrTaint = ({ path }: Claim): boolean => path[2] === "labels" || path[2] === "taints";

function draftJoined(host: Machine, node: Machine, draft: DraftBuilder): void {
  const source = `Node ${node.key}`;
  const nodeIp = host.claims.find(({ path }) => path[2] === "nodeIp");
  const [address] = node.addresses;
  const hasMoved = nodeIp && address && !host.addresses.includes(address);
  const isRenamed = host.nodeName !== node.key;
  const isReplaced = (claim: Claim): boolean =>
    (isRenamed && claim.path[2] === "nodeName") || (Boolean(hasMoved) && claim === nodeIp);
  draft.claims.push(...host.claims.filter((claim) => !isLabelOrTaint(claim) && !isReplaced(claim)));
  if (isRenamed) draft.claim(["hosts", host.key, "nodeName"], { value: node.key, source });
  if (hasMoved) {
    draft.claim(nodeIp.path, { value: address, source });
    const text = `${host.key} is at ${listOf(host.addresses)} here, but ${source} at ${address}. The stack has the cluster's.`;
    draft.note("warning", nodeIp.source, text);
  }
}

export function matchHosts(own: readonly Claim[], live: readonly Claim[]): Draft {
  if (own.length === 0) return { claims: live, notes: [] };
  const draft = new DraftBuilder();
  const [hosts, nodes] = [machinesOf(own), machinesOf(live)];
  const pairs = pairUp(hosts, nodes);
  for (const host of hosts) {
    const node = pairs.get(host);
    if (node) draftJoined(host, node, draft);
    else draft.claims.push(...host.claims);
  }

  const noteHosts = (
    level: "info" | "warning",
    machines: readonly Machine[],
    text: (names: string) => string,
  ): void => {
    if (machines.length > 0) draft.note(level, undefined, text(listOf(machines.map(({ key }) => key))));
  };
  const [joined, absent] = [hosts.filter((host) => pairs.has(host)), hosts.filter((host) => !pairs.has(host))];
  const listed = new Set(pairs.values());
  if (pairs.size === 0) {
    draft.note("lost", undefined, "No host of the inventory is a Node. Check that the kubeconfig is this cluster's.");
  }
  noteHosts(
    "warning",
    absent.filter(({ roles }) => roles.includes("worker") && !roles.includes("control-plane")),
    (names) => `The cluster has no Node for ${names}: \`pulumi up\` would join them. Delete those that are gone.`,
  );
  noteHosts(
    "warning",
    absent.filter(({ roles }) => roles.includes("control-plane")),
    (names) => `The cluster has no Node for ${names}, and Weft joins no control plane.`,
  );
  noteHosts(
    "warning",
    nodes.filter((node) => !listed.has(node)),
    (names) => `The inventory lacks these Nodes: ${names}. Rollouts reach them all the same.`,
  );
  noteHosts(
    "info",
    joined.filter((host) => pairs.get(host)?.key !== host.nodeName),
    (names) => `These are Nodes under other names, which nodeName gives: ${names}.`,
  );
  noteHosts(
    "info",
    joined.filter(({ claims }) => claims.some(isLabelOrTaint)),
    (names) => `Left out, so that no running Node changes: the labels and taints of ${names}.`,
  );
  return draft;
}
