// The networks that the stack asks for.
import { firstHostOf, isCidr, podAddressesPerBlock, prefixOf } from "../../cluster/cidr";
import type { Capacity } from "../core/plan/capacity";
import type { PlanContext } from "../core/plan/context";
import { settingPath } from "../core/config/diagnostics";
import type { LiveState, LiveNetwork } from "./inspect";
import { type ContivSettings, defaults, fitsContiv } from "./settings";

export interface Network extends LiveNetwork {
  readonly subnet: string;
  /** The path of the network's setting in the stack. */
  readonly path: string;
  /** The stack does not set the subnet, so an existing network keeps its own. */
  readonly yields?: boolean;
}

export interface Networks {
  readonly infra: Network;
  readonly pods: Network;
  readonly further: readonly Network[];
}

export function keyOf({ tenantName, networkName }: LiveNetwork): string {
  return `${tenantName}:${networkName}`;
}

export function allOf({ infra, pods, further }: Networks): Network[] {
  return [infra, pods, ...further];
}

export function liveOf(network: Network, liveState: LiveState | undefined): LiveNetwork | undefined {
  return liveState?.networks.find((each) => keyOf(each) === keyOf(network));
}

function dataNetwork(
  [tenantName, networkName]: readonly [string, string],
  path: string,
  { subnet, gateway = firstHostOf(subnet), vlan }: { subnet: string; gateway?: string; vlan?: number | undefined },
): Network {
  const encap = vlan ? "vlan" : "vxlan";
  return { tenantName, networkName, path, nwType: "data", encap, pktTag: vlan, subnet, gateway };
}

function podRange({ ranges, diagnostics }: PlanContext): string {
  const cidrs = ranges.pods.map(({ cidr }) => cidr);
  const [first] = cidrs;
  if (first !== undefined && cidrs.length === 1 && fitsContiv(first)) return first;
  diagnostics.refuse({
    path: settingPath("cluster", "podCidr"),
    reason: `Contiv needs one IPv4 pod range from /8 to /30, and the cluster shows ${cidrs.join(" and ") || "none"}.`,
    remedy: cidrs.length === 0 ? "Set it to the range that pods are to have." : "Choose another plugin.",
  });
  // A placeholder for the other checks of this run, which is refused. No machine has such an address.
  return "0.0.0.0/30";
}

/** The names `contivh1` and `default-net` are fixed in Contiv's code. */
export function networksOf({ infraSubnet, vlan, tenants = [] }: ContivSettings, context: PlanContext): Networks {
  const subnet = infraSubnet ?? defaults.infraSubnet;
  const infra = dataNetwork(["default", "contivh1"], settingPath("network", "infraSubnet"), { subnet });
  return {
    infra: { ...infra, nwType: "infra", yields: infraSubnet === undefined },
    pods: dataNetwork(["default", "default-net"], settingPath("cluster", "podCidr"), {
      subnet: podRange(context),
      vlan,
    }),
    further: tenants.flatMap(({ name: tenant, networks }) =>
      networks.map((each) =>
        dataNetwork([tenant, each.name], settingPath("network", "tenants", tenant, each.name), each),
      ),
    ),
  };
}

/** Contiv can also take a part of a subnet, as `first-last/prefix`. */
export function wholeSubnet({ subnet = "" }: LiveNetwork): string | undefined {
  const whole = subnet.replace(/-[\d.]+/, "");
  return isCidr(whole) ? whole : undefined;
}

/** The network as it will be after the run. */
export function inEffect(network: Network, liveState: LiveState | undefined): Network {
  const live = network.yields ? liveOf(network, liveState) : undefined;
  const subnet = live && live.nwType === network.nwType ? wholeSubnet(live) : undefined;
  return subnet ? { ...network, subnet } : network;
}

/** Pods share the whole range, so a node has an even share of it. */
export function capacityWith({ infra, pods }: Networks, nodes: number, liveState: LiveState | undefined): Capacity {
  const hostsIn = ({ subnet }: Network): number => podAddressesPerBlock(4, prefixOf(subnet));
  const podAddressesPerNode = Math.floor(hostsIn(pods) / Math.max(nodes, 1));
  return { nodes, nodesLeft: hostsIn(inEffect(infra, liveState)) - nodes, podAddressesPerNode };
}
