// Faults on the way between two nodes. Each function returns what it has seen, or nothing.
import { familyOf } from "../cidr";
import { type Attempt, crosses } from "../probe/attempts";
import { count } from "../wording";
import { type Evidence, interfaceWith, isNoise, podTrafficAddress, tunnelTo } from "./evidence";
import type { Tunnel } from "./host";

type Crossing = Attempt & { readonly to: string };

export function portOf({ network }: Evidence, { port, device }: Tunnel): number | undefined {
  return port ?? network.wireguardPorts[device];
}

/** What a firewall must let through for this tunnel. */
export function carrierOf(evidence: Evidence, tunnel: Tunnel): string {
  if (tunnel.kind === "ipip") return "IP protocol 4";
  const port = portOf(evidence, tunnel);
  return port ? `UDP port ${port}` : `the UDP port of ${tunnel.device}`;
}

/** The largest ping that crossed the hosts' own network beneath this path. */
export function pingBeneath(evidence: Evidence, { from, to = from, address }: Attempt): number | undefined {
  return evidence.pings.get(from)?.get(podTrafficAddress(evidence, to, address) ?? "");
}

/** Looks at the way of the requests, and then at that of the replies. */
function inEitherDirection(look: (evidence: Evidence, way: Crossing) => string | undefined) {
  return (evidence: Evidence, _node: string, failure: Attempt): string | undefined => {
    if (!crosses(failure)) return undefined;
    const { from, to } = failure;
    const address = evidence.podAddresses.get(from)?.find((each) => familyOf(each) === familyOf(failure.address));
    return look(evidence, failure) ?? (address && look(evidence, { ...failure, from: to, to: from, address }));
  };
}

/** The host would send to the pod as to any outside address, though it or its peer has a tunnel in use. */
export const missingRoute = inEitherDirection((evidence, { from, to, address }) => {
  const route = evidence.hosts.get(from)?.routes.get(address);
  // A WireGuard device may be the host's own VPN.
  const hasTunnel = (node: string): boolean => {
    const { tunnels = [], addresses = [] } = evidence.hosts.get(node) ?? {};
    return tunnels.some(({ kind, device }) => kind !== "wireguard" && addresses.some((each) => each.device === device));
  };
  if (!route || route.via === podTrafficAddress(evidence, to, address) || tunnelTo(evidence, from, address)) {
    return undefined;
  }
  if (route.device !== undefined && !hasTunnel(from) && !hasTunnel(to)) return undefined;
  const learning = evidence.network.routesComeBy ? `; routes come by ${evidence.network.routesComeBy}` : "";
  return `${from} has no route to the pods of ${to}, and \`ip route get\` says: ${route.text}${learning}`;
});

export const mismatchedTunnels = inEitherDirection((evidence, { from, to, address }) => {
  const own = tunnelTo(evidence, from, address);
  const far = evidence.hosts.get(to)?.tunnels.find(({ device }) => device === own?.device);
  if (!own || !far) return undefined;
  const { device } = own;
  if (own.port !== far.port) {
    return `${device} has port ${String(own.port)} on ${from}, and ${String(far.port)} on ${to}`;
  }
  if (own.vni !== far.vni) return `${device} has VNI ${String(own.vni)} on ${from}, and ${String(far.vni)} on ${to}`;
  const { routes, neighbours } = evidence.hosts.get(from) ?? {};
  const { mac, host } = (routes?.get(address)?.device === device && neighbours?.get(address)) || {};
  if (mac && far.mac && mac !== far.mac) return `${from} sends to ${mac}, and ${device} on ${to} has ${far.mac}`;
  const isElsewhere = host && host !== podTrafficAddress(evidence, to, host) && !interfaceWith(evidence, to, host);
  return isElsewhere ? `${from} sends the packets for ${to} to ${host}, which is no address of that node` : undefined;
});

/** For when neither host is seen to drop anything. */
export const lostBetweenHosts = inEitherDirection((evidence, way) => {
  const { from, to, address } = way;
  const [tunnel, far] = [tunnelTo(evidence, from, address), evidence.hosts.get(to)];
  if (!tunnel || !far?.tunnels.some(({ device }) => device === tunnel.device) || !pingBeneath(evidence, way)) {
    return undefined;
  }
  const { sent = 0 } = evidence.hosts.get(from)?.packets.get(tunnel.device) ?? {};
  if (isNoise(sent) || far.packets.get(tunnel.device)?.received) return undefined;
  return `${from} has sent ${count(sent, "packet")} into ${tunnel.device}, which needs ${carrierOf(evidence, tunnel)}, and ${to} has received none; a ping between the two passes`;
});

/** The least that each kind adds to a packet. */
const overheads = { vxlan: 50, geneve: 50, ipip: 20, wireguard: 60 } as const;

export function narrowPath(evidence: Evidence, _node: string, failure: Attempt): string | undefined {
  const { from, to = from, address, seen = "" } = failure;
  const linkOf = (node: string): ReturnType<typeof interfaceWith> =>
    interfaceWith(evidence, node, podTrafficAddress(evidence, node, address));
  const [link, farLink, ping] = [linkOf(from), linkOf(to), pingBeneath(evidence, failure)];
  const tunnel = tunnelTo(evidence, from, address);
  const needed = tunnel ? tunnel.mtu + overheads[tunnel.kind] : (link?.mtu ?? 0);
  const own = link && `${link.device} has MTU ${link.mtu}${tunnel ? `, and ${tunnel.device} ${tunnel.mtu}` : ""}`;
  if (own && link.mtu < needed) return `on ${from}, ${own}`;
  if (own && farLink && farLink.mtu < needed) {
    return `on ${from}, ${own}; on ${to}, ${farLink.device} has ${farLink.mtu}`;
  }
  if (own && ping && ping < needed) return `${own}; the largest ping between the hosts is ${ping} bytes`;
  // The probe itself has measured the two pods, and the device between them.
  const [, near, far] = /has MTU (\d+),.* which has MTU (\d+)/.exec(seen) ?? [];
  return near !== far || seen.endsWith("at most") ? seen : undefined;
}
