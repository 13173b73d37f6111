encryptionsalt: v1:vLHV6YdZYbw=:v1:u0BE5MOe9AoW/z/p:l3s1s7ysp9CJfMFiIxywOyLs7eOkhw==
# The lab's stack: `npm run demo` deploys it. For your own cluster, start a new stack instead.
config:
  weft:cluster:
    context: weft-lab
  weft:hosts:
    cp1: {address: 10.99.0.11, roles: [control-plane, etcd]}
    w1: {address: 10.99.0.21}
    w2: {address: 10.99.0.22}
  weft:kubeProxy:
    mode: iptables
  weft:network:
    plugin: flannel
  weft:ssh:
    privateKey: ~/.ssh/id_ed25519
    user: ops
