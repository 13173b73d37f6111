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
  "no-route": { title: "a route to another node's pods is missing", remedy: "See the plugin's log on both nodes." },
  "service-rules": {
    title: "the rules for Services are not being written",
    remedy: "See the log of kube-proxy there, or of the plugin that does its job.",
  },
  "node-port": {
    title: "NodePorts are closed",
    remedy: "Check the firewalls for the NodePort range, and kube-proxy's nodePortAddresses.",
  },
  "closed-path": {
    title: "one path is closed while pods and Services work",
    remedy: "Compare that node's firewall, and the settings of kube-proxy and the plugin, with what is seen here.",
  },
  dns: { title: "the cluster's DNS does not answer", remedy: "See the DNS pods' logs, and the kubelet's clusterDNS." },
  api: {
    title: "pods do not reach the API servers",
    remedy: "Check the firewalls for the addresses of Service default/kubernetes's endpoints.",
  },
  unknown: { title: "not found", remedy: "Check the firewalls on the way, and the plugin's log." },
} as const;

export type CauseKind = keyof typeof causeKinds;
