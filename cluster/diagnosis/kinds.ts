/** Every cause that can be named. The keys appear in `weft check --json`, so they never change. */
export const causeKinds = {
  "node-address": {
    title: "the Node has an address at which it is not reached",
    remedy:
      "If the host has a better address, give it that as nodeIp, with a new `rejoin` value (without a stack, set the kubelet's --node-ip). If this is the right one, open TCP port 10250 to the control planes.",
  },
  "stray-cni-config": {
    title: "a stray CNI config sorts first",
    remedy: "Move that file out of the folder, then delete the pods that started since it came.",
  },
  "wrong-interface": {
    title: "the plugin uses a wrong interface",
    remedy: "Tell the plugin which interface to use (in a stack, weft:network.interface).",
  },
  "blocked-port": {
    title: "the tunnel's port is blocked",
    remedy: "Open it between all nodes, in the hosts' firewalls and in the network's.",
  },
  firewall: {
    title: "a firewall rule drops the traffic",
    remedy: "Accept the cluster's traffic ahead of that rule, in the tool that has written it.",
  },
  "mixed-iptables": {
    title: "iptables' two back ends are mixed",
    remedy: "Have the host, its firewall, Docker, kube-proxy and the plugin use the same one, then reboot the node.",
  },
  mtu: {
    title: "the MTU is larger than the path between the nodes allows",
    remedy: "Raise the path's MTU, or lower the plugin's (in a stack, weft:network.mtu) and make the pods again.",
  },
  "agent-down": { title: "an agent is not running", remedy: "See its events and its log." },
  "no-pod-network": { title: "the runtime cannot give a pod its network", remedy: "See the plugin's log there." },
  "no-route": {
    title: "a route to another node's pods is missing or leads elsewhere",
    remedy: "See the plugin's log on both nodes.",
  },
  "service-rules": {
    title: "the rules for Services are not being written",
    remedy: "See the log of kube-proxy there, or of the plugin that does its job.",
  },
  "tunnel-mismatch": {
    title: "the two ends of the tunnel do not agree",
    remedy:
      "Restart the plugin on the node that differs from the others. If it comes back, find what else changes the device.",
  },
  "no-forwarding": {
    title: "the kernel does not forward packets",
    remedy: "Set it to 1, and look in /etc/sysctl.d and /etc/sysctl.conf for the line that has turned it off.",
  },
  "bridge-netfilter": {
    title: "bridged traffic does not pass the rules for Services",
    remedy: "Load br_netfilter and set that sysctl to 1, at boot too.",
  },
  "rp-filter": {
    title: "the reverse path filter drops packets",
    remedy: "Find the route by which replies would leave, or set rp_filter to 2 on the device at which these arrive.",
  },
  "conntrack-full": {
    title: "the connection tracking table is full",
    remedy: "Raise its size (in a stack, weft:kubeProxy.config.conntrack), and find what fills it.",
  },
  "bad-checksums": {
    title: "UDP packets arrive with wrong checksums",
    remedy: "Turn checksum offload off on the senders' tunnel: `ethtool -K DEVICE tx-checksum-ip-generic off`.",
  },
  dns: {
    title: "the cluster's DNS is not running",
    remedy: "See the DNS pods' events. While every worker is new, they must tolerate the control plane's taint.",
  },
  unknown: { title: "not found", remedy: "" },
} as const;

export type CauseKind = keyof typeof causeKinds;
