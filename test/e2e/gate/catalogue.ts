// Changes that leave every agent Ready and break a path, and changes that break nothing. The list owes nothing to the
// gate's checks: it comes from slips in settings and from the kinds of fault that kube-proxy's and Flannel's users report.
// A harm stays within a node's network namespace, because the lab shares the machine's kernel, and ends with its agent.
import { versions } from "../../lab/versions";
import { nodes } from "../rollout/agents";
import type { Path } from "./paths";

export interface Change {
  name: string;
  agent: "kube-proxy" | "flannel";
  /** Keys of the agent's section of the stack. */
  settings?: object;
  image?: Fault;
}

/** What a wrong image does that the real one does not. */
export interface Fault {
  /** A shell command that edits the rules on their way to `iptables-restore`. */
  filter?: string;
  /** Shell commands that run before the agent starts, beside it, and when it ends. */
  before?: string;
  beside?: string;
  after?: string;
  /** A flag that the agent never gets. */
  withoutFlag?: string;
}

export interface Harm extends Change {
  breaks: Path;
  /** The canary works at first, so the change may get further before it is rolled back. */
  late?: true;
  /** How many nodes must have the change before it shows. The default is one. */
  nodesNeeded?: number;
}

/** A rule in a table of the image's own, which goes when the agent ends. */
const withRule = (hook: string, rule: string): Fault => ({
  before: `nft 'add table ip wrong; add chain ip wrong rules { type ${hook}; }; add rule ip wrong rules ${rule}'`,
  after: "nft delete table ip wrong",
});

/** A second card on every node, on a network that joins it to no other. */
export const spareInterface = "eth1";

const mistyped: Harm[] = [
  {
    name: "nodePortAddresses with a wrong digit",
    agent: "kube-proxy",
    settings: { config: { nodePortAddresses: ["10.98.0.0/24"] } },
    breaks: "outside to a NodePort",
  },
  {
    name: "minSyncPeriod in minutes",
    agent: "kube-proxy",
    settings: { config: { iptables: { minSyncPeriod: "10m", syncPeriod: "30m" } } },
    breaks: "pod to a new Service",
  },
  {
    name: "hostname-override copied from one node",
    agent: "kube-proxy",
    settings: { extraArgs: { "hostname-override": "w2" } },
    breaks: "outside to a Local NodePort",
  },
  {
    // kube-proxy takes a client in that range for a pod, and sends it to any node's endpoint.
    name: "clusterCIDR that covers the clients",
    agent: "kube-proxy",
    settings: { config: { clusterCIDR: "10.0.0.0/8" } },
    breaks: "client address behind a Local NodePort",
  },
  {
    // The timeout belongs to the network namespace, and the earlier kube-proxy sets its own again.
    name: "tcpEstablishedTimeout in seconds",
    agent: "kube-proxy",
    settings: { config: { conntrack: { tcpEstablishedTimeout: "1s" } } },
    breaks: "idle connection through a Service",
  },
  {
    name: "interface on the wrong network",
    agent: "flannel",
    settings: { interface: spareInterface },
    breaks: "pod to a pod on another node",
  },
  {
    name: "mtu without room for the tunnel",
    agent: "flannel",
    settings: { mtu: 1500 },
    breaks: "full-size datagram from a new pod",
  },
];

const wrongProxies: Harm[] = [
  {
    name: "kube-proxy without hairpin rules",
    agent: "kube-proxy",
    image: { filter: "sed '/^-A KUBE-SEP-.* -j KUBE-MARK-MASQ/d'" },
    breaks: "pod to its own Service",
  },
  {
    name: "kube-proxy without UDP Services other than DNS",
    agent: "kube-proxy",
    image: { filter: "sed '/^-A KUBE-SERVICES .* -p udp /{/--dport 53 /!d}'" },
    breaks: "pod to a UDP Service",
  },
  {
    name: "kube-proxy without UDP NodePorts",
    agent: "kube-proxy",
    image: { filter: "sed '/^-A KUBE-NODEPORTS .* -p udp /d'" },
    breaks: "outside to a UDP NodePort",
  },
  {
    name: "kube-proxy that ignores the host",
    agent: "kube-proxy",
    image: { filter: "sed '/^-A KUBE-SERVICES /s/-j KUBE-SVC-/-m addrtype ! --src-type LOCAL &/'" },
    breaks: "host to a Service",
  },
  {
    name: "kube-proxy that uses one endpoint of many",
    agent: "kube-proxy",
    image: { filter: "sed '/ -m statistic /d'" },
    breaks: "pod to every endpoint of a Service",
  },
  {
    // The field after `--comment` names the Service's port, and the last one is the endpoint.
    name: "kube-proxy that keeps the first endpoint of a Service",
    agent: "kube-proxy",
    image: {
      filter: `awk '
        BEGIN { while ((getline <"/tmp/first") > 0) first[$1] = $2; close("/tmp/first") }
        /^-A KUBE-SEP-.* -j DNAT / { if ($6 in first) $NF = first[$6]; else print $6, $NF >>"/tmp/first" }
        { print }'`,
    },
    breaks: "pod to a Service whose endpoint has changed",
  },
  {
    name: "kube-proxy that flushes conntrack",
    agent: "kube-proxy",
    image: { beside: "while :; do conntrack -F 2>/dev/null; sleep 1; done" },
    breaks: "busy connection through a Service",
  },
  {
    name: "kube-proxy that stops following after five seconds",
    agent: "kube-proxy",
    image: { beside: "sleep 5; touch /tmp/stuck", filter: "if [ -e /tmp/stuck ]; then cat >/dev/null; else cat; fi" },
    breaks: "pod to a new Service",
    late: true,
  },
  {
    // A timer would race with the rollout. This fault shows after a node has passed, however fast the rollout is.
    name: "kube-proxy that fails once the next node has it",
    agent: "kube-proxy",
    image: {
      beside: `
        for node in ${nodes.map(({ address }) => address).join(" ")}; do nc -w 1 $node 7900 </dev/null; done
        nc -l -p 7900 -e true
        ${withRule("filter hook forward priority -10", "iifname cni0 ct state new ct status dnat drop").before}`,
      after: "nft delete table ip wrong",
    },
    breaks: "pod to a Service",
    late: true,
    nodesNeeded: 2,
  },
];

