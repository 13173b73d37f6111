// What a failed path suggests when nothing is seen to be wrong with either end.
import { familyOf } from "../cidr";
import { listOf } from "../wording";
import { type Attempt, crosses, failedAt } from "../probe/attempts";
import { carrierOf } from "./clues";
import { type Evidence, interfaceWith, podTrafficAddress, tunnelTo } from "./evidence";
import type { CauseKind } from "./kinds";

interface Inference {
  readonly kind: CauseKind;
  readonly seen: string;
}

/** The largest ping that crossed the hosts' own network beneath this path. */
function pingBeneath(evidence: Evidence, { from, to = from, address }: Attempt): number | undefined {
  return evidence.pings.get(from)?.get(podTrafficAddress(evidence, to, address) ?? "");
}

/** The host has a tunnel in use, yet would send to the pod as to any outside address. */
function lacksRoute(evidence: Evidence, { from, to = from, address }: Attempt): boolean {
  const host = evidence.hosts.get(from);
  const route = host?.routes.get(address);
  // A WireGuard device may be the host's own VPN.
  const hasTunnel = host?.tunnels.some(
    ({ kind, device }) => kind !== "wireguard" && host.addresses.some((each) => each.device === device),
  );
  const isDirect = route?.via === podTrafficAddress(evidence, to, address);
  return Boolean(route && hasTunnel && !isDirect && !tunnelTo(evidence, from, address));
}

/** The path that the replies take. */
function reversed({ podAddresses }: Evidence, failure: Attempt): Attempt {
  const { from, to = from } = failure;
  const address = podAddresses.get(from)?.find((each) => familyOf(each) === familyOf(failure.address)) ?? "";
  return { ...failure, from: to, to: from, address };
}

function noPodTraffic(evidence: Evidence, failure: Attempt): Inference {
  const { from, to = from, address } = failure;
  // What stops traffic within a node would stop it between nodes too, whatever the tunnel does.
  const within = failedAt(evidence.attempts, "pod").find((each) => !crosses(each) && [from, to].includes(each.from));
  if (within) return { kind: "unknown", seen: `two pods on ${within.from} do not even reach each other` };
  if (!evidence.hosts.has(from) || !evidence.hosts.has(to)) {
    return { kind: "unknown", seen: "pod traffic between nodes fails, and their hosts were not both looked at" };
  }
  const { routesComeBy } = evidence.network;
  const learning = routesComeBy ? `; routes come by ${routesComeBy}` : "";
  const lost = [failure, reversed(evidence, failure)].find((way) => lacksRoute(evidence, way));
  if (lost) return { kind: "no-route", seen: `${lost.from} has no route to the pods of ${lost.to ?? ""}${learning}` };
  const [tunnel, ping] = [tunnelTo(evidence, from, address), pingBeneath(evidence, failure)];
  if (tunnel && ping) {
    const seen = `the hosts answer each other's pings, but nothing crosses ${tunnel.device}, which needs ${carrierOf(evidence, tunnel)}`;
    return { kind: "blocked-port", seen };
  }
  const way = tunnel
    ? `pod traffic needs ${carrierOf(evidence, tunnel)}`
    : `pod traffic has no tunnel, so the network between the hosts must carry pods' addresses${learning}`;
  const hosts = ping === undefined ? "" : `; the hosts ${ping ? "answer" : "do not answer"} each other's pings`;
  return { kind: "unknown", seen: way + hosts };
}

function largePacketsLost(evidence: Evidence, failure: Attempt): Inference {
  const { from, address } = failure;
  const link = interfaceWith(evidence, from, podTrafficAddress(evidence, from, address));
  const [tunnel, ping] = [tunnelTo(evidence, from, address), pingBeneath(evidence, failure)];
  const seen = [
    failure.seen?.includes("64 kB") === false ? failure.seen : "small packets pass, and 64 kB do not",
    ...(link ? [`${link.device} has MTU ${link.mtu}${tunnel ? `, and ${tunnel.device} ${tunnel.mtu}` : ""}`] : []),
    ...(ping ? [`the largest ping between the hosts is ${ping} bytes`] : []),
  ];
  return { kind: "mtu", seen: seen.join("; ") };
}

function noDns({ dnsPods }: Evidence): Inference {
  if (!dnsPods) return { kind: "dns", seen: "the API's name does not resolve" };
  const dnsNodes = [...new Set(dnsPods.filter(({ ready }) => ready).flatMap(({ node }) => node ?? []))].sort();
  const pods = dnsNodes.length > 0 ? `DNS pods are Ready on ${listOf(dnsNodes)}` : "no DNS pod is Ready";
  return { kind: "dns", seen: `the API's name does not resolve; ${pods}` };
}

/** For a path whose lower layers work. */
export function infer(evidence: Evidence, failure: Attempt): Inference {
  switch (failure.layer) {
    case "pod":
      return noPodTraffic(evidence, failure);
    case "fullSize":
      return largePacketsLost(evidence, failure);
    case "service":
      return { kind: "service-rules", seen: "pods are reached, but not both endpoints of a new Service" };
    case "serviceChange":
      return { kind: "service-rules", seen: "a new Service works, but a change to it does not arrive" };
    case "nodePort":
    case "localNodePort":
      return { kind: "node-port", seen: "a Service is reached at its own address, but not at the Node's" };
    case "dns":
      return noDns(evidence);
    case "api":
      return { kind: "api", seen: `pods are reached, but not the API's Service at ${failure.address}` };
    default:
      // Without the address, nodes that fail alike share a line.
      return { kind: "closed-path", seen: (failure.seen ?? "").replace(/ \([^)]*\)/g, "") };
  }
}
