# Cilium, in place of kube-proxy. On a cluster that runs, read docs/plugins/cilium.md#replacing-kube-proxy first.
# Copy `config` into your own Pulumi.STACK.yaml, below what `pulumi stack init` wrote there.
config:
  weft:network:
    plugin: cilium
    version: v1.20.4
    kubeProxyReplacement: true
    config: # any other key of cilium-config
      prometheus-serve-addr: ":9962"

  weft:kubeProxy:
    mode: none

  weft:hosts:
    w1.example.com: { address: 192.0.2.21 }
    w2.example.com: { address: 192.0.2.22 }

  weft:ssh:
    user: ops
    knownHosts: known_hosts # committed beside this file
