// What is said of a failed path when no cause has been found: what works, what fails, and what to try.
import { type Attempt, crosses, failedAt } from "../probe/attempts";
import type { Path } from "../probe/checks";
import { listOf } from "../wording";
import { type Evidence, tunnelTo } from "./evidence";
import { uncountedRules } from "./firewall";
import { carrierOf, pingBeneath } from "./tunnels";

export interface Symptom {
  readonly seen: string;
  readonly remedy: string;
}

function noPodTraffic(evidence: Evidence, failure: Attempt): Symptom {
  const { from, to = from, address } = failure;
  const within = failedAt(evidence.attempts, "pod").find((each) => !crosses(each) && [from, to].includes(each.from));
  if (within) {
    const remedy = "Read the plugin's log there, and look for a policy that selects the probe's pods.";
    return { seen: `two pods on ${within.from} do not even reach each other`, remedy };
  }
  const [tunnel, ping] = [tunnelTo(evidence, from, address), pingBeneath(evidence, failure)];
  const hosts = ping === undefined ? "" : `, and the hosts ${ping ? "answer" : "do not answer"} each other's pings`;
  const { routesComeBy } = evidence.network;
  const unencapsulated = `the network between the hosts must carry pods' addresses${routesComeBy ? `; routes come by ${routesComeBy}` : ""}`;
  const needs = tunnel
    ? `${tunnel.device} needs ${carrierOf(evidence, tunnel)}`
    : evidence.hosts.has(from)
      ? unencapsulated
      : evidence.transport;
  return {
    seen: `pods do not reach those of another node${hosts}`,
    remedy: `Follow a packet with tcpdump on both nodes, and read the plugin's log there${needs ? ` (${needs})` : ""}.`,
  };
}

function symptomOf(evidence: Evidence, failure: Attempt): Symptom {
  const { layer, address, seen = "" } = failure;
  if (layer === "pod") return noPodTraffic(evidence, failure);
  const { servesPods = "kube-proxy", servesNodes = "kube-proxy", dnsPods = [] } = evidence;
  const dnsNodes = [...new Set(dnsPods.filter(({ ready }) => ready).flatMap(({ node }) => node ?? []))].sort();
  const nodePort = [
    "a Service is reached at its own address, but not at the Node's",
    `See whether the network between the nodes lets the NodePort range through, and on which addresses ${servesNodes} serves it.`,
  ] as const;
  const known: Partial<Record<Path, readonly [string, string]>> = {
    fullSize: ["small packets pass, and large ones or UDP do not", "Follow a large packet with tcpdump on both nodes."],
    service: ["pods are reached, but not both endpoints of a Service", `Read the log of ${servesPods} there.`],
    serviceChange: [
      "a new Service works, but a change to it does not arrive",
      `Read the log of ${servesPods} there, and see how often it may sync.`,
    ],
    nodePort,
    localNodePort: nodePort,
    dns: [
      `Services work, but the API's name does not resolve${dnsNodes.length > 0 ? `; DNS pods are Ready on ${listOf(dnsNodes)}` : ""}`,
      "Read the DNS pods' logs, compare the kubelet's clusterDNS with their Service, and look for a policy that selects them.",
    ],
    api: [
      `other Services work, but not the API's at ${address}`,
      "See whether the node reaches the endpoints of Service default/kubernetes.",
    ],
  };
  // Without the address, nodes that fail alike share a line.
  const other = [
    seen.replace(/ \([^)]*\)/g, ""),
    `Compare the node with one that works, and read the logs of the plugin and ${servesNodes}.`,
  ];
  const [words = "", remedy = ""] = known[layer] ?? other;
  return { seen: words, remedy };
}

export function describeSymptom(evidence: Evidence, node: string, failure: Attempt): Symptom {
  const { seen, remedy } = symptomOf(evidence, failure);
  const [rule] = uncountedRules(evidence, node, failure);
  const firewall = !evidence.hosts.has(node)
    ? "the host was not looked at"
    : rule === undefined
      ? "no firewall rule there was seen to drop these packets"
      : `nftables has a rule with no counter that could drop these packets: ${rule}`;
  return { seen: `${seen}; ${firewall}`, remedy };
}