const wrongFlannels: Harm[] = [
  {
    // The CNI plugin then masquerades for each new pod, so only older pods suffer.
    name: "flanneld that does not masquerade",
    agent: "flannel",
    image: { withoutFlag: "--ip-masq", before: "iptables -w -t nat -F FLANNEL-POSTRTG" },
    breaks: "pod to outside",
  },
  {
    name: "flanneld that masquerades between pods",
    agent: "flannel",
    image: withRule("nat hook postrouting priority 90", "iifname cni0 oifname flannel.1 masquerade"),
    breaks: "pod address at another pod",
  },
  {
    name: "flanneld that shadows host ports",
    agent: "flannel",
    image: {
      before: "iptables -w -t nat -I CNI-HOSTPORT-DNAT -j RETURN",
      after: "iptables -w -t nat -D CNI-HOSTPORT-DNAT -j RETURN",
    },
    breaks: "outside to a host port",
  },
  {
    name: "flanneld that closes the node to its pods",
    agent: "flannel",
    image: withRule("filter hook input priority -10", "iifname cni0 ct state new drop"),
    breaks: "pod to its own node",
  },
  {
    name: "flanneld that keeps the host out of the tunnel",
    agent: "flannel",
    image: withRule("filter hook output priority -10", "oifname flannel.1 ct state new ct status ! dnat drop"),
    breaks: "host to a pod on another node",
  },
  {
    name: "flanneld that loses large datagrams",
    agent: "flannel",
    image: withRule("filter hook forward priority -10", "oifname flannel.1 ip protocol udp ip length gt 1400 drop"),
    breaks: "full-size datagram",
  },
  {
    name: "flanneld that loses the route to one node",
    agent: "flannel",
    image: {
      beside: `
        lost=$(ip route | awk '/via .* flannel.1/ { block = $1 } END { print block }')
        while :; do ip route del "$lost" 2>/dev/null; sleep 0.2; done`,
    },
    breaks: "pod to a pod on every node",
  },
  {
    name: "flanneld that unplugs the pods that it finds",
    agent: "flannel",
    image: {
      before: "ports=$(ls /sys/class/net/cni0/brif); for port in $ports; do ip link set $port down; done",
      after: "for port in $ports; do ip link set $port up; done",
    },
    breaks: "pod to an older pod",
  },
];

export const harmful = [...mistyped, ...wrongProxies, ...wrongFlannels];

export const harmless: Change[] = [
  { name: "a more verbose log", agent: "kube-proxy", settings: { extraArgs: { v: 2 } } },
  { name: "another version", agent: "kube-proxy", settings: { image: undefined, version: versions.olderKubeProxy } },
  { name: "masqueradeAll", agent: "kube-proxy", settings: { config: { iptables: { masqueradeAll: true } } } },
  { name: "iptables to nftables", agent: "kube-proxy", settings: { mode: "nftables" } },
  { name: "a lower mtu", agent: "flannel", settings: { mtu: 1400 } },
];

export const neverReady: Harm = {
  name: "flanneld that stops forwarding and never starts",
  agent: "flannel",
  image: {
    before: `${withRule("filter hook forward priority -10", "drop").before}
      trap 'nft delete table ip wrong; exit' TERM
      sleep 1d & wait`,
  },
  breaks: "pod to a pod on another node",
};

/** Flannel enforces no NetworkPolicy, so this closes the port that the probe's policy denies on a node's own pods. */
export const policyTable = `nft 'add table ip enforced; add chain ip enforced rules { type filter hook forward priority -10; }; add rule ip enforced rules oifname "cni0" tcp dport 8086 drop'`;

export const policyLost: Change = {
  name: "flanneld that stops enforcing policy",
  agent: "flannel",
  image: { before: "nft delete table ip enforced", after: policyTable },
};

export const withWrongImage = [...harmful, neverReady, policyLost];
