# Contiv, which is legacy: read docs/plugins/contiv.md first.
# Copy `config` into your own Pulumi.STACK.yaml, below what `pulumi stack init` wrote there.
config:
  weft:network:
    plugin: contiv
    version: 1.2.1
    forwardingMode: routing
    tenants: # networks besides the default one, which has the cluster's pod range
      blue:
        web: { subnet: 10.10.0.0/16 }

  # It must serve the v2 API. Each node gets a client certificate, signed on the host that has etcd's CA.
  weft:etcd:
    endpoints: ["https://192.0.2.1:2379"]

  weft:hosts:
    cp1: { address: 192.0.2.1, roles: [control-plane, etcd] } # netctl runs here
    w1.example.com: { address: 192.0.2.21 }

  weft:ssh:
    user: ops
    knownHosts: known_hosts # committed beside this file
