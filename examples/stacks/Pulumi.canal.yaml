# Canal: Flannel's network with Calico's NetworkPolicy. The nodes have joined already, so it needs no SSH.
# Copy `config` into your own Pulumi.STACK.yaml, below what `pulumi stack init` wrote there.
config:
  weft:cluster:
    # The ranges belong to the control plane. Weft only checks that it has these.
    podCidr: 10.244.0.0/16
    serviceCidr: 10.96.0.0/16

  weft:network:
    plugin: canal
    version: v3.32.1 # Calico's
    flannelVersion: v0.28.4
    mtu: 1450 # a pod's: the interface's less 50 for VXLAN

  weft:kubeProxy:
    mode: iptables
    config:
      conntrack: { maxPerCore: 65536 } # any field of KubeProxyConfiguration

  weft:rollout:
    onFailure: pause # keeps a failed node to be looked at; the default rolls the change back
