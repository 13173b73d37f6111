// Faults that a node's kernel shows in its settings and counters. Each function returns what it has seen, or nothing.
import { familyOf } from "../cidr";
import type { Attempt } from "../probe/attempts";
import { count } from "../wording";
import { type Evidence, isNoise } from "./evidence";

export function noForwarding({ hosts }: Evidence, node: string, { address }: Attempt): string | undefined {
  const [key, name] =
    familyOf(address) === 4 ? ["ip_forward", "net.ipv4.ip_forward"] : ["forwarding", "net.ipv6.conf.all.forwarding"];
  return hosts.get(node)?.sysctls.get(key) === "0" ? `${name} is 0` : undefined;
}

export function fullConntrack({ hosts }: Evidence, node: string): string | undefined {
  const [used = 0, most = 0] = ["count", "max"].map((key) =>
    Number(hosts.get(node)?.sysctls.get(`nf_conntrack_${key}`)),
  );
  return most > 0 && used >= most * 0.99 ? `the table has ${used} entries, and nf_conntrack_max is ${most}` : undefined;
}

function grown(counter: string, what: string) {
  return ({ hosts }: Evidence, node: string): string | undefined => {
    const packets = hosts.get(node)?.counters.get(counter) ?? 0;
    return isNoise(packets)
      ? undefined
      : `during the check the kernel has dropped ${count(packets, "packet")} ${what} (${counter})`;
  };
}

export const reversePathDrops = grown("TcpExt:IPReversePathFilter", "by its reverse path filter");
export const badChecksums = grown("Udp:InCsumErrors", "for a wrong UDP checksum");

/** A reply between two pods on one bridge passes no firewall then, and so is not translated back to the Service's address. */
export function bridgeBypassesRules(evidence: Evidence, node: string, { layer, address }: Attempt): string | undefined {
  const { hosts, podAddresses, endpointNodes, dnsPods = [] } = evidence;
  const host = hosts.get(node);
  const device = host?.routes.get(podAddresses.get(node)?.[0] ?? "")?.device ?? "";
  const servers = layer === "dns" ? dnsPods.map((pod) => pod.node) : layer === "hairpin" ? [node] : endpointNodes;
  if (!host?.bridges.includes(device) || !servers.includes(node)) return undefined;
  const name = `bridge-nf-call-${familyOf(address) === 4 ? "iptables" : "ip6tables"}`;
  const value = host.sysctls.get(name);
  if (value === "absent") return `pods are on the bridge ${device}, and the module br_netfilter is not loaded`;
  return value === "0" ? `pods are on the bridge ${device}, and net.bridge.${name} is 0` : undefined;
}
