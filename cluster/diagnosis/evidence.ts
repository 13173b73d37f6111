// All that a cause may be drawn from.
import { familyOf, isAddress } from "../cidr";
import type { NetworkTraits, Quirks } from "../probe/settings";
import type { TransportNeeds } from "../probe/verdict";
import type { NodeFacts } from "../state/nodes";
import type { HostState, HostAddress, Tunnel } from "./host";
import type { TrafficResults } from "./traffic";

export interface Evidence extends TrafficResults, Pick<Quirks, "servesPods" | "servesNodes"> {
  readonly nodes: ReadonlyMap<string, NodeFacts>;
  readonly network: NetworkTraits;
  readonly transport?: TransportNeeds;
  readonly cniConfDir: string;
  readonly hosts: ReadonlyMap<string, HostState>;
  /** The nodes whose kubelet the API server does not reach, with what was seen. */
  readonly unreached: ReadonlyMap<string, string>;
  /** By node and address: the largest ping that came back, or 0. */
  readonly pings: ReadonlyMap<string, ReadonlyMap<string, number>>;
  /** By node: the agents that are not Ready there, in words. */
  readonly unreadyAgents: Readonly<Record<keyof NetworkTraits["agents"], ReadonlyMap<string, string>>>;
  /** Unset if the DNS pods were not listed. */
  readonly dnsPods:
    | readonly { readonly node: string | undefined; readonly ready: boolean; readonly addresses?: readonly string[] }[]
    | undefined;
}

/** While a host is watched, a failing path sends more packets than this. Fewer may be anyone's. */
export function isNoise(packets: number): boolean {
  return packets < 3;
}

type Topology = Pick<Evidence, "nodes" | "network" | "hosts">;

/** The Node's own address, in the IP version of `like` if it has one. */
export function nodeAddress({ nodes }: Topology, node: string, like: string): string | undefined {
  const addresses = nodes.get(node)?.addresses ?? [];
  return addresses.find((address) => familyOf(address) === familyOf(like)) ?? addresses[0];
}

/** Where the other nodes send the traffic for this node's pods. */
export function podTrafficAddress(evidence: Topology, node: string, like: string): string | undefined {
  const { nodes, network, hosts } = evidence;
  const published = network.addressAnnotations.map((key) => nodes.get(node)?.annotations[key]?.split("/")[0]);
  const bound = hosts.get(node)?.tunnels.map(({ local }) => local) ?? [];
  const fits = (address = ""): boolean => isAddress(address) && familyOf(address) === familyOf(like);
  return [...published, ...bound].find(fits) ?? nodeAddress(evidence, node, like);
}

export function interfaceWith({ hosts }: Topology, node: string, address?: string): HostAddress | undefined {
  return hosts.get(node)?.addresses.find((each) => each.address === address);
}

/** The tunnel by which a host sends to a pod. Some plugins route to a device of their own, which feeds it. */
export function tunnelTo(evidence: Topology, node: string, pod: string): Tunnel | undefined {
  const host = evidence.hosts.get(node);
  const device = host?.routes.get(pod)?.device;
  const outward = interfaceWith(evidence, node, podTrafficAddress(evidence, node, pod))?.device;
  if (!host || device === undefined || device === outward) return undefined;
  // A tunnel that has no address of its own is fed in that way.
  const fed = host.tunnels.filter((each) => !host.addresses.some((own) => own.device === each.device));
  return host.tunnels.find((each) => each.device === device) ?? (fed.length === 1 ? fed[0] : undefined);
}

/** Something that could not be looked at. */
export interface Gap {
  readonly subject: string;
  readonly reason: string;
  /** Empty if the gap concerns the whole cluster. */
  readonly nodes: readonly string[];
}

/** Collects gaps, and keeps the nodes that share one together. */
export class Gaps {
  private readonly found = new Map<string, Gap>();

  get all(): Gap[] {
    return [...this.found.values()];
  }

  add(subject: string, message: string, ...nodes: string[]): void {
    // The API names the pod that it refuses, which would make each node's reason a different one.
    const reason = message.replace(/\bweft-([a-z]+)-[\da-f]{6}-\d+/g, "weft-$1-…").replace(/\.$/, "");
    const key = `${subject}\n${reason}`;
    this.found.set(key, { subject, reason, nodes: [...new Set([...(this.found.get(key)?.nodes ?? []), ...nodes])] });
  }
}
