# Flannel over VXLAN on a kubeadm cluster, with three workers to join.
# Copy `config` into your own Pulumi.STACK.yaml, below what `pulumi stack init` wrote there.
config:
  # No weft:cluster: the kubeconfig is $KUBECONFIG, and the ranges are the cluster's.
  weft:network:
    plugin: flannel
    version: v0.28.4
    backend: vxlan # needs UDP port 8472 between all nodes
    interface: { cidr: 192.0.2.0/24 } # for hosts with more than one network

  # Adopts kubeadm's kube-proxy as it runs. Leave this out and Weft leaves it alone.
  weft:kubeProxy: {}

  # Only hosts that Weft should join or remove need a line.
  weft:hosts:
    w1.example.com: { address: 192.0.2.21 }
    w2.example.com: { address: 192.0.2.22 }
    w3.example.com:
      address: 192.0.2.23
      labels: { pool: gpu }
      taints: ["dedicated=gpu:NoSchedule"]

  weft:ssh:
    user: ops # with sudo; the key comes from your SSH agent
    knownHosts: known_hosts # committed beside this file, so that a new host's key is reviewed with it

  weft:rollout:
    waves: [1, 100%] # a canary, then the rest
